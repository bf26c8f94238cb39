/** What hubs have placed in a cluster, from its own inventories. A member has no FleetRollout to show. */
import { listInventories } from '../../controllers/fleet-member/inventory.ts'
import type { ListScope } from '../../controllers/fleet-member/objects.ts'
import { ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { errorMessage } from '../../kube/errors.ts'
import { objectSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { findTrouble, isWorkload } from '../../workloads/health.ts'
import type { Listing } from '../output/listed.ts'
import { clientFor } from './direct.ts'
import { type KubeContext, openContexts } from './kubeconfig.ts'
import { chooseWorker, type ReaderFlags } from './rollout-reader.ts'

export interface Placement {
  cluster: string
  rollout: string
  objects: { kind: string; namespace?: string }[]
  /** A sentence for each workload that is not healthy, and for each kind that could not be read. */
  remarks: string[]
}

/** Leaves out the rollouts that the listing has, since their hub was read too. */
export async function readPlacements(
  flags: ReaderFlags,
  { rollouts }: Listing,
): Promise<Placement[]> {
  if (chooseWorker(flags)) return []
  const except = rollouts.filter(({ controller }) => controller === 'fleet').map(({ name }) => name)
  const scope = { namespace: flags.namespace, except }
  return (await Promise.all(openContexts(flags).map((one) => listPlacements(one, scope)))).flat()
}

/** A user who may not read the inventories gets none. */
async function listPlacements(
  context: KubeContext,
  { namespace, except }: { namespace?: string; except: string[] },
): Promise<Placement[]> {
  const reader = clientFor(context)
  const inventories = await listInventories(reader).catch(() => [])
  const placements = inventories.flatMap(({ rollout, scopes }) => {
    const wanted = scopes.filter((scope) => !namespace || scope.namespace === namespace)
    if (except.includes(rollout) || wanted.length === 0) return []
    return Promise.all(wanted.map((scope) => readScope(reader, rollout, scope))).then((found) => ({
      cluster: context.name,
      rollout,
      objects: found.flatMap(({ objects }) => objects),
      remarks: found.flatMap(({ remarks }) => remarks),
    }))
  })
  return Promise.all(placements)
}

async function readScope(
  reader: Reader,
  rollout: string,
  { resource, namespace }: ListScope,
): Promise<Pick<Placement, 'objects' | 'remarks'>> {
  const { kind } = resource
  const selector = { matchLabels: { [ROLLOUT_LABEL]: rollout } }
  const query = { namespace, selector, metadataOnly: !isWorkload(resource) }
  try {
    const objects = await reader.list(resource, query, (item) => objectSchema.parse(item))
    const remarks = objects.flatMap((object) => {
      const trouble = isWorkload(resource) && findTrouble(resource, object, { now: Date.now() })
      return trouble ? `${kind} ${namespace}/${object.metadata.name} ${trouble.message}` : []
    })
    return { objects: objects.map(() => ({ kind, namespace })), remarks }
  } catch (error) {
    return {
      objects: [],
      remarks: [`its ${resource.plural} could not be read: ${errorMessage(error)}`],
    }
  }
}
