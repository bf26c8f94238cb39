/**
 * Checks a comparison against the cluster itself, by dry runs with the user's credentials. It finds
 * what the cluster would refuse, and the objects that are not as the hub believes.
 */
import { listSome } from '../../budget/index.ts'
import { check } from '../../controllers/fleet-member/check.ts'
import { Lister } from '../../controllers/fleet-member/lister.ts'
import { describe, objectKey, readLabel } from '../../controllers/fleet-member/objects.ts'
import {
  awaitsFoundation,
  holds,
  isEarly,
  isFoundation,
} from '../../controllers/fleet-member/refusals.ts'
import { isOpenNamespace } from '../../controllers/fleet-member/shared-namespace.ts'
import { isNamespace } from '../../fleet/allowed.ts'
import { hasBeenHealthy } from '../../fleet/bindings.ts'
import { shorten } from '../../kube/errors.ts'
import { inParallel } from '../../kube/pool.ts'
import type { LiveReader } from '../../kube/reader.ts'
import type { ClusterComparison } from '../../release/diff/compare.ts'
import type { Comparison } from '../../release/diff/index.ts'
import { maskRefusal } from '../../release/diff/mask.ts'
import { toManifest } from '../../release/diff/renderer.ts'
import { type Item, locateObjects } from './items.ts'
import { compareLive, isLackOfRights } from './live.ts'

const WIDTH = 8

/** Throws if the cluster cannot be reached, or the user may not write there. Nothing is changed. */
export async function dryRun(
  cluster: LiveReader,
  rollout: string,
  { target, renderer }: Comparison,
  comparison: ClusterComparison,
): Promise<ClusterComparison> {
  const { items, unserved } = await locateObjects(cluster, comparison, target.content)
  const wanted = items.map(({ step }) => step)
  const objects = await new Lister(cluster, Date.now()).listObjects({ rollout, scopes: [], wanted })
  const byKey = new Map(objects.map((live) => [objectKey(live), live]))
  for (const item of items) item.live = byKey.get(item.key)
  const keys = new Set(wanted.map(objectKey))
  const stale = objects.filter((live) => !keys.has(objectKey(live)))

  const ours = { rollout, binding: '', generation: 0, content: '' }
  const pending = items.filter(({ change, live }) => change || !live)
  const foundations = pending.filter(isFoundation)
  const { binding, unknown } = comparison
  const isApplied = binding !== undefined && hasBeenHealthy(binding)
  // With `drift: Warn`, an edit stays until a release changes something in the cluster.
  const leavesEdits = target.spec.drift === 'Warn' && isApplied && comparison.changes.length === 0
  const problems = unserved.map((object) => `${object}: its kind is not served by this cluster`)
  const unchecked: Item[] = []

  await inParallel(leavesEdits ? [] : items, WIDTH, async (item) => {
    const owner = findOtherOwner(item, rollout, target.spec.adopt)
    if (owner) problems.push(`${describe(item.step)}: ${owner}`)
    const isUnfilled = unknown.some((variable) => item.after.body.json.includes(variable))
    if (isUnfilled || awaitsFoundation(item.step, foundations)) return void unchecked.push(item)
    const { change, isInDoubt } = await compareLive(cluster, item, ours, renderer)
    item.change = change
    // An object that stays as it is will not be applied again, unless its last apply has yet to pass.
    if (!isInDoubt || (!change && isApplied)) return
    // The member's own check knows the refusals that it gets around, as by replacing a Job.
    const manifest = toManifest(item.after)
    const verdict = await check({ cluster, ours, neighbours: new Set() }, item, manifest, false)
    if (!('failure' in verdict)) return
    const { failure } = verdict
    if (isLackOfRights(failure)) throw failure
    const isHeld = stale.some((live) => holds(live, item.step, failure.message))
    if (isHeld || isEarly(item, failure, pending)) unchecked.push(item)
    else
      problems.push(
        `${describe(item.step)}: ${shorten(maskRefusal(manifest, failure.message), 1000)}`,
      )
  })

  const judged = new Map(items.map(({ after, change }) => [after, change]))
  const recorded = new Map(comparison.changes.map((change) => [change.key, change]))
  const changes = Array.from(comparison.after).flatMap(
    ([key, after]) => (judged.has(after) ? judged.get(after) : recorded.get(key)) ?? [],
  )
  const names = unchecked.map(({ step }) => describe(step)).sort()
  const skipped = `no dry run could check ${listSome(names, String)}, for lack of a variable's value or of another object of the release`
  return {
    ...comparison,
    changes: [...changes, ...comparison.changes.filter(({ after }) => !after)],
    problems: problems.sort(),
    notes: [...comparison.notes, ...(names.length > 0 ? [skipped] : [])],
  }
}

function findOtherOwner(
  { step, live }: Item,
  rollout: string,
  adopts: boolean,
): string | undefined {
  if (!live || isOpenNamespace(step, live, rollout)) return undefined
  const owner = readLabel(live)
  if (owner === rollout || live.appliedBy?.rollout === rollout) return undefined
  if (owner && live.appliedBy && !isNamespace(live.resource))
    return `it belongs to fleetrollout/${owner}, which must give it up first`
  return adopts ? undefined : 'it exists already; to take it over, set spec.adopt'
}
