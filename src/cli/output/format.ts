/** The `--output` flag of the commands that print rollouts. */
import * as z from 'zod'
import type { FlagTable } from '../command.ts'
import { check } from '../usage.ts'

export const OUTPUT_OPTION = {
  output: {
    type: 'string',
    short: 'o',
    value: 'json',
    help: 'Print JSON: an array with an item for each rollout',
  },
} as const satisfies FlagTable

export function wantsJson(flags: { output?: string }): boolean {
  return check('--output', z.enum(['json', 'text']).optional(), flags.output) === 'json'
}
