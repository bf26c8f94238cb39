/** One pass's hold on one rollout's reservation. It owns the moves that the pass has yet to release. */
import type { Move } from '../../budget/index.ts'
import { objectSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import type { Write } from '../../kube/write.ts'
import type { Controller } from '../contract/controller.ts'
import type { ListedObject } from '../contract/objects.ts'
import type { Outcome } from '../writer.ts'
import { type Attempt, afterAttempts, type Round } from './backoff.ts'
import {
  getLease,
  lapsesAt,
  leaseAddress,
  leaseWrite,
  parseReservation,
  type ReservationContent,
  SEND_WINDOW,
  type StoredMove,
  type StoredReservation,
  withMoves,
} from './lease.ts'
import { findSettledVersion } from './settled.ts'

const RELEASE_ATTEMPTS = 3

export interface LeaseAccess {
  reader: Reader
  now(): number
  /** For a write that the rollout cannot go on without, so that its failure shows in the status. */
  send(write: Write): Promise<Outcome>
  /** For a release. A move that is not released only holds its place until it lapses. */
  sendQuietly(write: Write): Promise<Outcome>
}

export class Reservation {
  /** As it was last read or written, less the moves that this pass is free to release. */
  stored: StoredReservation
  readonly #controller: Controller
  readonly #access: LeaseAccess
  /** Takes this pass's answered moves out of a reservation. Absent once the Lease shows that. */
  #unreleased: ((stored: StoredReservation) => StoredReservation) | undefined

  constructor(controller: Controller, stored: StoredReservation, access: LeaseAccess) {
    this.#controller = controller
    this.stored = stored
    this.#access = access
  }

  /** Resolves to the time by which the moves must be sent, or to undefined if they are not ours. */
  async reserve(
    object: ListedObject,
    live: StoredMove[],
    added: { move: Move; write: Write }[],
    roundId: string,
  ): Promise<number | undefined> {
    const expiresAt = this.#access.now() + SEND_WINDOW
    const moves = withMoves(live, added, roundId, expiresAt)
    const backoffs = this.stored.backoffs.map((backoff) =>
      added.some(({ move }) => move.member === backoff.failedCreate)
        ? { ...backoff, failedCreate: undefined }
        : backoff,
    )
    return (await this.#store(object, { moves, backoffs })) ? expiresAt : undefined
  }

  /** Notes how the moves went. The next write of the Lease, whatever it is for, releases them. */
  noteAttempts(attempts: Attempt[], round: Round): void {
    this.#unreleased = (stored) => ({ ...stored, ...afterAttempts(stored, attempts, round) })
    const stored = this.#unreleased(this.stored)
    // Another pass's move may land after these. If the release conflicts, the version is left out too.
    const { cachedMembers } = this.#controller
    const isAlone = stored.moves.length === 0
    this.stored = {
      ...stored,
      settled: isAlone ? findSettledVersion(attempts, cachedMembers) : undefined,
    }
  }

  /** Writes the Lease if there is anything to release, and resolves to whether it did. */
  async release(object: ListedObject): Promise<boolean> {
    const unreleased = this.#unreleased
    for (let attempt = 1; unreleased; attempt++) {
      if (await this.#store(object, this.stored, this.#access.sendQuietly)) return true
      if (attempt === RELEASE_ATTEMPTS) break
      this.stored = unreleased(await this.#read(object))
      if (this.stored.state === 'unreadable' || this.stored.state === 'absent') break
    }
    this.#unreleased = undefined
    return false
  }

  /** Brings `stored` up to date. A Lease that has just been written is as good as one just read. */
  async refresh(object: ListedObject): Promise<void> {
    if (!(await this.release(object))) this.stored = await this.#read(object)
  }

  /**
   * Writes the Lease as it is, which makes it exist, and closes it if the owner is being deleted.
   * Either way its version changes, so a pass that read it earlier can reserve nothing.
   */
  async touch(object: ListedObject): Promise<void> {
    await this.#store(object, this.stored)
  }

  /** Replaces a Lease that is unreadable or lost. Nothing moves until whatever it may have listed has lapsed. */
  async reset(object: ListedObject): Promise<void> {
    const message =
      'its reservation was unreadable, so moves that may be in flight are given time to land'
    const retryAt = lapsesAt({ expiresAt: this.#access.now() + SEND_WINDOW })
    await this.#store(object, { moves: [], backoffs: [{ message, retryAt, attempts: 1 }] })
  }

  async #store(
    object: ListedObject,
    content: ReservationContent,
    send = this.#access.send,
  ): Promise<boolean> {
    const outcome = await send(leaseWrite(this.#controller, object, this.stored, content))
    if (outcome.result !== 'landed') return false
    this.stored = parseReservation(
      objectSchema.parse(JSON.parse(outcome.text)).metadata,
      this.#access.now(),
    )
    this.#unreleased = undefined
    return true
  }

  async #read(object: ListedObject): Promise<StoredReservation> {
    const { reader, now } = this.#access
    return parseReservation(
      await getLease(reader, leaseAddress(this.#controller.name, object)),
      now(),
    )
  }
}
