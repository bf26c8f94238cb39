/** What `--wait` and `--timeout` mean, for `status` and `release` alike. */
import { UsageError } from './usage.ts'

export const EXIT = { complete: 0, stuck: 1, timedOut: 3 }
const UNITS: Record<string, number> = { '': 1000, s: 1000, m: 60_000, h: 3_600_000 }

/** In milliseconds. A number with no unit is seconds, and no text at all means no limit. */
export function parseDuration(text: string | undefined): number {
  if (text === undefined) return Infinity
  if (!/^(\d+(\.\d+)?[smh])*(\d+(\.\d+)?[smh]?)$/.test(text))
    throw new UsageError('--timeout: must be such as 90s, 10m or 1h30m')
  return Array.from(text.matchAll(/([\d.]+)([smh]?)/g)).reduce(
    (sum, [, amount, unit = '']) => sum + Number(amount) * (UNITS[unit] ?? 0),
    0,
  )
}
