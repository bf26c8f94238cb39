/** Works out which Cloudflare plan a number of clusters needs, for `headroom init`. */

/** Each sweep is one queue message, which is written, read and deleted. */
const OPERATIONS_A_SWEEP = 3
const FREE_OPERATIONS_A_DAY = 10_000
const PAID = { base: 5, operations: 1e6, perMillion: 0.4 }

/** Counts the queue operations of idle sweeps, since those are the first of the Free plan's limits to be reached. */
export function choosePlan(
  clusters: number,
  intervalSeconds: number,
): { free: boolean; advice: string } {
  const daily = Math.ceil((clusters * OPERATIONS_A_SWEEP * 86_400) / intervalSeconds)
  const usage = `At rest, ${clusters} cluster${clusters === 1 ? '' : 's'} swept every ${intervalSeconds} s use ${daily.toLocaleString('en')} queue operations a day`
  if (daily <= FREE_OPERATIONS_A_DAY) {
    return {
      free: true,
      advice: `${usage}, within the Free plan's 10,000. Rollouts use more, and sweeping 200 pods takes more than its 10 ms of CPU, so take Workers Paid ($5 a month) for production.`,
    }
  }
  const monthly = PAID.base + (Math.max(0, daily * 30 - PAID.operations) / 1e6) * PAID.perMillion
  return {
    free: false,
    advice: `${usage}, over the Free plan's 10,000. They need Workers Paid: $${monthly.toFixed(2)} a month, before requests and CPU time.`,
  }
}
