/** Finds the rollouts that an argument such as `cloneset/web` names. */

import { CONTROLLERS } from '../../controllers/index.ts'
import { isKind, type Report } from '../../engine/index.ts'
import { rejected } from '../../kube/errors.ts'
import { UsageError } from '../usage.ts'
import type { RolloutReader } from './rollout-reader.ts'

/** Reads the rollouts that a `KIND/NAME` argument means, or all of them without one. */
export async function readNamedRollouts(
  read: RolloutReader,
  target: string | undefined,
): Promise<Report> {
  if (target === undefined) return read()
  const [, kind, name] = /^([^/]+)\/([^/]+)$/.exec(target) ?? []
  if (!kind || !name) throw new UsageError(`"${target}" must be KIND/NAME, such as cloneset/web`)
  // Ask only this kind's controller, so that another's failure to read does not fail the command.
  const controller = CONTROLLERS.find(({ kinds }) =>
    kinds.some(({ versions }) => isKind(CONTROLLERS, versions[0]?.kind ?? '', kind)),
  )?.name
  const { rollouts, problems } = await read({ name, controller })
  const found = rollouts.filter(
    (rollout) => rollout.name === name && isKind(CONTROLLERS, rollout.kind, kind),
  )
  if (found.length === 0 && problems.length === 0)
    throw rejected(`${target} was not found; list the rollouts with: headroom status`)
  return { rollouts: found, problems }
}
