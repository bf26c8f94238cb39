/** Health checks written in CEL, with the fields and the order of Flux's `healthCheckExprs`. */
import * as z from 'zod'
import { isRecord } from '../kube/json.ts'
import { type KubeObject, parseApiVersion, type Resource } from '../kube/object.ts'
import { compile, type Program } from './cel.ts'
import { CostError } from './cel-cost.ts'
import { customSchema, describeCondition, findUnready } from './status.ts'
import { failed, progressing, type Trouble, unobserved } from './trouble.ts'

const MAX_EXPRESSION_LENGTH = 2048
const MAX_CACHED_PROGRAMS = 256
const MAX_QUOTED_LENGTH = 300

const expression = z.string().max(MAX_EXPRESSION_LENGTH)

export const healthCheckSchema = z.object({
  apiVersion: z
    .string()
    .min(1)
    .max(317)
    .describe('The API version of the objects to check. Only its group is compared.'),
  kind: z
    .string()
    .min(1)
    .max(63)
    .optional()
    .describe('The kind of the objects to check. Without it, every kind of the group.'),
  current: expression.min(1).describe('A CEL expression that is true when the object is healthy.'),
  inProgress: expression
    .optional()
    .describe('A CEL expression that is true while the object is changing. It is asked first.'),
  failed: expression
    .optional()
    .describe('A CEL expression that is true when the object has failed. It is asked second.'),
})
export type HealthCheck = z.infer<typeof healthCheckSchema>

/** In the order in which they are asked. */
const FIELDS = ['inProgress', 'failed', 'current'] as const

/** The first check for this group and kind, or else for the whole group. Versions do not count. */
export function findCheck(
  { group, kind }: Resource,
  checks: readonly HealthCheck[],
): HealthCheck | undefined {
  const ofGroup = checks.filter(({ apiVersion }) => parseApiVersion(apiVersion).group === group)
  return ofGroup.find((check) => check.kind === kind) ?? ofGroup.find((check) => !check.kind)
}

/** What is wrong with the check whatever the object, starting with the name of the field. */
export function findExpressionProblem(check: HealthCheck): string | undefined {
  for (const field of FIELDS) {
    const source = check[field]
    if (!source && field !== 'current') continue
    const program = load(source ?? '')
    if (program instanceof Error) return `${field}: ${describeError(program)}`
    try {
      program({})
    } catch (error) {
      // Any other error is expected, since the empty object has none of the fields.
      if (error instanceof CostError) return `${field}: ${describeError(error)}`
    }
  }
  return undefined
}

/**
 * Undefined only if `current` is true and no expression before it is true or in error. An error can
 * quote a value of the object, so with `isSecret` its text is left out.
 */
export function runCheck(
  check: HealthCheck,
  object: KubeObject,
  { isSecret = false }: { isSecret?: boolean } = {},
): Trouble | undefined {
  const observed = isRecord(object.status) ? object.status.observedGeneration : undefined
  if (typeof observed === 'number' && observed !== (object.metadata.generation ?? observed))
    return unobserved()

  for (const field of FIELDS) {
    const source = check[field]
    try {
      if (!source || !isTrue(source, object)) continue
    } catch (error) {
      const cause = isSecret ? 'an error that is not shown for a Secret' : describeError(error)
      return progressing(`cannot be judged: its health check's ${field}: ${cause}`)
    }
    if (field === 'current') return undefined
    const cause = `its health check's ${field} is true${quoteReadiness(object)}`
    return field === 'failed' ? failed(cause) : progressing(`is not ready: ${cause}`)
  }
  return progressing(`is not ready: its health check's current is false${quoteReadiness(object)}`)
}

function isTrue(source: string, object: KubeObject): boolean {
  const program = load(source)
  if (program instanceof Error) throw program
  const result = program(object)
  if (typeof result !== 'boolean') throw new Error('the result is not a bool')
  return result
}

const programs = new Map<string, Program | Error>()

/** Compiles a source once. The cache drops its oldest entry when it is full. */
function load(source: string): Program | Error {
  const program = programs.get(source) ?? tryCompile(source)
  programs.set(source, program)
  const [oldest = ''] = programs.keys()
  if (programs.size > MAX_CACHED_PROGRAMS) programs.delete(oldest)
  return program
}

function tryCompile(source: string): Program | Error {
  if (source.length > MAX_EXPRESSION_LENGTH)
    return new Error(`is longer than the limit of ${MAX_EXPRESSION_LENGTH} characters`)
  try {
    return compile(source)
  } catch (error) {
    return error as Error
  }
}

/** An expression gives no reason, so the object's own is added if it has one. */
function quoteReadiness(object: KubeObject): string {
  const denial = findUnready(customSchema.safeParse(object).data?.status.conditions ?? [])
  return denial?.reason ? ` (${describeCondition(denial).slice(0, MAX_QUOTED_LENGTH)})` : ''
}

/** The parser follows its first line with a drawing of the source. */
function describeError(error: unknown): string {
  const [line = ''] = (error as Error).message.split('\n', 1)
  return line.slice(0, MAX_QUOTED_LENGTH)
}
