/** Puts a cluster's rendered objects in the form in which they are shown. */
import { listDefinedKinds, nameManifest } from '../../fleet/acceptance.ts'
import { findResource } from '../../fleet/allowed.ts'
import type { Manifest } from '../../fleet/schema.ts'
import { isRecord } from '../../kube/json.ts'
import type { Resource } from '../../kube/object.ts'
import { isSecret } from '../../release/manifest.ts'

const MASK = '***'
/** A Secret that was exported from a cluster has its values in here too. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'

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

/** For a rendered object, in which any `stringData` has become `data`. The keys stay. */
export function maskSecret(object: Manifest): Manifest {
  if (!isSecret(object)) return object
  const { data, metadata } = object
  const annotations = metadata.annotations?.[LAST_APPLIED]
    ? { ...metadata.annotations, [LAST_APPLIED]: MASK }
    : metadata.annotations
  return {
    ...object,
    metadata: { ...metadata, annotations },
    data: isRecord(data)
      ? Object.fromEntries(Object.keys(data).map((key) => [key, MASK]))
      : undefined,
  }
}
