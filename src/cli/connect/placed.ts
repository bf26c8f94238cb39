/** What a hub has placed in its members, which have no FleetRollout of their own to show. */
import * as z from 'zod'
import { listSome } from '../../budget/index.ts'
import { listInventories } from '../../controllers/fleet-member/inventory.ts'
import type { ListScope } from '../../controllers/fleet-member/objects.ts'
import { ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { errorMessage } from '../../kube/errors.ts'
import { objectSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { findTrouble, isWorkload } from '../../workloads/health.ts'
import type { Listing } from '../output/listed.ts'
import { printProblems } from '../output/terminal.ts'
import { clientFor } from './direct.ts'
import { type KubeContext, openContexts } from './kubeconfig.ts'
import {
  chooseWorker,
  listNamedClusters,
  openRolloutReader,
  type ReaderFlags,
} from './rollout-reader.ts'
import { callWorker } from './worker-api.ts'

export interface Placement {
  cluster: string
  rollout: string
  /** Its objects, or its revision and state. */
  placed: string
  /** A sentence for each thing that is not well there. */
  remarks: string[]
}

/** Leaves out the rollouts that the listing has, since their hub was read too. */
export async function readPlacements(
  flags: ReaderFlags,
  { rollouts }: Listing,
): Promise<Placement[]> {
  const url = chooseWorker(flags)
  const listed = rollouts.filter(({ controller }) => controller === 'fleet').map(({ name }) => name)
  const isWanted = (rollout: string): boolean => !listed.includes(rollout)
  if (url) return (await askHubs(url, flags)).filter(({ rollout }) => isWanted(rollout))
  const found = openContexts(flags).map((context) =>
    readInventories(context, flags.namespace, isWanted),
  )
  return (await Promise.all(found)).flat()
}

async function askHubs(url: string, flags: ReaderFlags): Promise<Placement[]> {
  const named = listNamedClusters(flags)
  if (!named || flags.namespace) return []
  const clusters = z
    .array(z.object({ name: z.string(), hub: z.string().nullish() }))
    .parse(await (await callWorker(url, '/api/v1/clusters')).json())
  const hubs = clusters.flatMap(({ name, hub }) =>
    hub && named.includes(name) && !named.includes(hub) ? hub : [],
  )
  if (hubs.length === 0) return []
  const read = await openRolloutReader({ ...flags, cluster: [...new Set(hubs)] })
  const { rollouts, problems } = await read({ controller: 'fleet' })
  printProblems(problems)
  return rollouts.flatMap(({ name: rollout, clusters = [] }) =>
    clusters.flatMap(({ name: cluster, revision, state, detail }) =>
      revision && named.includes(cluster)
        ? {
            cluster,
            rollout,
            placed: `revision ${revision}, ${state}`,
            remarks: detail ? [detail] : [],
          }
        : [],
    ),
  )
}

/** A user who may not read the inventories gets none. */
async function readInventories(
  context: KubeContext,
  namespace: string | undefined,
  isWanted: (rollout: string) => boolean,
): Promise<Placement[]> {
  const reader = clientFor(context)
  const inventories = await listInventories(reader).catch(() => [])
  const placements = inventories.map(async ({ rollout, scopes }): Promise<Placement[]> => {
    const wanted = scopes.filter((scope) => !namespace || scope.namespace === namespace)
    if (!isWanted(rollout) || wanted.length === 0) return []
    const found = await Promise.all(wanted.map((scope) => readScope(reader, rollout, scope)))
    const kinds = [
      ...Map.groupBy(
        found.flatMap(({ kinds }) => kinds),
        String,
      ),
    ]
    const namespaces = [...new Set(wanted.flatMap((scope) => scope.namespace ?? []))]
    const objects = listSome(kinds, ([kind, all]) => `${all.length} ${kind}`) || 'nothing'
    const placed = namespaces.length > 0 ? `${objects} in ${listSome(namespaces, String)}` : objects
    return [
      { cluster: context.name, rollout, placed, remarks: found.flatMap(({ remarks }) => remarks) },
    ]
  })
  return (await Promise.all(placements)).flat()
}

/** Gives the kind once for each object. Only workloads are read whole. */
async function readScope(
  reader: Reader,
  rollout: string,
  { resource, namespace }: ListScope,
): Promise<{ kinds: string[]; remarks: string[] }> {
  const { kind, plural } = resource
  const selector = { matchLabels: { [ROLLOUT_LABEL]: rollout } }
  const query = { namespace, selector, metadataOnly: !isWorkload(resource) }
  try {
    const objects = await reader.list(resource, query, (item) => objectSchema.parse(item))
    const remarks = objects.flatMap((object) => {
      const trouble = isWorkload(resource) && findTrouble(resource, object, { now: Date.now() })
      return trouble ? `${kind} ${namespace}/${object.metadata.name} ${trouble.message}` : []
    })
    return { kinds: objects.map(() => kind), remarks }
  } catch (error) {
    return { kinds: [], remarks: [`its ${plural} could not be read: ${errorMessage(error)}`] }
  }
}
