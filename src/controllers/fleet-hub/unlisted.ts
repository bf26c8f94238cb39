/**
 * Bindings whose cluster is not in the configuration. That is as often a slip as a decision, and the
 * cluster cannot be reached to remove anything anyway, so nothing is withdrawn.
 */
import { leavingSince } from '../../fleet/bindings.ts'
import { BINDINGS, type Binding, UNLISTED_SINCE } from '../../fleet/schema.ts'
import { parseTime, timestamp } from '../../kube/object.ts'
import { patch, remove, type Write } from '../../kube/write.ts'

export interface Unlisted {
  binding: Binding
  /** Until then it keeps its place among `numberOfClusters`. Then its binding goes, and its objects stay. */
  until: number
}

type Clusters = { has(name: string): boolean }

/** One that was on its way out already goes on leaving. */
export function findUnlisted(
  bindings: Binding[],
  clusters: Clusters,
  timeout: number,
  now: number,
): Unlisted[] {
  return bindings
    .filter((binding) => !clusters.has(binding.spec.cluster) && leavingSince(binding) === undefined)
    .map((binding) => ({
      binding,
      until: (parseTime(binding.metadata.annotations?.[UNLISTED_SINCE]) ?? now) + timeout,
    }))
}

/**
 * How many of `numberOfClusters` are to be clusters in the configuration. One that is left out keeps
 * its place, so that no other is added for it. Nor is any other removed on its account.
 */
export function countListed(
  numberOfClusters: number | undefined,
  listed: Binding[],
  unlisted: Unlisted[],
): number | undefined {
  if (numberOfClusters === undefined) return undefined
  const staying = listed.filter((binding) => leavingSince(binding) === undefined).length
  return Math.max(numberOfClusters - unlisted.length, Math.min(numberOfClusters, staying))
}

/** Dates each absence, forgets those that have ended, and drops the bindings that have waited long enough. */
export function trackUnlisted(bindings: Binding[], unlisted: Unlisted[], now: number): Write[] {
  const deadlines = new Map(unlisted.map(({ binding, until }) => [binding, until]))
  return bindings.flatMap((binding) => {
    const { metadata } = binding
    const until = deadlines.get(binding)
    const isDated = parseTime(metadata.annotations?.[UNLISTED_SINCE]) !== undefined
    if (until !== undefined && now >= until) return [remove(BINDINGS, metadata)]
    if (isDated === (until !== undefined)) return []
    const annotations = { [UNLISTED_SINCE]: isDated ? null : timestamp(now) }
    return [patch(BINDINGS, metadata, { metadata: { annotations } })]
  })
}
