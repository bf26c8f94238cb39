/** `spec.ignoreFields` names fields that are set when an object is created, so an update changes none of them. */
import type { Manifest, ReleaseContent } from '../../fleet/schema.ts'
import { isBadInput } from '../../kube/errors.ts'
import { applyOperation } from '../json-patch.ts'
import { type Rendered, type Renderer, toManifest } from './renderer.ts'

/** As JSON Pointers. */
export function listIgnoredPaths(
  { body: { kind, name }, namespace }: Rendered,
  { ignoreFields = [], targetNamespace = 'default' }: ReleaseContent,
): string[] {
  const place = namespace ?? targetNamespace
  return ignoreFields
    .filter((rule) => rule.kind === kind && (rule.name ?? name) === name)
    .filter((rule) => (rule.namespace ?? place) === place)
    .flatMap(({ paths }) => paths)
}

export function omitIgnored(
  object: Rendered,
  settings: ReleaseContent,
  renderer: Renderer,
): Rendered {
  const paths = listIgnoredPaths(object, settings)
  if (paths.length === 0) return object
  const original = toManifest(object)
  const rest = paths.reduce<unknown>((document, path) => {
    try {
      return applyOperation(document, { op: 'remove', path })
    } catch (error) {
      if (isBadInput(error)) return document
      throw error
    }
  }, original) as Manifest
  const { apiVersion, kind, metadata } = original
  const identity = { name: metadata.name, namespace: metadata.namespace }
  return renderer.hold({ ...rest, apiVersion, kind, metadata: { ...rest.metadata, ...identity } })
}
