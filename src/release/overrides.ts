/** Chooses a cluster's overrides, and applies them to a manifest. */
import type { Manifest, Override, ReleaseContent } from '../fleet/schema.ts'
import { errorMessage, rejected } from '../kube/errors.ts'
import { type Labels, matches, type Selector } from '../kube/selector.ts'
import { applyOperation } from './json-patch.ts'
import { parseManifest } from './manifest.ts'
import { mergeObject } from './merge.ts'

/** The positions of the overrides that apply to a cluster. */
export function chooseOverrides(
  overrides: readonly { clusterSelector?: Selector }[] | undefined,
  labels: Labels,
): number[] {
  return (overrides ?? []).flatMap(({ clusterSelector = {} }, index) =>
    matches(clusterSelector, labels) ? [index] : [],
  )
}

/** The positions of the overrides that are aimed at a manifest, as it is written. */
export function findAimedAt(
  { kind, metadata }: Manifest,
  { overrides = [], targetNamespace = 'default' }: ReleaseContent,
): number[] {
  const namespace = metadata.namespace || targetNamespace
  return overrides.flatMap(({ target }, index) =>
    target.kind === kind &&
    target.name === metadata.name &&
    (target.namespace ?? namespace) === namespace
      ? [index]
      : [],
  )
}

/** Applies those of the chosen overrides that are aimed at it, in order. Throws if one does not fit. */
export function applyOverrides(
  original: Manifest,
  content: ReleaseContent,
  chosen: readonly number[],
): Manifest {
  return findAimedAt(original, content)
    .filter((index) => chosen.includes(index))
    .reduce(
      (manifest, index) =>
        applyOverride(manifest, content.overrides?.[index] as Override, `spec.overrides[${index}]`),
      original,
    )
}

function applyOverride(manifest: Manifest, { patch = [], merge }: Override, at: string): Manifest {
  if (merge)
    return parseManifest(
      mergeObject(manifest, merge, `${at}.merge`),
      `${at}.merge: leaves no valid object`,
    )
  const result = patch.reduce<unknown>((document, operation, index) => {
    try {
      return applyOperation(document, operation)
    } catch (error) {
      const what = `${operation.op} ${operation.path.slice(0, 200)}`
      throw rejected(`${at}.patch[${index}]: cannot ${what}: ${errorMessage(error)}`)
    }
  }, manifest)
  return parseManifest(result, `${at}.patch: leaves no valid object`)
}
