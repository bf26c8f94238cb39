/**
 * Keeps reading the clusters for as long as the page is visible, and checks that the Worker itself
 * answers. It only records what happened. `model/` decides what that means.
 */
import type { ClusterState, ClusterSummary } from '../../../../protocol/api.ts'
import {
  type ClusterRecord,
  computeInterval,
  READS_A_SECOND,
  type Records,
  recordAnswer,
  WORKER_QUIET,
} from '../model/records.ts'
import { request, type WorkerFault } from './request.ts'

/**
 * A browser opens six connections to a host, and clusters that hang must not take them all. One is
 * kept for the check of the Worker, and one for the urgent reads. Clusters that were unreachable
 * last time share two.
 */
const MOST_READS = { urgent: 5, ordinary: 4, unreachable: 2 }
const CHECK = { timeout: 4000, afterFault: 2000, atLeastEvery: 60_000 }

export class Poller {
  readonly records: Records = { clusters: new Map(), heardAt: 0, skew: 0 }
  readonly #onChange: () => void
  #chosen: string[] = []
  #onShow: string | undefined
  #configured: ClusterSummary[] = []
  #checkedAt = 0
  #isChecking = false

  constructor(onChange: () => void) {
    this.#onChange = onChange
    setInterval(() => this.#step(), 1000 / READS_A_SECOND)
  }

  /** Reads only the `chosen` clusters and their hubs, if any are, and `onShow` ahead of the others. */
  follow(chosen: string[], onShow?: string): void {
    this.#chosen = chosen.length > 0 && onShow ? [...chosen, onShow] : chosen
    this.#onShow = onShow
    this.#listClusters()
    this.#step()
  }

  /** Reads a cluster at once. It throws if the Worker fails. */
  async read(record: ClusterRecord): Promise<ClusterState> {
    const askedAt = Date.now()
    record.askedAt ??= askedAt
    try {
      const state = await request<ClusterState>(`/api/v1/clusters/${record.config.name}`)
      this.records.heardAt = Date.now()
      // A request that waited for a connection would make the Worker's clock seem ahead.
      if (Date.now() - askedAt < 2000 || !record.state)
        this.records.skew = Date.parse(state.readAt) - askedAt
      Object.assign(record, recordAnswer(record, state, askedAt, Date.now()))
      return state
    } catch (error) {
      record.fault = (error as WorkerFault).message
      if (!this.records.fault) void this.#checkWorker()
      throw error
    } finally {
      record.askedAt = undefined
      record.endedAt = Date.now()
      this.#onChange()
    }
  }

  /** Starts at most one read: that of the cluster which has waited longest, the urgent ones first. */
  #step(): void {
    if (document.hidden) return
    const { clusters, fault, heardAt } = this.records
    const now = Date.now()
    const isCheckDue = fault
      ? now > this.#checkedAt + CHECK.afterFault
      : now > heardAt + WORKER_QUIET || now > this.#checkedAt + CHECK.atLeastEvery
    if (isCheckDue) void this.#checkWorker()
    if (fault) return

    const all = [...clusters.values()]
    const busy = all.filter(({ askedAt }) => askedAt !== undefined)
    const isUnreachable = ({ state }: ClusterRecord): boolean => state?.reachable === false
    const hasRoom = (record: ClusterRecord): boolean =>
      busy.length < MOST_READS[record.isUrgent ? 'urgent' : 'ordinary'] &&
      (record.isUrgent ||
        !isUnreachable(record) ||
        busy.filter(isUnreachable).length < MOST_READS.unreachable)
    const [next] = all
      .filter((record) => record.askedAt === undefined && hasRoom(record))
      .filter((record) => now >= record.endedAt + computeInterval(record))
      .sort((a, b) => Number(b.isUrgent) - Number(a.isUrgent) || a.endedAt - b.endedAt)
    // A failure is in the record.
    if (next) this.read(next).catch(() => {})
  }

  /** The list of clusters needs the password and no cluster, so it tests the Worker alone. */
  async #checkWorker(): Promise<void> {
    if (this.#isChecking) return
    this.#isChecking = true
    try {
      this.#configured = await request('/api/v1/clusters', { timeout: CHECK.timeout })
      if (this.records.fault)
        for (const record of this.records.clusters.values()) record.endedAt = 0
      Object.assign(this.records, { heardAt: Date.now(), fault: undefined })
      this.#listClusters()
    } catch (error) {
      this.records.fault = error as WorkerFault
    }
    this.#isChecking = false
    this.#checkedAt = Date.now()
    this.#onChange()
  }

  #listClusters(): void {
    const named = new Set(this.#chosen)
    const isChosen = ({ name }: ClusterSummary): boolean => named.size === 0 || named.has(name)
    const hubs = new Set(this.#configured.filter(isChosen).map(({ hub }) => hub))
    const listed = this.#configured.filter((config) => isChosen(config) || hubs.has(config.name))
    const before = this.records.clusters
    this.records.configured = this.records.heardAt > 0 ? this.#configured.length : undefined
    this.records.clusters = new Map(
      listed.map((config) => {
        const record = before.get(config.name) ?? { sightings: [], endedAt: 0, took: 0 }
        const isUrgent = hubs.has(config.name) || config.name === this.#onShow
        return [config.name, Object.assign(record, { config, isUrgent })]
      }),
    )
  }
}
