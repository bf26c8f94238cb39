/**
 * A rollout's reservation as it is stored: a Lease that lists the moves that may still land. A pass
 * writes its moves there before it makes them, on condition that nobody else has written since it
 * read. So of two passes that see the same free place, only one gets to use it.
 *
 * The stored keys say "claim", "entries" and "refusals". docs/reservations.md draws the races.
 */
import * as z from 'zod'
import type { Move, ReservedMove } from '../../budget/index.ts'
import { AnnotationCodec } from '../../kube/annotation.ts'
import { Failure } from '../../kube/errors.ts'
import { type Metadata, objectSchema, ownedBy, versionSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { LEASES } from '../../kube/resources.ts'
import { hasLabel } from '../../kube/selector.ts'
import { create, patch, type Write } from '../../kube/write.ts'
import { GROUP, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import type { Controller } from '../contract/controller.ts'
import type { ListedObject, LoadedObject } from '../contract/objects.ts'

/** How long a pass has to send a move that it has reserved. */
export const SEND_WINDOW = 5000
/** The promise assumes that no request lands later than this after it was sent... */
export const REQUEST_LIFE = 25_000
/** ...and that no two Workers' clocks differ by more than this. */
export const CLOCK_SKEW = 5000
/** These keep a reservation well under the 256 KiB that an object's annotations may hold. */
export const MAX_MOVES = 300
export const MAX_BACKOFFS = 50
/** No time that we write lies further ahead than this. */
const HORIZON = 600_000

/** The label that marks a Lease as a reservation, and the annotation that holds its content. */
export const RESERVATION_KEY = `${GROUP}/claim`
/** On a Lease that has been written by a pass that knew that the owner was being deleted. */
const CLOSED_KEY = `${GROUP}/closed`

const name = z.string().min(1).max(320)

const storedMoveSchema = z.object({
  action: z.enum(['create', 'update', 'delete']),
  member: name,
  revision: name.optional(),
  /** The target's version that the write is conditional on. */
  version: z.string().optional(),
  expiresAt: z.number(),
  /** The round that reserved it. Absent once a second has, as then neither knows of every copy. */
  by: z.string().optional(),
})
export type StoredMove = z.infer<typeof storedMoveSchema>

const storedBackoffSchema = z.object({
  member: name.optional(),
  revision: name.optional(),
  message: z.string().max(1000),
  retryAt: z.number(),
  attempts: z.int().min(1),
  /** The owner's generation at the time. An edit may be the fix, so it ends the wait. */
  generation: z.number().optional(),
  /** The error was one that may pass by itself. */
  transient: z.boolean().optional(),
  /** When such errors began. */
  since: z.number().optional(),
  /** The member whose create it was, until that name is reserved again. */
  failedCreate: name.optional(),
})
export type StoredBackoff = z.infer<typeof storedBackoffSchema>

const CONTENT = new AnnotationCodec(
  RESERVATION_KEY,
  z.object({
    format: z.literal(1),
    entries: z.array(storedMoveSchema).max(MAX_MOVES),
    refusals: z.array(storedBackoffSchema).max(MAX_BACKOFFS),
    settled: versionSchema.optional(),
  }),
)

export interface ReservationContent {
  moves: StoredMove[]
  backoffs: StoredBackoff[]
  /** Only while there are no moves. See `settled.ts`. */
  settled?: string
}

/** `unreadable` means that somebody else has edited the Lease, so any move at all may be in flight. */
export type LeaseState = 'absent' | 'open' | 'closed' | 'unreadable'

export interface StoredReservation extends ReservationContent {
  state: LeaseState
  lease?: Metadata
}

const NO_RESERVATION: StoredReservation = { state: 'absent', moves: [], backoffs: [] }

export function leaseAddress(
  controller: string,
  object: ListedObject,
): { namespace: string; name: string } {
  const name = ['headroom', controller, object.owner?.metadata.uid].filter(Boolean).join('-')
  return { namespace: object.namespace ?? SYSTEM_NAMESPACE, name }
}

/** Every reservation's Lease in a namespace or a cluster, by `namespace/name`. */
export async function listReservations(
  reader: Reader,
  namespace: string | undefined,
): Promise<Map<string, Metadata>> {
  const query = { namespace, selector: hasLabel(RESERVATION_KEY), keep: ['metadata'] }
  const leases = await reader.list(LEASES, query, (item) => objectSchema.parse(item).metadata)
  return new Map(leases.map((lease) => [`${lease.namespace}/${lease.name}`, lease]))
}

export async function getLease(
  reader: Reader,
  { namespace, name }: { namespace: string; name: string },
): Promise<Metadata | undefined> {
  return objectSchema.optional().parse(await reader.get(LEASES, namespace, name))?.metadata
}

export function parseReservation(lease: Metadata | undefined, now: number): StoredReservation {
  if (!lease) return NO_RESERVATION
  const unreadable = { ...NO_RESERVATION, state: 'unreadable', lease } as const
  const content = CONTENT.read(lease)
  if (!content || content instanceof Failure) return unreadable
  const { entries: moves, refusals: backoffs, settled } = content
  const times = [
    ...moves.map(({ expiresAt }) => expiresAt),
    ...backoffs.map(({ retryAt }) => retryAt),
  ]
  if (!times.every((time) => time > 0 && time < now + HORIZON)) return unreadable
  const state = lease.annotations?.[CLOSED_KEY] ? 'closed' : 'open'
  return { state, lease, moves, backoffs, settled }
}

/**
 * The reserved moves that may yet land. A patch or a delete cannot once its target's version has
 * changed. A create can even after its object has been seen: a late copy of the request could land
 * once that object has gone again.
 *
 * `readAt` must be from before the members were read. Only then is whatever a lapsed move did sure
 * to show in them.
 */
export function liveMoves(
  moves: StoredMove[],
  versions: LoadedObject['versions'],
  readAt: number,
): StoredMove[] {
  return moves.filter(
    (move) =>
      readAt < lapsesAt(move) &&
      (move.version === undefined || versions.get(move.member) === move.version),
  )
}

/** When the moves have lapsed that a Lease may have listed before it was reset, if that is yet to come. */
export function findResetEnd({ backoffs }: ReservationContent, now: number): number | undefined {
  // Any other backoff is for a generation of the owner.
  return backoffs.find(({ generation, retryAt }) => generation === undefined && now < retryAt)
    ?.retryAt
}

export function toReservedMove(move: StoredMove): ReservedMove {
  const { action, member, revision, expiresAt } = move
  return { action, member, revision, expiresAt, lapsesAt: lapsesAt(move) }
}

export function lapsesAt({ expiresAt }: Pick<StoredMove, 'expiresAt'>): number {
  return expiresAt + REQUEST_LIFE + CLOCK_SKEW
}

/**
 * Moves with one key are listed once. A member's create is listed apart from its update or delete,
 * because a late copy of the create can land after those have come and gone.
 */
export function moveKey({ action, member }: Move): string {
  return `${action === 'create' ? 'create' : 'change'} ${member}`
}

/**
 * Adds moves to the live ones. A move that is already reserved gets a new expiry and loses its
 * owner: two passes may have sent it, so neither can release it alone.
 */
export function withMoves(
  live: StoredMove[],
  added: { move: Move; write: Write }[],
  by: string,
  expiresAt: number,
): StoredMove[] {
  const moves = new Map(live.map((move) => [moveKey(move), move]))
  for (const { move, write } of added) {
    const isRenewal = moves.has(moveKey(move))
    moves.set(moveKey(move), {
      ...move,
      version: write.version,
      expiresAt,
      by: isRenewal ? undefined : by,
    })
  }
  return [...moves.values()]
}

/** The compare-and-swap that decides between passes. It conflicts unless the Lease is as it was read. */
export function leaseWrite(
  controller: Controller,
  object: ListedObject,
  { lease }: StoredReservation,
  { moves, backoffs, settled }: ReservationContent,
): Write {
  const { owner } = object
  const metadata = {
    labels: { [RESERVATION_KEY]: controller.name },
    annotations: {
      [RESERVATION_KEY]: CONTENT.encode({ format: 1, entries: moves, refusals: backoffs, settled }),
      ...(owner?.metadata.deletionTimestamp && { [CLOSED_KEY]: 'true' }),
    },
  }
  if (lease) return patch(LEASES, lease, { metadata })
  const ownerReferences = owner && [ownedBy(owner.resource, owner.metadata)]
  return create(LEASES, {
    metadata: { ...leaseAddress(controller.name, object), ...metadata, ownerReferences },
  })
}
