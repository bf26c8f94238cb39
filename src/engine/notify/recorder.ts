/** A pass's part in notifications: it gathers sightings, and stores the news. It never talks to a receiver. */
import type { Client } from '../../kube/client.ts'
import { errorMessage, hasCode } from '../../kube/errors.ts'
import { canonicalJson, isRecord, parseJson } from '../../kube/json.ts'
import type { Config, Receiver } from '../../protocol/config.ts'
import type { RolloutController } from '../contract/controller.ts'
import type { ListedObject, Site } from '../contract/objects.ts'
import type { PlannedWrite } from '../contract/writes.ts'
import type { Status } from '../status/status.ts'
import { isNeglected } from './delivery.ts'
import type { Outbox } from './outbox.ts'
import { record } from './record.ts'
import { type Sighting, sightDrift, sightRollout } from './sighting.ts'
import { OutboxStore } from './store.ts'

/** Kept out of the sweep's quota, so that one that spends it can still write, lose a race, read and write. */
export const OUTBOX_REQUESTS = 3

export function listReceivers({ notify = [], observe }: Config): readonly Receiver[] {
  return observe ? [] : notify
}

/** How a pass has left a rollout's status. */
export interface Publication {
  status?: Status
  /** The API server's answer, if the pass has stored the status. */
  reply?: string
  /** The status lost a race or ran out of time, so another pass follows. */
  isUnstored?: boolean
  /** The rollout has ended for good. */
  isOver?: boolean
}

interface Pass {
  id: string
  site: Site
  now(): number
  log(where: string, problem: string): void
}

/** No method throws: trouble with the outbox goes to the log, and stops no rollout. */
export class Recorder {
  readonly #pass: Pass
  readonly #store: OutboxStore
  readonly #sightings: Sighting[] = []

  constructor(pass: Pass, client: Client) {
    this.#pass = pass
    this.#store = new OutboxStore(client, pass.id, pass.now())
    // It is read beside the sweep, so that a pass with no news waits for nothing.
    this.#store.read().catch(() => {})
  }

  see(controller: RolloutController, object: ListedObject, publication: Publication): void {
    const { status, reply, isUnstored, isOver = false } = publication
    // A read that has only just failed says nothing of the rollout.
    if (!status || isUnstored || status.reason === 'Retrying') return
    const written = reply === undefined ? undefined : parseJson(reply)
    const stored = isRecord(written) ? written.status : object.owner?.status
    this.#sightings.push(sightRollout(controller, { object, status, stored }, isOver))
  }

  /** A correction leaves no trace of the drift for a later pass to find, so that is stored first. */
  async beforeWriting(writes: readonly PlannedWrite[]): Promise<void> {
    const drift = sightDrift(writes, this.#pass.site.cluster.name)
    if (drift.length > 0 && !(await this.#record(drift))) this.#sightings.push(...drift)
  }

  /** Gives the receivers whose couriers should be woken. */
  async finish(): Promise<Receiver[]> {
    const { site, now } = this.#pass
    const outbox = await this.#record(this.#sightings)
    return listReceivers(site.config).filter((one) => outbox && isNeglected(outbox, one, now()))
  }

  /** Whether nothing waits to be delivered, and the same sightings would still store nothing at that time. */
  async isQuietUntil(time: number): Promise<boolean> {
    const { cluster, config } = this.#pass.site
    const stored = await this.#store.read().catch(() => undefined)
    if (!stored || stored.pending.length > 0) return false
    const audience = { cluster: cluster.name, receivers: listReceivers(config), now: time }
    return canonicalJson(record(stored, this.#sightings, audience).outbox) === canonicalJson(stored)
  }

  async #record(sightings: Sighting[]): Promise<Outbox | undefined> {
    const { site, now, log } = this.#pass
    const audience = { cluster: site.cluster.name, receivers: listReceivers(site.config) }
    try {
      const { outbox, problems } = await this.#store.update((stored) =>
        record(stored, sightings, { ...audience, now: now() }),
      )
      const { damage } = this.#store
      if (damage) log('outbox', `it was unreadable, and starts afresh: ${damage.message}`)
      for (const problem of problems) log('outbox', problem)
      return outbox
    } catch (error) {
      if (!hasCode(error, 'QuotaSpent')) log('outbox', errorMessage(error))
      return undefined
    }
  }
}
