/** Finds what an argument such as `cloneset/web` or `deployment/web` names, and reads it. */

import { CONTROLLERS } from '../../controllers/index.ts'
import { isKind } from '../../engine/index.ts'
import { rejected } from '../../kube/errors.ts'
import { findStockKind } from '../../stock/index.ts'
import type { Listing } from '../output/listed.ts'
import { UsageError } from '../usage.ts'
import { openRolloutReader, type ReaderFlags } from './rollout-reader.ts'
import { openStockReader } from './stock-reader.ts'

const KINDS = 'deployment, statefulset, daemonset, job, pdb, node'

/** Without a target it reads all of Headroom's rollouts, or with `stock`, all stock objects. */
export async function openNamedReader(
  flags: ReaderFlags & { stock?: boolean },
  target: string | undefined,
): Promise<() => Promise<Listing>> {
  if (target === undefined)
    return flags.stock ? openStockReader(flags, undefined) : openRolloutReader(flags)
  const [, kind, name] = /^([^/]+)\/([^/]+)$/.exec(target) ?? []
  if (!kind || !name) throw new UsageError(`"${target}" must be KIND/NAME, such as cloneset/web`)
  const orThrow = (listing: Listing, hint: string): Listing => {
    if (listing.rollouts.length + listing.problems.length > 0) return listing
    throw rejected(`${target} was not found${hint}`)
  }

  const stockKind = findStockKind(kind)
  if (stockKind) {
    const read = openStockReader(flags, { kind: stockKind, name })
    const where = stockKind !== 'nodes' && flags.namespace ? ` in namespace ${flags.namespace}` : ''
    return async () => orThrow(await read(), where)
  }
  // Ask only this kind's controller, so that another's failure to read does not fail the command.
  const controller = CONTROLLERS.find(({ kinds }) =>
    kinds.some(({ versions }) => isKind(CONTROLLERS, versions[0]?.kind ?? '', kind)),
  )?.name
  const hint = controller
    ? `; list the rollouts with: headroom status${controller === 'fleet' ? '. A FleetRollout is on its hub' : ''}`
    : ` among the rollouts that headroom status lists, and the only stock kinds that can be explained are: ${KINDS}`
  const read = await openRolloutReader(flags)
  return async () => {
    const { rollouts, problems } = await read({ name, controller })
    const found = rollouts.filter(
      (rollout) => rollout.name === name && isKind(CONTROLLERS, rollout.kind, kind),
    )
    return orThrow({ rollouts: found, problems }, hint)
  }
}
