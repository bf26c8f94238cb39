/** Puts a cluster's rendered objects in the form in which they are shown. */
import { listDefinedKinds, nameManifest } from '../../fleet/acceptance.ts'
import { findResource } from '../../fleet/allowed.ts'
import type { Manifest } from '../../fleet/schema.ts'
import type { Resource } from '../../kube/object.ts'

/** An object whose kind is neither among `kinds` nor defined by the release stays as it is written. */
export function fillNamespaces(
  objects: readonly Manifest[],
  kinds: readonly Resource[],
  targetNamespace: string | undefined,
): Manifest[] {
  const resources = [...kinds, ...objects.flatMap(listDefinedKinds)]
  return objects.map((object) => {
    const resource = findResource({ resources }, object.apiVersion, object.kind)
    if (!resource) return object
    const { namespace } = nameManifest(object, targetNamespace)
    const metadata = { ...object.metadata, namespace: resource.namespaced ? namespace : undefined }
    return { ...object, metadata }
  })
}
