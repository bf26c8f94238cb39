/** Turns a release's manifests into the objects that one cluster gets. It is pure. */
import type { Manifest, ReleaseContent } from '../fleet/schema.ts'
import { rejected } from '../kube/errors.ts'
import { describeLeftOut } from './hooks.ts'
import { MAX_OBJECT_BYTES } from './limits.ts'
import { normalize, parseManifest } from './manifest.ts'
import { applyOverrides } from './overrides.ts'
import { findVariables, substitute, type Values } from './variables.ts'

/** What makes one cluster's objects differ from another's. */
export interface Rendering {
  /** The positions of the overrides that apply to it. */
  overrides: readonly number[]
  values: Values
}

/**
 * Overrides come first, so they may hold variables. Undefined for a hook that is left out. An object
 * that names no namespace still names none, since only its cluster knows whether its kind has one.
 * Throws if an override does not fit, a variable is not set, or the result is no valid object.
 */
export function render(
  original: Manifest,
  content: ReleaseContent,
  { overrides, values }: Rendering,
): Manifest | undefined {
  const patched = applyOverrides(original, content, overrides)
  if (describeLeftOut(patched)) return undefined
  if (!content.substitute) return normalize(patched)
  const at = `${patched.kind} ${patched.metadata.name}`
  const added = findVariables(patched).reduce((sum, name) => sum + (values[name]?.length ?? 0), 0)
  if (added > MAX_OBJECT_BYTES) throw rejected(`${at}: its variables make it larger than 3 MiB`)
  return normalize(parseManifest(substitute(patched, values), at))
}
