/** Compares a release with the inventory and the live objects, and says what each object needs. It is pure. */
import type { Address } from '../../fleet/acceptance.ts'
import { isNamespace } from '../../fleet/allowed.ts'
import { hasBeenHealthy } from '../../fleet/bindings.ts'
import type { Binding } from '../../fleet/schema.ts'
import { fingerprint } from '../../kube/json.ts'
import { type Occasion, readHook } from '../../release/hooks.ts'
import type { Entry, Inventory, RecordedRelease } from './inventory.ts'
import {
  type Applier,
  belongsTo,
  carries,
  type Live,
  objectKey,
  readLabel,
  toApplier,
} from './objects.ts'
import { type Desired, listSteps, runsOnce, type Step } from './order.ts'
import type { Release } from './release.ts'
import { findMissingMarks } from './shared-namespace.ts'

export type Need =
  /** The release has yet to be applied to it. */
  | 'apply'
  /** The same, but it is being deleted, and must go first. */
  | 'wait'
  /** It was applied, and has gone. */
  | 'restore'
  /** It was applied, and may have been edited. Only a dry run can tell. */
  | 'verify'
  /** It is known to have been edited, and is just as it was then. */
  | 'correct'

export interface Item {
  key: string
  /** As the inventory should have it from now on. */
  entry: Entry
  live?: Live
  need?: Need
  /** Absent if the release has not been read. */
  step?: Step
}
export type Change = Item & { step: Step }

export interface Comparison<T extends Item = Item> {
  release: RecordedRelease
  /** In the order of applying. */
  items: T[]
  /** The rollout's objects that the release does not have. */
  stale: Live[]
}

export interface Situation {
  binding: Binding
  inventory: Inventory | undefined
  objects: readonly Live[]
  /** The rollouts that are bound to this cluster. */
  neighbours: ReadonlySet<string>
}

export function compare({ desired, settings }: Release, situation: Situation): Comparison<Change> {
  const { binding, inventory, objects, neighbours } = situation
  const ours = toApplier(binding)
  const byKey = new Map(objects.map((live) => [objectKey(live), live]))
  const before = inventory?.release
  const output = fingerprint(desired.map((object) => objectKey(object) + object.hash).sort())
  const occasion = before?.output === output ? before.occasion : findOccasion(desired, situation)

  const items = listSteps(desired, occasion, output).map((step): Change => {
    const key = toEntryKey(step, step.isRepeated)
    const live = byKey.get(objectKey(step))
    const stored = inventory?.entries?.[key]
    const fresh = {
      hash: step.hash,
      generation: ours.generation,
      fields: '',
      uid: stored?.uid ?? '',
      // A create of an earlier version of a Job may still be on its way.
      sentAt: !live && stored?.state === 'checked' ? stored.sentAt : undefined,
      keepUntil: stored?.keepUntil,
    }
    let entry: Entry = { ...fresh, state: 'new' }
    if (step.point === 'skipped') entry.state = 'done'
    else if (live && isGuest(live, ours, neighbours))
      entry.state = findMissingMarks(step, live) ? 'new' : 'shared'
    else if (!stored) entry.state = hasBeenApplied(step, live, situation) ? 'applied' : 'new'
    // A new release puts back whatever is amiss, and tries a failed Job again.
    else if (stored.hash === step.hash && (before?.output === output || !isAmiss(stored, live)))
      entry = {
        ...stored,
        generation: before?.binding === ours.binding ? stored.generation : ours.generation,
      }
    return { key, step, live, ...judge(entry, live, ours, neighbours) }
  })

  const wanted = new Set(desired.map(objectKey))
  const { rollout, ...applier } = ours
  return {
    release: {
      ...applier,
      output,
      occasion,
      hasHealthChecks: settings.healthCheckExprs !== undefined,
    },
    items,
    stale: objects.filter((live) => belongsTo(rollout, live) && !wanted.has(objectKey(live))),
  }
}

/** Whether the inventory's entries are for this very generation of this binding. */
export function isRecorded(
  inventory: Inventory | undefined,
  binding: Binding,
): inventory is Inventory & { release: RecordedRelease } {
  const [ours, recorded] = [toApplier(binding), inventory?.release]
  return (
    recorded?.binding === ours.binding &&
    recorded.generation === ours.generation &&
    recorded.content === ours.content
  )
}

/** The same comparison from the inventory alone, which must be recorded for the binding. */
export function compareRecorded(release: RecordedRelease, situation: Situation): Comparison {
  const { binding, inventory, objects, neighbours } = situation
  const ours = toApplier(binding)
  const entries = inventory?.entries ?? {}
  const byKey = new Map(objects.map((live) => [toEntryKey(live), live]))
  const items = Object.entries(entries).map(([key, entry]) => {
    const live = byKey.get(key)
    return { key, live, ...judge(entry, live, ours, neighbours) }
  })
  const stale = Array.from(byKey).flatMap(([key, live]) =>
    belongsTo(ours.rollout, live) && !entries[key] ? live : [],
  )
  return { release, items, stale }
}

function judge(
  entry: Entry,
  live: Live | undefined,
  ours: Applier,
  neighbours: ReadonlySet<string>,
): Pick<Item, 'entry' | 'need'> {
  if (isOver(entry)) return { entry }
  if (!live) return { entry, need: isPlaced(entry) ? 'restore' : 'apply' }
  if (live.metadata.deletionTimestamp) return { entry, need: isPlaced(entry) ? undefined : 'wait' }
  if (isGuest(live, ours, neighbours))
    return { entry, need: entry.state === 'shared' ? undefined : 'apply' }

  // A write of a generation in between may be on its way, even though the manifest is the same again.
  // Applying the object once more changes its version, which makes that write fail.
  const { binding, generation = 0 } = live.appliedBy ?? {}
  const isCurrent =
    carries(live, entry.hash, ours) && binding === ours.binding && generation >= entry.generation
  if (!isCurrent && !isPlaced(entry)) return { entry, need: 'apply' }

  const uid = isCurrent ? shortenUid(live) : entry.uid
  const ending = carries(live, entry.hash, ours) ? findEnding(live) : undefined
  if (ending) return { entry: { ...entry, uid, state: ending } }
  if (entry.state === 'drifted')
    return { entry, need: entry.fields === hashEdit(live) ? 'correct' : 'verify' }
  const applied: Entry = { ...entry, uid, state: 'applied' }
  if (entry.fields !== live.management.fields) return { entry: applied, need: 'verify' }
  return { entry: applied, need: isCurrent ? undefined : 'apply' }
}

/** A Job is over when it has finished well, and any other hook when it is healthy. */
function findEnding({ resource, metadata, outcome, trouble }: Live): Entry['state'] | undefined {
  const hook = readHook(metadata)
  if (trouble) return outcome === 'failed' && hook?.deletesAfter.failed ? 'failed' : undefined
  return (runsOnce(resource, metadata) ? outcome : hook) ? 'done' : undefined
}

/** For an object with no entry, as when format 1 wrote the inventory. */
function hasBeenApplied(
  step: Step,
  live: Live | undefined,
  { binding, inventory }: Situation,
): boolean {
  if (!live) return !inventory?.release && !step.point && hasBeenHealthy(binding)
  const ours = toApplier(binding)
  return live.appliedBy?.content === ours.content && carries(live, step.hash, ours)
}

function isAmiss(entry: Entry, live: Live | undefined): boolean {
  if (entry.state === 'done') return false
  if (!live || live.outcome === 'failed') return true
  return entry.state !== 'applied' || entry.fields !== live.management.fields
}

/** A cluster installs until it has been healthy once. Objects that are there already make it an upgrade. */
function findOccasion(
  desired: readonly Desired[],
  { binding, inventory, objects }: Situation,
): Occasion {
  if (binding.status?.healthyGeneration !== undefined) return 'upgrade'
  const { release, entries = {} } = inventory ?? {}
  if (release?.binding === binding.metadata.uid) return release.occasion
  const present = new Set(objects.map(objectKey))
  const isThere = (object: Desired): boolean =>
    present.has(objectKey(object)) && !isNamespace(object.resource) && !readHook(object.marks)
  return desired.some(isThere) || Object.values(entries).some(isPlaced) ? 'upgrade' : 'install'
}

/** Whether it is a Namespace that another rollout has here. Several may list one. */
export function isGuest(
  live: Live,
  { rollout }: Applier,
  neighbours: ReadonlySet<string>,
): boolean {
  const owner = readLabel(live) ?? rollout
  return isNamespace(live.resource) && owner !== rollout && neighbours.has(owner)
}

function isPlaced({ state }: Entry): boolean {
  return state === 'applied' || state === 'drifted'
}

export function isOver({ state }: Entry): boolean {
  return state === 'done' || state === 'failed'
}

/** Changes with any further edit. Our entry in `managedFields` alone would not show one being undone. */
export function hashEdit({ management, metadata }: Live): string {
  const { generation, resourceVersion, labels, annotations } = metadata
  return fingerprint([management.fields, generation ?? resourceVersion, labels, annotations])
}

export function shortenUid({ metadata }: Live): string {
  return metadata.uid.slice(-8)
}

function toEntryKey(object: Address, isRepeated = false): string {
  return fingerprint([objectKey(object), isRepeated])
}
