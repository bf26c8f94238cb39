/** Turns what a round's dry runs have shown into its writes, and into the inventory's next entries. */
import type { PlannedEvent, Prerequisite } from '../../engine/contract/index.ts'
import type { Freeze } from '../../fleet/freeze.ts'
import { startsJob } from './batch.ts'
import type { Ready } from './check.ts'
import { type Change, hashEdit, type Item } from './compare.ts'
import { DELETION, tellOfDrift } from './drift.ts'
import { type Intention, leavesDrift } from './intentions.ts'
import { type Entry, STRAGGLERS } from './inventory.ts'
import { toApplier } from './objects.ts'
import type { ApplyView } from './view.ts'

/** A mass edit is told of by its first few objects. */
const MOST_EVENTS = 10

interface Decided {
  /** With their next entries. */
  items: Item[]
  writes: Prerequisite[]
  /** Of drift that is left as it is. They go with the write that records it. */
  events: PlannedEvent[]
}

interface Outcome {
  entry: Entry
  ready?: Ready
  events?: PlannedEvent[]
}

export function decideWrites(
  view: ApplyView,
  { rollout, freeze }: { rollout: Intention | undefined; freeze: Freeze | undefined },
  now: number,
): Decided {
  const decided: Decided = { items: [], writes: [], events: [] }
  for (const item of view.items) {
    const change = item.step && { ...item, step: item.step }
    const outcome: Outcome = change ? decide(change, view, leavesDrift(rollout, freeze)) : item
    const { entry, ready, events = [] } = outcome
    if (!change || !ready || freeze) {
      // An entry that goes with a write is not recorded without it.
      decided.items.push(ready ? item : { ...item, entry })
      decided.events.push(...events)
      continue
    }
    const keepUntil = entry.sentAt ? now + STRAGGLERS : entry.keepUntil
    decided.items.push({
      ...item,
      entry: startsJob(change) ? { ...entry, sentAt: now, keepUntil } : entry,
    })
    // A new quota refuses everything until its controller has counted what is there.
    const mayBeEarly = decided.writes.some(({ resource }) => resource.kind === 'ResourceQuota')
    const { write } = ready
    decided.writes.push({
      ...write,
      events: [...(write.events ?? []), ...events],
      group: String(change.step.group),
      mayBeEarly,
      isSentOnce: startsJob(change),
    })
  }
  return { ...decided, events: decided.events.slice(0, MOST_EVENTS) }
}

function decide(change: Change, { binding, prepared }: ApplyView, leaves: boolean): Outcome {
  const { key, entry, step, live, need } = change
  if (need === 'apply') {
    const ready = prepared?.batch.get(key)
    const fields = ready?.fields ?? prepared?.checked.get(key)
    if (fields === undefined || entry.state === 'applied') return { entry, ready }
    return { entry: { ...entry, state: 'checked', fields }, ready }
  }

  const repair = prepared?.repairs.get(key)
  const edit = need === 'restore' ? DELETION : repair?.edit
  const tell = (type: 'DriftCorrected' | 'DriftDetected'): PlannedEvent[] =>
    edit ? tellOfDrift(type, { object: step, live, edit }, binding) : []
  if (leaves && (edit || repair?.isPreparation)) {
    const fields = live ? hashEdit(live) : ''
    const isNews = entry.state !== 'drifted' || entry.fields !== fields
    return {
      entry: { ...entry, state: 'drifted', fields },
      events: isNews ? tell('DriftDetected') : [],
    }
  }
  if (!repair) return { entry }
  const next: Entry = { ...entry, state: 'applied', fields: repair.fields ?? '' }
  // With no value changed, it is applied again only to take back fields, or to mark it as this binding's.
  const { binding: uid, generation = 0 } = live?.appliedBy ?? {}
  const isMarked = uid === toApplier(binding).binding && generation >= entry.generation
  const isIntact = !edit && isMarked && repair.fields === live?.management.fields
  return isIntact ? { entry: next } : { entry: next, ready: repair, events: tell('DriftCorrected') }
}
