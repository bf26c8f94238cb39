/** Parses the argument that names a FleetRollout. */
import { rolloutName } from '../fleet/schema.ts'
import { check, UsageError } from './usage.ts'

/** The name in `NAME` or `fleetrollout/NAME`. */
export function parseRolloutName(target = ''): string {
  const [, kind, name = target] = /^([^/]*)\/(.*)$/.exec(target) ?? []
  if (kind !== undefined && !/^fleetrollouts?(\.kube-headroom\.dev)?$/i.test(kind))
    throw new UsageError(`"${target}" must be NAME or fleetrollout/NAME; no other kind will do`)
  return check('NAME', rolloutName, name)
}
