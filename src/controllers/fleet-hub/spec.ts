/** Checks a FleetRollout's spec, and names the revision that its content makes. */
import { Failure, ownKindAnnotations, rejected } from '../../engine/contract/index.ts'
import {
  type FleetSpec,
  MAX_CONTENT_BYTES,
  type ReleaseContent,
  rolloutName,
  specSchema,
} from '../../fleet/schema.ts'
import { describeIssues } from '../../kube/errors.ts'
import { canonicalJson, isNestedTooDeep, MAX_NESTING } from '../../kube/json.ts'
import type { KubeObject } from '../../kube/object.ts'
import { matches } from '../../kube/selector.ts'
import { sha256, toHex } from '../../protocol/crypto.ts'
import { chooseOverrides, isTarget, render } from '../../release/render.ts'

/** A cluster that names this hub. */
export interface FleetCluster {
  name: string
  labels: Record<string, string>
}

export interface ParsedSpec extends FleetSpec {
  content: ReleaseContent
  /** The rollout's name, and a hash of that and the content. */
  revision: string
  /** The clusters that its selector matches. */
  selected: FleetCluster[]
}

export async function parseSpec(
  rollout: KubeObject,
  clusters: readonly FleetCluster[],
): Promise<ParsedSpec | Failure> {
  const { name, annotations } = rollout.metadata
  if (isNestedTooDeep(rollout.spec))
    return rejected(`spec: is nested deeper than ${MAX_NESTING} levels`)
  const misnamed = rolloutName.safeParse(name).error
  if (misnamed) return rejected(describeIssues(misnamed, ['metadata', 'name']))
  const misplaced = ownKindAnnotations.safeParse(annotations).error
  if (misplaced) return rejected(describeIssues(misplaced, ['metadata', 'annotations']))
  const { data: spec, error } = specSchema.safeParse(rollout.spec)
  if (error) return rejected(describeIssues(error, ['spec']))

  const { manifests, overrides } = spec
  const content = { manifests, overrides: overrides?.length ? overrides : undefined }
  const selected = clusters.filter(({ labels }) => matches(spec.clusterSelector ?? {}, labels))
  const failure = checkSize(content) ?? checkNames(spec) ?? checkRendering(content, selected)
  if (failure) return failure
  const hash = toHex(await sha256(canonicalJson([name, content]))).slice(0, 10)
  return { ...spec, content, revision: `${name}-${hash}`, selected }
}

function checkSize(content: ReleaseContent): Failure | undefined {
  const bytes = new TextEncoder().encode(JSON.stringify(content)).length
  if (bytes <= MAX_CONTENT_BYTES) return undefined
  return rejected(
    `spec.manifests: take ${bytes} bytes with the overrides, and the limit is ${MAX_CONTENT_BYTES}`,
  )
}

function checkNames({ manifests, overrides = [], strategy }: FleetSpec): Failure | undefined {
  const names = strategy.stages?.map(({ name }) => name) ?? []
  const twin = names.findIndex((name, index) => names.indexOf(name) < index)
  if (twin >= 0)
    return rejected(`spec.strategy.stages[${twin}].name: "${names[twin]}" is listed twice`)
  const aimless = overrides.findIndex(
    (override) => !manifests.some((manifest) => isTarget(override, manifest)),
  )
  return aimless < 0
    ? undefined
    : rejected(`spec.overrides[${aimless}].target: matches no manifest`)
}

/** A patch that fails for the last stage is refused before the first one starts. */
function checkRendering(content: ReleaseContent, selected: FleetCluster[]): Failure | undefined {
  const plain = render(content, [])
  if (plain instanceof Failure) return plain
  const tried = new Set([''])
  for (const { name, labels } of selected) {
    const chosen = chooseOverrides(content.overrides, labels)
    if (tried.has(chosen.join())) continue
    tried.add(chosen.join())
    const rendered = render(content, chosen)
    if (rendered instanceof Failure) return rejected(`${rendered.message} (for cluster ${name})`)
  }
  return undefined
}
