/** The times at which a stage may be changed: each window opens on a cron schedule, and lasts a while. */
import { Cron } from 'croner'
import * as z from 'zod'
import { readDuration } from '../kube/duration.ts'
import { errorMessage } from '../kube/errors.ts'

const LONGEST = 366 * 86_400_000

export const windowSchema = z.object({
  schedule: z
    .string()
    .superRefine((schedule, context) => {
      const problem = checkSchedule(schedule)
      if (problem) context.addIssue(`${JSON.stringify(schedule)} ${problem}`)
    })
    .describe('When it opens, as a cron expression of five fields.'),
  duration: z
    .string()
    .refine(isLength, {
      error: ({ input }) =>
        `${JSON.stringify(input)} is not a duration of up to a year, such as 90m, 6h or 2d`,
    })
    .describe('How long it stays open, such as 6h.'),
  timeZone: z
    .string()
    .refine(isTimeZone, {
      error: ({ input }) => `${JSON.stringify(input)} is not a time zone, such as Europe/Berlin`,
    })
    .optional()
    .describe('The zone of the schedule, by its IANA name. Default: UTC.'),
})
export type Window = z.infer<typeof windowSchema>

/**
 * When the first of these windows next opens, or undefined if one is open now or none is given.
 *
 * A window is open if it opened less than its duration ago. So the schedule follows the wall clock
 * and the duration does not: 09:00 in Berlin is 08:00 UTC in winter and 07:00 in summer, and `6h`
 * is six hours also on the night that the clocks change.
 */
export function findNextOpening(windows: readonly Window[], now: number): number | undefined {
  const openings = windows.map(({ schedule, duration, timeZone }) =>
    findRunAfter(schedule, now - (readDuration(duration) ?? 0), timeZone),
  )
  const first = Math.min(...openings)
  return openings.length > 0 && first > now ? first : undefined
}

function findRunAfter(schedule: string, time: number, timeZone = 'UTC'): number {
  const cron = new Cron(schedule, { timezone: timeZone, mode: '5-part' })
  return cron.nextRun(new Date(time))?.getTime() ?? Infinity
}

function checkSchedule(schedule: string): string | undefined {
  // Croner would take a text with a colon for one date.
  if (schedule.length > 200 || !/^\s*(@\w+|[^\s:]+(\s+[^\s:]+){4})\s*$/.test(schedule))
    return 'is not a cron expression of five fields, such as "0 9 * * 1-4"'
  try {
    return findRunAfter(schedule, 0) === Infinity ? 'names a day that never comes' : undefined
  } catch (error) {
    return `is not a cron expression: ${errorMessage(error).replace('CronPattern: ', '')}`
  }
}

function isLength(text: string): boolean {
  const duration = readDuration(text) ?? 0
  return duration >= 1000 && duration <= LONGEST
}

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }))
  } catch {
    return false
  }
}
