import { CONTROLLERS } from '../../controllers/index.ts'
import { isKind, type Report } from '../../engine/index.ts'
import { UsageError } from '../command.ts'
import type { RolloutReader } from './rollout-reader.ts'

/** Reads the rollouts that a `KIND/NAME` argument means, or all of them without one. */
export async function readNamedRollouts(
  source: RolloutReader,
  target: string | undefined,
): Promise<Report> {
  if (target === undefined) return source()
  const [, kind, name] = /^([^/]+)\/([^/]+)$/.exec(target) ?? []
  if (!kind || !name) throw new UsageError(`"${target}" must be KIND/NAME, such as cloneset/web`)
  // Another controller's failure to read is no concern of this rollout's.
  const controller = CONTROLLERS.find(({ kinds }) =>
    kinds.some(({ versions }) => isKind(CONTROLLERS, versions[0]?.kind ?? '', kind)),
  )?.name
  const { rollouts, problems } = await source({ name, controller })
  const found = rollouts.filter(
    (rollout) => rollout.name === name && isKind(CONTROLLERS, rollout.kind, kind),
  )
  if (found.length === 0 && problems.length === 0)
    throw new Error(`${target} was not found; list the rollouts with: headroom status`)
  return { rollouts: found, problems }
}
