/** What `--wait` and `--timeout` mean, for `status` and `release` alike. */
import { readDuration } from '../kube/duration.ts'
import { UsageError } from './usage.ts'

export const EXIT = { complete: 0, stuck: 1, timedOut: 3 }

/** In milliseconds. A number with no unit is seconds, and no text at all means no limit. */
export function parseDuration(text: string | undefined): number {
  if (text === undefined) return Infinity
  const duration = readDuration(text.replace(/\d$/, '$&s'))
  if (duration === undefined) throw new UsageError('--timeout: must be such as 90s, 10m or 1h30m')
  return duration
}
