import { annotationSettings } from '../../engine/contract/settings.ts'
import {
  type Content,
  MAX_CONTENT_BYTES,
  rolloutName,
  type Spec,
  specSchema,
} from '../../fleet/schema.ts'
import { describeIssues } from '../../kube/errors.ts'
import { canonicalJson, isNestedTooDeep, MAX_NESTING } from '../../kube/json.ts'
import type { KubeObject } from '../../kube/object.ts'
import { matches } from '../../kube/selector.ts'
import { sha256, toHex } from '../../protocol/crypto.ts'
import { isTarget, overridesFor, render } from '../../release/render.ts'

/** A cluster that names this hub. */
export interface FleetCluster {
  name: string
  labels: Record<string, string>
}

export interface Valid {
  spec: Spec
  content: Content
  /** The rollout's name, and a hash of that and the content. */
  revision: string
  selected: FleetCluster[]
}

export interface Invalid {
  problem: string
}

export async function validate(
  rollout: KubeObject,
  clusters: readonly FleetCluster[],
): Promise<Valid | Invalid> {
  const { name, annotations } = rollout.metadata
  if (isNestedTooDeep(rollout.spec))
    return { problem: `spec: is nested deeper than ${MAX_NESTING} levels` }
  const misnamed = rolloutName.safeParse(name).error
  if (misnamed) return { problem: describeIssues(misnamed, ['metadata', 'name']) }
  const misplaced = annotationSettings().safeParse(annotations).error
  if (misplaced) return { problem: describeIssues(misplaced, ['metadata', 'annotations']) }
  const { data: spec, error } = specSchema.safeParse(rollout.spec)
  if (error) return { problem: describeIssues(error, ['spec']) }

  const { manifests, overrides } = spec
  const content = { manifests, overrides: overrides?.length ? overrides : undefined }
  const selected = clusters.filter(({ labels }) => matches(spec.clusterSelector ?? {}, labels))
  const problem = oversize(content) ?? contradiction(spec) ?? unrenderable(content, selected)
  if (problem) return { problem }
  const hash = toHex(await sha256(canonicalJson([name, content]))).slice(0, 10)
  return { spec, content, revision: `${name}-${hash}`, selected }
}

function oversize(content: Content): string | undefined {
  const bytes = new TextEncoder().encode(JSON.stringify(content)).length
  if (bytes <= MAX_CONTENT_BYTES) return undefined
  return `spec.manifests: take ${bytes} bytes with the overrides, and the limit is ${MAX_CONTENT_BYTES}`
}

function contradiction({ manifests, overrides = [], strategy }: Spec): string | undefined {
  const names = strategy.stages?.map(({ name }) => name) ?? []
  const twin = names.findIndex((name, index) => names.indexOf(name) < index)
  if (twin >= 0) return `spec.strategy.stages[${twin}].name: "${names[twin]}" is listed twice`
  const stray = overrides.findIndex(
    (override) => !manifests.some((manifest) => isTarget(override, manifest)),
  )
  return stray < 0 ? undefined : `spec.overrides[${stray}].target: matches no manifest`
}

/** A patch that fails for the last stage is refused before the first one starts. */
function unrenderable(content: Content, selected: FleetCluster[]): string | undefined {
  const plain = render(content, [])
  if ('problem' in plain) return plain.problem
  const tried = new Set([''])
  for (const { name, labels } of selected) {
    const chosen = overridesFor(content.overrides, labels)
    if (tried.has(chosen.join())) continue
    tried.add(chosen.join())
    const rendered = render(content, chosen)
    if ('problem' in rendered) return `${rendered.problem} (for cluster ${name})`
  }
  return undefined
}
