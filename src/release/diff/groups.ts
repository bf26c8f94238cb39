/** Puts the clusters that would see the same changes together, and keeps the result within its limits. */
import { fingerprint } from '../../kube/json.ts'
import { type Action, type Change, describeObject } from './changes.ts'
import type { ClusterComparison } from './compare.ts'
import { writePatch } from './patch.ts'
import type { Rendered } from './renderer.ts'

export interface ObjectDiff {
  action: Action
  /** As in `Deployment shop/web`. */
  object: string
  note?: string
  /** The hunks of a unified diff. Absent for `keep` and `run`, and once a limit has been reached. */
  patch?: string
}

/** Whether the clusters would join the rollout, leave it, change, or stay as they are. */
export type Effect = 'add' | 'remove' | 'update' | 'none'

export interface ClusterGroup {
  clusters: string[]
  effect: Effect
  objects: ObjectDiff[]
  /** Why these clusters would not take the release. */
  problems: string[]
}

export interface OutputLimits {
  /** Of all patches together, in characters. */
  patchLength: number
  /** How many objects are listed, in all groups together. */
  objects: number
  /** Steps of the search for short patches. Once they are spent, a long edit is shown as a replacement. */
  effort: number
}

export function findEffect({ binding, isWanted, changes }: ClusterComparison): Effect {
  if (!isWanted) return 'remove'
  if (!binding) return 'add'
  return changes.length > 0 ? 'update' : 'none'
}

export function describeChange({ before, after }: Change): string {
  return describeObject((after ?? before) as Rendered)
}

/** Groups with changes come first. `isCut` says that a limit has left out patches or objects. */
export function groupClusters(
  clusters: readonly ClusterComparison[],
  limits: OutputLimits,
): { groups: ClusterGroup[]; isCut: boolean } {
  const describe = createDescriber(limits)
  const alike = Map.groupBy(clusters, (cluster) =>
    fingerprint([
      findEffect(cluster),
      cluster.problems,
      cluster.changes.map((one) => describe(one).key),
    ]),
  )
  const left = { ...limits }
  let isCut = false
  const fit = (change: Change): ObjectDiff => {
    const { key: _, patch, ...rest } = describe(change)
    const fits = patch !== undefined && patch.length <= left.patchLength
    if (fits) left.patchLength -= patch.length
    isCut ||= hasPatch(change) && !fits
    return fits ? { ...rest, patch } : rest
  }
  const groups = Array.from(alike.values(), (members): ClusterGroup => {
    const [first] = members as [ClusterComparison]
    const listed = first.changes.slice(0, left.objects)
    left.objects -= listed.length
    isCut ||= listed.length < first.changes.length
    return {
      clusters: members.map(({ cluster }) => cluster.name),
      effect: findEffect(first),
      objects: listed.map(fit),
      problems: first.problems,
    }
  })
  groups.sort((a, b) => Number(a.effect === 'none') - Number(b.effect === 'none'))
  return { groups, isCut }
}

function hasPatch({ action }: Change): boolean {
  return action !== 'keep' && action !== 'run'
}

/** Each distinct change is written once. Two have the same `key` if they read the same. */
function createDescriber(limits: OutputLimits): (change: Change) => ObjectDiff & { key: string } {
  const known = new Map<string, ObjectDiff & { key: string }>()
  const effort = { steps: limits.effort }
  let room = limits.patchLength
  return (change) => {
    const { action, note, before, after } = change
    const object = describeChange(change)
    const identity = [action, object, note, before?.body.id, after?.body.id].join('\n')
    const found = known.get(identity)
    if (found) return found
    const written = hasPatch(change) && room > 0 ? writePatch(change, effort) : undefined
    const patch = written !== undefined && written.length <= room ? written : undefined
    room -= patch?.length ?? 0
    const isWhole = patch !== undefined || !hasPatch(change)
    const key = fingerprint(isWhole ? [action, object, note, patch] : identity)
    known.set(identity, { action, object, note, patch, key })
    return { action, object, note, patch, key }
  }
}
