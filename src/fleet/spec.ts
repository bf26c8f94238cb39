/** The checks of a FleetRollout's spec that the hub and `headroom wrap` both make. */
import { describeIssues, Failure, rejected } from '../kube/errors.ts'
import { canonicalJson, isNestedTooDeep, MAX_NESTING } from '../kube/json.ts'
import { sha256, toHex } from '../protocol/crypto.ts'
import { parseReference } from '../registry/reference.ts'
import { measure } from '../release/limits.ts'
import { chooseOverrides } from '../release/overrides.ts'
import type { Summary } from '../release/summary.ts'
import type { VariableSource } from '../release/variables.ts'
import { type FleetSpec, MAX_CONTENT_BYTES, type ReleaseContent, specSchema } from './schema.ts'

export function parseFleetSpec(stored: unknown): FleetSpec | Failure {
  if (isNestedTooDeep(stored)) return rejected(`spec: is nested deeper than ${MAX_NESTING} levels`)
  const { data: spec, error } = specSchema.safeParse(stored)
  if (error) return rejected(describeIssues(error, ['spec']))
  const unfit = checkSource(spec)
  if (unfit) return unfit
  const names = spec.strategy.stages?.map(({ name }) => name) ?? []
  const twin = names.findIndex((name, index) => names.indexOf(name) < index)
  return twin < 0
    ? spec
    : rejected(`spec.strategy.stages[${twin}].name: "${names[twin]}" is listed twice`)
}

function checkSource({ source, manifests = [] }: FleetSpec): Failure | undefined {
  if (source && !source.digest === !source.oci)
    return rejected('spec.source: needs either digest or oci; if it has both, remove one')
  if (!source?.oci) return undefined
  if (manifests.length > 0)
    return rejected('spec.source.oci: cannot stand beside spec.manifests; remove one')
  const reference = parseReference(source.oci.url)
  return reference instanceof Failure
    ? rejected(`spec.source.oci.url: ${reference.message}`)
    : undefined
}

export function checkContent(content: ReleaseContent): Failure | undefined {
  if (content.manifests && content.source) {
    return rejected(
      'spec.source: cannot stand beside spec.manifests; remove one, or use headroom release, which does',
    )
  }
  if (!content.manifests && !content.source)
    return rejected('spec.manifests: must list at least one object, unless spec.source is given')
  const bytes = measure(content)
  if (bytes <= MAX_CONTENT_BYTES) return undefined
  return rejected(
    `spec.manifests: take ${bytes} bytes with the overrides, and the limit is ${MAX_CONTENT_BYTES}; headroom wrap puts a larger release in chunks`,
  )
}

/** A patch that fails for the last stage is refused before the first one starts. */
export function checkVariants(
  { variants }: Summary,
  { overrides }: ReleaseContent,
  clusters: readonly VariableSource[],
): Failure | undefined {
  for (const { name, labels } of clusters) {
    const problem = variants[chooseOverrides(overrides, labels).join()]?.problem
    if (problem) return rejected(`${problem} (for cluster ${name})`)
  }
  return undefined
}

export async function nameRevision(rollout: string, content: ReleaseContent): Promise<string> {
  return `${rollout}-${toHex(await sha256(canonicalJson([rollout, content]))).slice(0, 10)}`
}
