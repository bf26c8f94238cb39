/** Checks the objects of a release one by one, so that an error can name its file and document. */
import { type Manifest, ROLLOUTS } from '../../fleet/schema.ts'
import { rejected } from '../../kube/errors.ts'
import { isRecord, sortedJson } from '../../kube/json.ts'
import { describeLeftOut } from '../hooks.ts'
import { checkReleaseSize, measure } from '../limits.ts'
import { holdsSecretData, identify, parseManifest } from '../manifest.ts'
import type { FileObject } from './documents.ts'

interface ObjectRules {
  targetNamespace: string | undefined
  allowSecrets: boolean | undefined
}

/** The manifests as they were written, in order, without identical repeats. Throws at the first mistake. */
export function collectManifests(
  documents: readonly FileObject[],
  { targetNamespace, allowSecrets }: ObjectRules,
): Manifest[] {
  const manifests: Manifest[] = []
  const seen = new Map<string, { origin: string; manifest: Manifest }>()
  let bytes = 0
  for (const { origin, value } of documents) {
    parseManifest(value, origin)
    // Parsing would put the keys in another order.
    const manifest = value as Manifest
    const identity = identify(manifest, targetNamespace)
    if (manifest.kind === ROLLOUTS.kind) {
      throw rejected(
        `${origin}: is a FleetRollout already; to keep its settings, give it as --base`,
      )
    }
    if (holdsSecretData(manifest) && !allowSecrets) {
      throw rejected(
        `${origin}: ${identity} is refused, since its data would be stored on the hub; allow that with --allow-secrets, or deliver it another way, such as a secrets operator`,
      )
    }
    // A hook that is left out reaches no cluster, so it may share its name with another object.
    if (!describeLeftOut(manifest)) {
      const twin = seen.get(identity)
      if (twin && isSame(twin.manifest, manifest)) continue
      if (twin) {
        throw rejected(
          `${origin}: ${identity} is also in ${twin.origin}, and the two differ; keep only one`,
        )
      }
      seen.set(identity, { origin, manifest })
    }
    bytes += measure(manifest)
    const excess = checkReleaseSize(manifests.push(manifest), bytes)
    if (excess) throw excess
  }
  return manifests
}

/** For two manifests of one object, of which only one may spell out the namespace. */
function isSame(first: Manifest, second: Manifest): boolean {
  const toText = ({ metadata, ...rest }: Manifest): string =>
    sortedJson({ ...rest, metadata: { ...metadata, namespace: undefined } })
  return toText(first) === toText(second)
}

/** Puts the Namespace first, unless the documents have it already. */
export function addNamespace(documents: readonly FileObject[], name: string): FileObject[] {
  const isListed = documents.some(
    ({ value: { apiVersion, kind, metadata } }) =>
      apiVersion === 'v1' && kind === 'Namespace' && isRecord(metadata) && metadata.name === name,
  )
  const value = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } }
  return isListed ? [...documents] : [{ origin: '--create-namespace', value }, ...documents]
}
