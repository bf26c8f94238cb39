/**
 * On Cloudflare's Free plan, an account's objects stop for the day after 100,000 requests. What a cluster
 * costs at rest is set aside first, and all other passes share what is left. Rows written have the same
 * limit, and a pass writes no more rows than it makes requests.
 */
import { HEARTBEAT_EVERY } from '../../engine/index.ts'
import type { Runtime } from '../../kube/transport.ts'
import type { Config } from '../../protocol/config.ts'
import type { Message } from '../../protocol/message.ts'
import { SWEEP_EVERY } from '../../protocol/rest.ts'
import type { Deployment } from '../deployment.ts'
import { LINK_SCHEME } from '../env.ts'
import type { ObjectStorage } from '../platform.ts'

/** A configuration with no more subrequests than this is taken to be on the Free plan. */
export const FREE_SUBREQUESTS = 50
/** The requests that each is billed. Twenty replies over a link count as one. */
const BILLED = {
  /** A wake-up, and one reply. */
  ticks: 1.05,
  /** Beside its tick: an alarm, a member's two reads of its hub, and twenty replies. */
  sweeps: 4,
  /** Three replies, for a heartbeat that a resting tick renews. */
  beats: 0.15,
}
/** A tenth is left for the API, for connections, and for ticks that find work. */
const REQUESTS_A_DAY = 90_000
const FRAMES_A_REQUEST = 20
const DAY = 86_400_000
const USAGE_KEY = 'usage'

/** What a cluster has been billed beyond its cost at rest, on one day in UTC. */
interface Usage {
  day: number
  requests: number
  /** When it last had the sweep that it would get even at rest. */
  sweptAt?: number
  /** The limits that the log has been told are reached. */
  logged?: string[]
}

/** What one pass has done that reaches an object. */
export interface Traffic {
  /** Replies over any link. */
  frames: number
  /** Requests to other clusters' objects. */
  calls: number
}

/** The sweeps of a day that a cluster at rest gets. */
function countSweepsAtRest(intervalSeconds: number): number {
  const ticksApart = Math.max(1, Math.floor(SWEEP_EVERY / 1000 / intervalSeconds))
  return DAY / 1000 / intervalSeconds / ticksApart
}

/** What a day at rest is billed, for one cluster. docs/performance.md has the method. */
export function countDayAtRest(
  intervalSeconds: number,
): Record<keyof typeof BILLED | 'requests', number> {
  const ticks = DAY / 1000 / intervalSeconds
  const sweeps = countSweepsAtRest(intervalSeconds)
  // At worst, no renewal of the heartbeat falls on a tick that sweeps.
  const beats = Math.min(ticks - sweeps, DAY / HEARTBEAT_EVERY)
  const requests = ticks * BILLED.ticks + sweeps * BILLED.sweeps + beats * BILLED.beats
  return { ticks, sweeps, beats, requests }
}

/** Up to what count of a day's requests each kind of pass is let in. Undefined if there is no limit. */
function computeLimits(config: Config): Record<'sweeps' | 'others', number> | undefined {
  const { subrequests, clusters, intervalSeconds } = config
  if (subrequests > FREE_SUBREQUESTS) return undefined
  // Cron fires at most once a minute.
  const { ticks, sweeps, requests } = countDayAtRest(Math.max(60, intervalSeconds))
  const spare = Math.max(0, REQUESTS_A_DAY / clusters.length - requests)
  // Enough is kept back for every tick to sweep, but never more than half.
  const kept = Math.min((ticks - sweeps) * BILLED.sweeps, spare / 2)
  return { sweeps: spare, others: spare - kept }
}

/** One cluster's count. It is stored, since an object hibernates whenever it rests. */
export class Allowance {
  readonly #cluster: string
  readonly #deployment: Deployment
  readonly #storage: ObjectStorage
  readonly #limits: ReturnType<typeof computeLimits>

  constructor(cluster: string, deployment: Deployment, storage: ObjectStorage) {
    this.#cluster = cluster
    this.#deployment = deployment
    this.#storage = storage
    this.#limits = computeLimits(deployment.config)
  }

  /** Whether a message may have its pass. The day's first no of each kind is logged. */
  async admits({ cause, cursor }: Message): Promise<boolean> {
    if (!this.#limits || cursor) return true
    const usage = await this.#readToday()
    const kind = cause === 'tick' ? 'sweeps' : 'others'
    if (usage.requests < this.#limits[kind]) return true
    if (kind === 'sweeps' && this.#isSweepDue(usage)) return true
    if (usage.logged?.includes(kind)) return false
    await this.#storage.put(USAGE_KEY, { ...usage, logged: [...(usage.logged ?? []), kind] })
    const left = kind === 'sweeps' ? 'is swept only every ten minutes' : 'gets only its ticks'
    this.#deployment.log({
      event: 'allowance-spent',
      cluster: this.#cluster,
      problem: `its share of the Free plan is used up, so it ${left} until 00:00 UTC; on Workers Paid, set subrequests to 10000`,
    })
    return false
  }

  /** Counts a pass. Beside its traffic, each has a wake-up and an alarm. */
  async charge({ cause, cursor }: Message, { frames, calls }: Traffic): Promise<void> {
    if (!this.#limits) return
    const usage = await this.#readToday()
    if (cause !== 'tick') usage.requests += 2 + calls + frames / FRAMES_A_REQUEST
    else if (cursor || !this.#isSweepDue(usage)) usage.requests += BILLED.sweeps
    else usage.sweptAt = this.#deployment.runtime.now()
    await this.#storage.put(USAGE_KEY, usage)
  }

  /** Whether this tick is the nearest to ten minutes after the last sweep that was not counted. */
  #isSweepDue({ sweptAt = -Infinity }: Usage): boolean {
    const { config, runtime } = this.#deployment
    return runtime.now() + config.intervalSeconds * 500 >= sweptAt + SWEEP_EVERY
  }

  async #readToday(): Promise<Usage> {
    const stored = await this.#storage.get<Usage>(USAGE_KEY)
    const day = Math.floor(this.#deployment.runtime.now() / DAY)
    return stored?.day === day ? stored : { day, requests: 0 }
  }
}

/** Adds the requests that a pass of `cluster` makes to `traffic`. */
export function countTraffic(runtime: Runtime, cluster: string, traffic: Traffic): Runtime {
  const fetch: Runtime['fetch'] = (url, init) => {
    if (url.startsWith(LINK_SCHEME)) {
      traffic.frames++
      if (!url.startsWith(`${LINK_SCHEME}${cluster}/`)) traffic.calls++
    }
    return runtime.fetch(url, init)
  }
  return { ...runtime, fetch }
}
