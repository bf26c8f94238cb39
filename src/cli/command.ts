import { type ParseArgsOptionDescriptor, parseArgs } from 'node:util'
import type * as z from 'zod'
import { describeIssues, errorMessage } from '../kube/errors.ts'

export interface Option extends ParseArgsOptionDescriptor {
  /** What the help calls its value. */
  value?: string
  help: string
}
export type Options = Record<string, Option>

export type Values<O extends Options> = ReturnType<typeof parseArgs<{ options: O }>>['values']

export interface Command {
  summary: string
  help(name: string): string
  /** Resolves to the exit code. */
  execute(args: string[]): Promise<number>
}

/** The command line is wrong. It exits with 2, where any other error exits with 1. */
export class UsageError extends Error {}

export function defineCommand<const O extends Options>(definition: {
  summary: string
  /** Its arguments, with the optional ones in brackets. */
  positionals?: string[]
  options: O
  examples: string[]
  run(values: Values<O>, positionals: string[]): Promise<number | undefined>
}): Command {
  const { summary, positionals: expected = [], options, examples } = definition
  return {
    summary,
    help(name) {
      const rows = Object.entries(options).map(([flag, { short, value, help }]) => [
        `  ${short ? `-${short}, ` : ''}--${flag}${value ? ` ${value}` : ''}`,
        help,
      ])
      const usage = ['Usage: headroom', name, ...expected, '[options]'].join(' ')
      return [
        summary,
        usage,
        `Options:\n${formatTable(rows)}`,
        `Examples:\n  ${examples.join('\n  ')}`,
      ].join('\n\n')
    },
    async execute(args) {
      const { values, positionals } = parse(args, options)
      const missing = expected.slice(positionals.length).find((name) => !name.startsWith('['))
      if (missing) throw new UsageError(`${missing} is missing`)
      if (positionals.length > expected.length)
        throw new UsageError(`unexpected argument "${positionals[expected.length]}"`)
      return (await definition.run(values, positionals)) ?? 0
    },
  }
}

function parse<O extends Options>(
  args: string[],
  options: O,
): { values: Values<O>; positionals: string[] } {
  try {
    return parseArgs({ args, options, allowPositionals: true }) as {
      values: Values<O>
      positionals: string[]
    }
  } catch (error) {
    throw new UsageError(errorMessage(error).split(/\.\s/)[0])
  }
}

/** Checks a flag's value, or an environment variable's, and names it in the error. */
export function check<T>(name: string, schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value)
  if (error) throw new UsageError(`${name}: ${describeIssues(error).replace(/^\[\d+\]: /, '')}`)
  return data
}

/** The items of a comma-separated flag. */
export function splitList(value: string | string[] | undefined): string[] | undefined {
  return value === undefined
    ? undefined
    : [value]
        .flat()
        .flatMap((part) => part.split(','))
        .map((item) => item.trim())
        .filter(Boolean)
}

/** Aligns rows in columns. The last column is not padded. */
export function formatTable(rows: string[][]): string {
  const width = (column: number): number =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0)
  const widths = (rows[0] ?? []).map((_, column) => width(column))
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd((widths[column] ?? 0) + 2))
        .join('')
        .trimEnd(),
    )
    .join('\n')
}

/** Resolves on Ctrl-C or SIGTERM, so that a server can clean up. A second one ends it at once. */
export function untilSignalled(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      // wrangler's own handlers would exit before anything is closed.
      process.removeAllListeners(signal).once(signal, () => resolve())
    }
  })
}
