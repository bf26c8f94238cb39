import * as z from 'zod'
import type { Grant, Move } from '../../budget/index.ts'
import { type Metadata, objectSchema, ownedBy } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { LEASES } from '../../kube/resources.ts'
import { hasLabel } from '../../kube/selector.ts'
import { create, patch, type Write } from '../../kube/write.ts'
import { GROUP, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import type { Subject } from '../contract/controller.ts'

/** How long a pass has to send a move that it was granted. */
export const SEND_WINDOW = 5000
/** The promise assumes that no request lands later than this after it was sent... */
export const REQUEST_LIFE = 25_000
/** ...and that no two Workers' clocks differ by more than this. */
export const CLOCK_SKEW = 5000
/** Keeps a claim well under the 256 KiB that an object's annotations may hold. */
export const MAX_ENTRIES = 300
export const MAX_REFUSALS = 50
/** No time that we write lies further ahead than this. */
const HORIZON = 600_000

/** The label that marks a Lease as a claim, and the annotation that holds its content. */
export const RESERVATION_KEY = `${GROUP}/claim`
/** On a claim that has been written by a pass that knew its owner was being deleted. */
const CLOSED_KEY = `${GROUP}/closed`

const name = z.string().min(1).max(320)

const entrySchema = z.object({
  action: z.enum(['create', 'update', 'delete']),
  member: name,
  revision: name.optional(),
  /** The target's version that the write is conditional on. */
  version: z.string().optional(),
  expiresAt: z.number(),
  /** The step that was granted it. Absent once a second step has been, as nobody knows every copy. */
  by: z.string().optional(),
})
export type Entry = z.infer<typeof entrySchema>

const refusalSchema = z.object({
  member: name.optional(),
  revision: name.optional(),
  message: z.string().max(1000),
  retryAt: z.number(),
  attempts: z.int().min(1),
  /** The owner's generation at the time. An edit may be the fix, so it ends the wait. */
  generation: z.number().optional(),
})
export type StoredRefusal = z.infer<typeof refusalSchema>

const contentSchema = z.object({
  format: z.literal(1),
  entries: z.array(entrySchema).max(MAX_ENTRIES),
  refusals: z.array(refusalSchema).max(MAX_REFUSALS),
})

export interface Content {
  entries: Entry[]
  refusals: StoredRefusal[]
}

/** The moves granted for one rollout, as read from its Lease. */
export interface Claim extends Content {
  /** Absent until the first move. */
  lease?: Metadata
  /** Someone else has edited it, so any move at all may be in flight. */
  unreadable?: boolean
}

export const NO_CLAIM: Claim = { entries: [], refusals: [] }

export function claimAddress(
  controller: string,
  subject: Subject,
): { namespace: string; name: string } {
  const name = ['headroom', controller, subject.owner?.metadata.uid].filter(Boolean).join('-')
  return { namespace: subject.namespace ?? SYSTEM_NAMESPACE, name }
}

/** Every claim in a namespace or a cluster, by `namespace/name`. */
export async function listReservations(
  reader: Reader,
  namespace: string | undefined,
): Promise<Map<string, Metadata>> {
  const query = { namespace, selector: hasLabel(RESERVATION_KEY), keep: ['metadata'] }
  const leases = await reader.list(LEASES, query, (item) => objectSchema.parse(item).metadata)
  return new Map(leases.map((lease) => [`${lease.namespace}/${lease.name}`, lease]))
}

export async function getClaim(
  reader: Reader,
  controller: string,
  subject: Subject,
  now: number,
): Promise<Claim> {
  const { namespace, name } = claimAddress(controller, subject)
  const lease = await reader.get(LEASES, namespace, name)
  return parseClaim(lease === undefined ? undefined : objectSchema.parse(lease).metadata, now)
}

export function parseClaim(lease: Metadata | undefined, now: number): Claim {
  if (!lease) return NO_CLAIM
  try {
    const { entries, refusals } = contentSchema.parse(
      JSON.parse(lease.annotations?.[RESERVATION_KEY] ?? ''),
    )
    const times = [
      ...entries.map((entry) => entry.expiresAt),
      ...refusals.map((refusal) => refusal.retryAt),
    ]
    if (times.every((time) => time > 0 && time < now + HORIZON)) return { lease, entries, refusals }
  } catch {
    // Unreadable, like one whose times we cannot have written.
  }
  return { ...NO_CLAIM, lease, unreadable: true }
}

/**
 * The entries that may yet land. `readAt` must be from before the members were read: only then is
 * whatever a lapsed entry did sure to be in them. Seeing a created object settles nothing, because
 * a late copy of its create could land after the object has gone again.
 */
export function liveEntries(
  entries: Entry[],
  versions: Subject['versions'],
  readAt: number,
): Entry[] {
  return entries.filter(
    (entry) =>
      readAt < lapsesAt(entry) &&
      (entry.version === undefined || versions.get(entry.member) === entry.version),
  )
}

export function asGrant(entry: Entry): Grant {
  const { action, member, revision, expiresAt } = entry
  return { action, member, revision, expiresAt, lapsesAt: lapsesAt(entry) }
}

function lapsesAt({ expiresAt }: Pick<Entry, 'expiresAt'>): number {
  return expiresAt + REQUEST_LIFE + CLOCK_SKEW
}

/**
 * What makes two grants one entry. A member's create has an entry apart from its update or delete:
 * a late copy of the create can land after those have come and gone.
 */
export function entryKey({ action, member }: Move): string {
  return `${action === 'create' ? 'create' : 'change'} ${member}`
}

/** Adds moves to the live entries. One that is there already is renewed, and is then nobody's own. */
export function withGrants(
  live: Entry[],
  moves: { move: Move; write: Write }[],
  by: string,
  expiresAt: number,
): Entry[] {
  const entries = new Map(live.map((entry) => [entryKey(entry), entry]))
  for (const { move, write } of moves) {
    const isRenewal = entries.has(entryKey(move))
    entries.set(entryKey(move), {
      ...move,
      version: write.version,
      expiresAt,
      by: isRenewal ? undefined : by,
    })
  }
  return [...entries.values()]
}

/** Replaces an unreadable claim: nothing moves until whatever it may have granted has lapsed. */
export function quarantine(now: number): Content {
  const message = 'its claim was unreadable, so moves that may be in flight are given time to land'
  return {
    entries: [],
    refusals: [{ message, retryAt: lapsesAt({ expiresAt: now + SEND_WINDOW }), attempts: 1 }],
  }
}

/**
 * Whether the claim must be written as it is, and the owner read again, so that no move outlasts a
 * finalizer. Before a clean-up, that fails the claim of any pass that has not seen the deletion.
 * Before a first move, it shows that the Lease was not absent for having gone with its owner.
 */
export function needsFence({ owner }: Subject, { lease }: Claim, hasMoves: boolean): boolean {
  if (!owner?.metadata.deletionTimestamp) return hasMoves && !lease
  return !hasMoves && !lease?.annotations?.[CLOSED_KEY]
}

/** The compare-and-swap that decides between passes. It conflicts unless the claim is as it was read. */
export function claimWrite(
  controller: string,
  subject: Subject,
  claim: Claim,
  { entries, refusals }: Content,
): Write {
  const metadata = {
    labels: { [RESERVATION_KEY]: controller },
    annotations: {
      [RESERVATION_KEY]: JSON.stringify({ format: 1, entries, refusals }),
      ...(subject.owner?.metadata.deletionTimestamp && { [CLOSED_KEY]: 'true' }),
    },
  }
  if (claim.lease) return patch(LEASES, claim.lease, { metadata })
  const ownerReferences = subject.owner && [ownedBy(subject.owner.resource, subject.owner.metadata)]
  return create(LEASES, {
    metadata: { ...claimAddress(controller, subject), ...metadata, ownerReferences },
  })
}
