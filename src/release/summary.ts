/**
 * Checks a release, and sums it up so that the hub need never read its content again.
 *
 * What a cluster gets is settled by its variant, which is the content under its overrides, and by
 * its values for the variables of that variant. The hash of those two is its output.
 */
import * as z from 'zod'
import type { Manifest, ReleaseContent } from '../fleet/schema.ts'
import { rejected, toFailure } from '../kube/errors.ts'
import { fingerprint } from '../kube/json.ts'
import { findExpressionProblem } from '../workloads/expressions.ts'
import { describeLeftOut } from './hooks.ts'
import { identify, normalize } from './manifest.ts'
import { applyOverrides, findAimedAt } from './overrides.ts'
import { readSource, type Source } from './source.ts'
import { findVariables, substitute, type Values } from './variables.ts'

const MOST_VARIABLES = 100
const MOST_NAMED_HOOKS = 20

export const summarySchema = z.object({
  /** By the positions of their overrides, as in `0,2`. */
  variants: z.record(
    z.string(),
    z.object({
      hash: z.string(),
      /** Positions in the list below. */
      variables: z.array(z.int()),
      /** Why no cluster can be given it. */
      problem: z.string().optional(),
    }),
  ),
  /** Those of every variant, and of every override. */
  variables: z.array(z.string()),
  /** Hooks that no cluster runs. */
  leftOut: z.array(z.string()),
})
export type Summary = z.infer<typeof summarySchema>

/** What is known of one manifest under some overrides. */
interface Digested {
  hash: string
  identity: string
  variables: string[]
}

/**
 * `choices` are the sets of overrides to make variants for. Throws if the release is wrong whatever
 * the cluster.
 */
export async function summarize(
  source: Source,
  content: ReleaseContent,
  choices: readonly (readonly number[])[],
): Promise<Summary> {
  checkSettings(content)
  const common: Digested[] = []
  const varying = new Map<string, { chosen: readonly number[]; own: Digested[]; problem?: string }>(
    [[], ...choices].map((chosen) => [chosen.join(), { chosen, own: [] }]),
  )
  const leftOut: string[] = []
  const aimless = new Set(content.overrides?.keys())

  for await (const { manifest } of readSource(source)) {
    const hook = describeLeftOut(manifest)
    if (hook && leftOut.length < MOST_NAMED_HOOKS) leftOut.push(hook)
    const aimed = findAimedAt(manifest, content)
    for (const index of aimed) aimless.delete(index)
    if (aimed.length === 0) common.push(...digest(manifest, content))
    for (const variant of aimed.length > 0 ? varying.values() : []) {
      try {
        variant.own.push(...digest(applyOverrides(manifest, content, variant.chosen), content))
      } catch (error) {
        variant.problem ??= toFailure(error).message
      }
    }
  }
  for (const index of aimless)
    throw rejected(`spec.overrides[${index}].target: matches no manifest`)

  const all = [...common, ...[...varying.values()].flatMap(({ own }) => own)]
  const inOverrides = content.substitute ? findVariables(content.overrides ?? []) : []
  const variables = [...new Set([...all.flatMap((one) => one.variables), ...inOverrides])].sort()
  if (variables.length > MOST_VARIABLES)
    throw rejected(`the release uses more than ${MOST_VARIABLES} variables`)
  const variants = Object.fromEntries(
    Array.from(varying, ([key, { own, problem }]) => {
      const variant = toVariant([...common, ...own], content, variables)
      return [key, { ...variant, problem: problem ?? variant.problem }]
    }),
  )
  const problem = variants['']?.problem
  if (problem) throw rejected(problem)
  return { variants, variables, leftOut }
}

function checkSettings({ overrides = [], healthCheckExprs = [] }: ReleaseContent): void {
  for (const [index, { patch, merge }] of overrides.entries())
    if (!patch === !merge) throw rejected(`spec.overrides[${index}]: needs either patch or merge`)
  for (const [index, check] of healthCheckExprs.entries()) {
    const problem = findExpressionProblem(check)
    if (problem) throw rejected(`spec.healthCheckExprs[${index}]: ${problem}`)
  }
}

function digest(manifest: Manifest, content: ReleaseContent): Digested[] {
  if (describeLeftOut(manifest)) return []
  const variables = content.substitute ? [...new Set(findVariables(manifest))] : []
  const standIns = Object.fromEntries(variables.map((name) => [name, 'x']))
  normalize(variables.length > 0 ? (substitute(manifest, standIns) as Manifest) : manifest)
  const identity = identify(manifest, content.targetNamespace)
  return [{ hash: fingerprint(manifest), identity, variables }]
}

function toVariant(
  objects: Digested[],
  { targetNamespace, substitute, ignoreFields, healthCheckExprs }: ReleaseContent,
  variables: string[],
): Summary['variants'][string] {
  const used = new Set(objects.flatMap((one) => one.variables))
  const seen = new Set<string>()
  const twin = objects.find(({ identity }) => seen.size === seen.add(identity).size)
  const hashes = objects.map(({ hash }) => hash).sort()
  return {
    hash: fingerprint([hashes, targetNamespace, substitute, ignoreFields, healthCheckExprs]),
    variables: variables.flatMap((name, index) => (used.has(name) ? index : [])),
    problem:
      (twin && `${twin.identity} is listed twice`) ||
      (objects.length === 0 ? 'the release holds no object to apply' : undefined),
  }
}

/** A cluster's values for the variables that it needs, and the names of those that it lacks. */
export function pickValues(
  summary: Summary | undefined,
  overrides: readonly number[],
  known: Values,
): { values: Values; unset: string[] } {
  const { variants = {}, variables = [] } = summary ?? {}
  const variant = variants[overrides.join()]
  const needed = variables.filter((_, index) => variant?.variables.includes(index) ?? true)
  const { set = [], unset = [] } = Object.groupBy(needed, (name) =>
    Object.hasOwn(known, name) ? 'set' : 'unset',
  )
  return { values: Object.fromEntries(set.map((name) => [name, known[name] as string])), unset }
}

/** Equal for two renderings only if they give the same objects. An unknown variant equals only itself. */
export function hashOutput(
  revision: { name: string; summary?: Summary },
  overrides: readonly number[],
  values: Values,
): string {
  const variant = revision.summary?.variants[overrides.join()]
  return fingerprint([variant?.hash ?? [revision.name, overrides], values])
}
