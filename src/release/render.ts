/**
 * Turns a release's content into the objects that one cluster gets. Hub and member both call it.
 */
import { type Manifest, manifestSchema, type ReleaseContent } from '../fleet/schema.ts'
import { describeIssues, errorMessage, type Failure, rejected, toFailure } from '../kube/errors.ts'
import { type Labels, matches, type Selector } from '../kube/selector.ts'
import { applyOperation } from './json-patch.ts'

type Override = NonNullable<ReleaseContent['overrides']>[number]

/** The positions of the overrides that apply to a cluster. */
export function chooseOverrides(
  overrides: readonly { clusterSelector?: Selector }[] | undefined,
  labels: Labels,
): number[] {
  return (overrides ?? []).flatMap(({ clusterSelector = {} }, index) =>
    matches(clusterSelector, labels) ? [index] : [],
  )
}

export function isTarget({ target }: Override, { kind, metadata }: Manifest): boolean {
  const { name, namespace = 'default' } = metadata
  return (
    target.kind === kind && target.name === name && (target.namespace ?? namespace) === namespace
  )
}

/** The manifests with some of the overrides applied, in order, or what is wrong with them. */
export function render(
  { manifests, overrides = [] }: ReleaseContent,
  chosen: readonly number[],
): Manifest[] | Failure {
  try {
    const rendered = manifests.map((original) =>
      chosen.reduce((manifest, index) => {
        const override = overrides[index]
        if (!override || !isTarget(override, original)) return manifest
        return patched(manifest, override, `spec.overrides[${index}].patch`)
      }, original),
    )
    const identities = rendered.map(identify)
    const twin = identities.findIndex((identity, index) => identities.indexOf(identity) < index)
    if (twin < 0) return rendered
    return rejected(`spec.manifests[${twin}]: ${identities[twin]} is listed twice`)
  } catch (error) {
    return toFailure(error)
  }
}

function patched(manifest: Manifest, { patch }: Override, field: string): Manifest {
  const result = patch.reduce<unknown>((document, operation, index) => {
    try {
      return applyOperation(document, operation)
    } catch (error) {
      const what = `${operation.op} ${operation.path.slice(0, 200)}`
      throw rejected(`${field}[${index}]: cannot ${what}: ${errorMessage(error)}`)
    }
  }, manifest)
  const { data, error } = manifestSchema.safeParse(result)
  if (error) throw rejected(`${field}: leaves no valid object: ${describeIssues(error)}`)
  return data
}

function identify({ apiVersion, kind, metadata }: Manifest): string {
  const group = apiVersion.slice(0, apiVersion.indexOf('/') + 1)
  return `${group}${kind} ${metadata.namespace ?? 'default'}/${metadata.name}`
}
