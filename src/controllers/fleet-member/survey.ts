/** Reads all that a bound rollout's next plan needs. At rest that is the inventory's lists, and no content. */
import { findRequestError, type Memory } from '../../engine/contract/index.ts'
import { type Allowed, acceptsNamespace, findResource } from '../../fleet/allowed.ts'
import type { Freeze } from '../../fleet/freeze.ts'
import type { Binding } from '../../fleet/schema.ts'
import { formatApiVersion } from '../../kube/object.ts'
import type { LiveReader, Reader } from '../../kube/reader.ts'
import type { HealthCheck } from '../../workloads/expressions.ts'
import type { PodCause } from '../../workloads/pod-causes.ts'
import { isPending } from './batch.ts'
import {
  type Change,
  type Comparison,
  compare,
  compareRecorded,
  isRecorded,
  type Situation,
} from './compare.ts'
import { excuseClaims, findCause, judgeDefinitions } from './diagnose.ts'
import { findWorst, judgeServing } from './health.ts'
import { type Intention, leavesDrift } from './intentions.ts'
import type { Inventory } from './inventory.ts'
import type { Lister } from './lister.ts'
import { describe, type ListScope, type Live, toApplier } from './objects.ts'
import { findLaterGeneration, findOccupants, findOtherOwner } from './ownership.ts'
import { prepare } from './prepare.ts'
import { readContent, readRelease } from './release.ts'
import { type ClusterReport, reportFrozen } from './report.ts'
import type { ApplyView, HaltView } from './view.ts'

export interface Surveyor {
  cluster: LiveReader
  hub: Reader
  allowed: Allowed
  lister: Lister
  neighbours: ReadonlySet<string>
  now: number
  requestsLeft(): number
  memory?: Memory
  /** What this rollout asks for at this moment. */
  readIntention(rollout: string): Promise<Intention[]>
  /** The same of every rollout, with the objects that each lists. It is no older than this rollout's lists. */
  readAllIntentions(rollout: string): Promise<Intention[]>
}

/** Undefined unless every object is as the inventory has it, or as it was left. */
export async function surveyRecorded(
  surveyor: Surveyor,
  binding: Binding,
  inventory: Inventory | undefined,
  freeze: Freeze | undefined,
): Promise<ApplyView | undefined> {
  const { cluster, hub, allowed, lister, neighbours } = surveyor
  const { rollout, revision } = binding.spec
  const scopes = listReadable(inventory, allowed)
  if (!isRecorded(inventory, binding) || scopes.length < inventory.scopes.length) return undefined
  const { release } = inventory
  const { healthCheckExprs: checks = [] } = release.hasHealthChecks
    ? await readContent(hub, revision, 'data.healthCheckExprs')
    : {}

  const listed = await lister.listLabelled(scopes, checks)
  const situation = { binding, inventory, neighbours, objects: listed }
  const { items, stale } = compareRecorded(release, situation)
  const isAmiss = items.some(
    ({ need, entry }) => (need && need !== 'correct') || entry.state === 'failed',
  )
  if (isAmiss || stale.length > 0) return undefined
  const hasDrifted = items.some(({ need }) => need)
  const intentions = hasDrifted ? await surveyor.readIntention(rollout) : []
  if (hasDrifted && !leavesDrift(intentions[0], freeze)) return undefined

  const objects = await judgeFully(
    surveyor,
    binding,
    checks,
    items.flatMap(({ live }) => live ?? []),
  )
  const comparison = compareRecorded(release, { ...situation, objects })
  return {
    task: 'apply',
    binding,
    ...comparison,
    intentions,
    podCause: await explainWorst(cluster, comparison),
  }
}

export async function survey(
  surveyor: Surveyor,
  binding: Binding,
  inventory: Inventory | undefined,
  freeze: Freeze | undefined,
): Promise<ApplyView | HaltView> {
  const { cluster, allowed, lister, neighbours } = surveyor
  const { rollout } = binding.spec
  const release = await readRelease(surveyor, binding)
  const { healthCheckExprs: checks = [] } = release.settings
  const scopes = listReadable(inventory, allowed)
  let objects = await lister.listObjects({ rollout, scopes, wanted: release.desired, checks })
  let comparison = compare(release, { binding, inventory, neighbours, objects })
  const isApplying = comparison.items.some((item) => isPending(item) && !item.step?.point)
  objects = await (isApplying
    ? excuseClaims(cluster, objects)
    : judgeFully(surveyor, binding, checks, objects))
  const situation = { binding, inventory, neighbours, objects }
  comparison = compare(release, situation)

  const serving = judgeServing(comparison)
  const halt = (report: ClusterReport): HaltView => ({
    task: 'halt',
    binding,
    report: { ...report, serving },
  })
  if (release.refusal)
    return halt({
      state: 'Failed',
      cause: { type: 'ReleaseRefused', problem: release.refusal.message },
    })
  let intentions = await surveyor.readIntention(rollout)
  const obstacle = findObstacle(comparison, situation, intentions[0], serving !== 'NothingServes')
  if (obstacle) return halt(obstacle)
  const due = comparison.items.find(isPending)
  if (freeze && due?.step) return halt(reportFrozen(describe(due.step), freeze))

  const prepared = await prepare({
    ...surveyor,
    ours: toApplier(binding),
    release,
    changes: comparison.items,
    stale: comparison.stale,
    leavesDrift: leavesDrift(intentions[0], freeze),
    isInDoubt: findRequestError(binding.status?.conditions) !== undefined,
  })
  const isIdle = prepared.batch.size === 0 && !prepared.failure
  const mayPrune =
    comparison.stale.length > 0 && !comparison.items.some(isPending) && !findWorst(comparison)
  // Any rollout may want an object that this one is about to delete.
  if (mayPrune || prepared.holders.size > 0) intentions = await surveyor.readAllIntentions(rollout)
  const podCause = isIdle ? await explainWorst(cluster, comparison) : undefined
  return { task: 'apply', binding, ...comparison, prepared, intentions, podCause }
}

function findObstacle(
  comparison: Comparison<Change>,
  situation: Situation,
  rollout: Intention | undefined,
  serving: boolean,
): ClusterReport | undefined {
  const later = findLaterGeneration(situation)
  if (later) return { state: 'Failed', cause: { type: 'LaterGeneration', object: later } }
  const otherOwner = findOtherOwner(comparison.items, situation)
  if (otherOwner) return { state: 'Failed', cause: otherOwner }
  const { needs, objects = [] } = findOccupants(situation.binding, comparison, rollout) ?? {}
  return (
    needs && {
      state: 'Occupied',
      cause: { type: 'Occupied', needs, objects: objects.map(describe), serving },
    }
  )
}

async function judgeFully(
  { cluster, now }: Surveyor,
  binding: Binding,
  checks: readonly HealthCheck[],
  objects: readonly Live[],
): Promise<Live[]> {
  return judgeDefinitions(cluster, await excuseClaims(cluster, objects), { binding, checks, now })
}

async function explainWorst(
  cluster: Reader,
  comparison: Comparison,
): Promise<PodCause | undefined> {
  const worst = findWorst(comparison)
  return worst && findCause(cluster, worst)
}

/** An inventory is only a hint of where to look: what the cluster allows today decides. */
export function listReadable(inventory: Inventory | undefined, allowed: Allowed): ListScope[] {
  return (inventory?.scopes ?? []).flatMap(({ resource: recorded, namespace }) => {
    const known = findResource(allowed, formatApiVersion(recorded), recorded.kind)
    const resource = known ?? (allowed.anyKind ? recorded : undefined)
    const fits = resource?.namespaced === Boolean(namespace) && acceptsNamespace(allowed, namespace)
    return resource && fits ? [{ resource, namespace }] : []
  })
}
