/** Works out which Cloudflare plan a number of clusters needs. docs/performance.md has the method. */
import { countDayAtRest, FREE_SUBREQUESTS } from '../../worker/schedule/free-plan.ts'
import { CONFIG_FILE } from '../config-file.ts'

/** The requests that one invocation may make, unless `[limits]` in `wrangler.toml` says more. */
export const SUBREQUESTS = { free: FREE_SUBREQUESTS, paid: 10_000 }

/** How long each is assumed to keep an object busy: one round trip, a sweep's many, and three. */
const SECONDS = { ticks: 0.1, sweeps: 1, beats: 0.3 }
const GIGABYTES = 0.128
/** Two thirds of the Free plan's 100,000, which leaves the rest for rollouts. Its other quotas last longer. */
const FREE_REQUESTS_A_DAY = 66_667
const PAID_BASE = 5

export const USE_PAID_LIMITS = `set subrequests in ${CONFIG_FILE} to ${SUBREQUESTS.paid}`
/** What a configuration with the Free plan's limits is told once its clusters have outgrown that plan. */
export const OUTGROWN =
  "With the Free plan's limits they get few passes between their ticks, or none, so rollouts crawl."

/** What Workers Paid costs for 30 days at rest, in dollars. */
export function estimateBill(clusters: number, intervalSeconds: number): number {
  const { ticks, sweeps, beats, requests } = countDayAtRest(intervalSeconds)
  const seconds = ticks * SECONDS.ticks + sweeps * SECONDS.sweeps + beats * SECONDS.beats
  const meters = [
    { daily: requests, included: 1e6, perMillion: 0.15 },
    { daily: seconds * GIGABYTES, included: 400_000, perMillion: 12.5 },
    // Each alarm is a row written.
    { daily: sweeps, included: 50e6, perMillion: 1 },
  ]
  return meters.reduce(
    (sum, { daily, included, perMillion }) =>
      sum + (Math.max(0, clusters * 30 * daily - included) / 1e6) * perMillion,
    PAID_BASE,
  )
}

export function choosePlan(
  clusters: number,
  intervalSeconds: number,
): { free: boolean; advice: string } {
  const fitting = Math.floor(FREE_REQUESTS_A_DAY / countDayAtRest(intervalSeconds).requests)
  const room = `The Free plan has room for ${fitting} cluster${fitting === 1 ? '' : 's'} swept every ${intervalSeconds} s`
  if (clusters <= fitting) {
    const advice = `${room}. It may allow a sweep only 10 ms of CPU, and one of 200 pods takes more, so take Workers Paid ($${PAID_BASE} a month) for production.`
    return { free: true, advice }
  }
  const monthly = estimateBill(clusters, intervalSeconds)
  const advice = `${room}, so ${clusters} need Workers Paid: about $${Math.round(monthly)} a month at rest.`
  return { free: false, advice }
}
