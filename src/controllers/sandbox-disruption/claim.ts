import * as z from 'zod'
import type { Action, Notice } from '../../engine/contract/controller.ts'
import { wouldChange } from '../../kube/json.ts'
import type { Metadata, Resource } from '../../kube/object.ts'
import { patch } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'

// A claim's status is upstream's, so what we have to say and to remember is in its annotations.
const FINALIZER = `${GROUP}/pdb-cleanup`
const NOTE = `${GROUP}/disruption-status`
const DRAIN = `${GROUP}/drain`

/** Another pass may have written a time after this one began, but not by more than this. */
const AHEAD = 60_000

export interface Claim {
  resource: Resource
  metadata: Metadata
}

/** A sandbox's part in a drain. It is kept on the claim, because it has to outlast the pod. */
export interface Drain {
  /** The uid of the pod that was on the node. Its replacement has the same name. */
  pod: string
  node: string
  /** When the node was first seen cordoned. */
  seenAt: number
  releasedAt?: number
}

/** Why a claim is not simply protected. */
export interface Note {
  reason: string
  message: string
  /** Present if someone has to repair something. */
  wayOut?: string
}

/** Everything of ours on a claim. */
export interface Entries {
  /** It holds the PDB, and so has our finalizer. */
  holds: boolean
  drain?: Drain
  note?: Note
}

const time = z.iso.datetime().transform(Date.parse)
const drainSchema = z.object({
  pod: z.string(),
  node: z.string().max(253),
  seenAt: time,
  releasedAt: time.optional(),
})

export function hasFinalizer({ finalizers }: Metadata): boolean {
  return finalizers?.includes(FINALIZER) === true
}

export function hasEntries(metadata: Metadata): boolean {
  return hasFinalizer(metadata) || [NOTE, DRAIN].some((key) => metadata.annotations?.[key])
}

/** A record that we cannot have written counts as none, so a time in the future buys nothing. */
export function recordedDrain({ annotations }: Metadata, now: number): Drain | undefined {
  try {
    const drain = drainSchema.parse(JSON.parse(annotations?.[DRAIN] ?? ''))
    return Math.max(drain.seenAt, drain.releasedAt ?? 0) < now + AHEAD ? drain : undefined
  } catch {
    return undefined
  }
}

/** The note on a claim, if it has this reason. */
export function recordedNote({ annotations }: Metadata, reason: string): Note | undefined {
  const text = annotations?.[NOTE]
  const start = `${reason}: `
  return text?.startsWith(start) ? { reason, message: text.slice(start.length) } : undefined
}

/** The write that leaves exactly these entries on a claim, with an event if they are news. */
export function record(claim: Claim, entries: Entries): Action[] {
  const { resource, metadata } = claim
  const { holds, drain, note } = entries
  const annotations = {
    [NOTE]: note ? textOf(note) : null,
    [DRAIN]: drain ? serialize(drain) : null,
  }
  const hasNewFinalizers = holds !== hasFinalizer(metadata)
  if (!hasNewFinalizers && !wouldChange(metadata.annotations, annotations)) return []

  const others = metadata.finalizers?.filter((finalizer) => finalizer !== FINALIZER) ?? []
  const finalizers = hasNewFinalizers ? [...others, ...(holds ? [FINALIZER] : [])] : undefined
  const write = patch(resource, metadata, { metadata: { annotations, finalizers } })
  return [{ ...write, events: newsOf(claim, entries) }]
}

function newsOf(about: Claim, { holds, note }: Entries): Notice[] {
  const before = about.metadata.annotations?.[NOTE]
  if (note) {
    const warning: Notice = { about, type: 'Warning', reason: note.reason, message: explain(note) }
    return textOf(note) === before ? [] : [warning]
  }
  if (holds && (before || !hasFinalizer(about.metadata)))
    return [{ about, type: 'Normal', reason: 'Protected', message: 'Protected from eviction.' }]
  return []
}

export function explain({ message, wayOut }: Note): string {
  return wayOut ? `${message} Way out: ${wayOut}.` : message
}

function textOf(note: Note): string {
  return `${note.reason}: ${explain(note)}`
}

function serialize({ pod, node, seenAt, releasedAt }: Drain): string {
  const dated = (at: number | undefined): Date | undefined =>
    at === undefined ? undefined : new Date(at)
  return JSON.stringify({ pod, node, seenAt: dated(seenAt), releasedAt: dated(releasedAt) })
}
