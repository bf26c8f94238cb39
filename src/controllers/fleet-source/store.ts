/** The writes that put a pulled artifact's chunks on the hub. */
import { manifestSchema } from '../../fleet/schema.ts'
import type { JsonObject } from '../../kube/json.ts'
import { isLive, type Reader } from '../../kube/reader.ts'
import { CONFIG_MAPS, SECRETS } from '../../kube/resources.ts'
import { create, patch, type Write } from '../../kube/write.ts'
import { RELEASES_NAMESPACE } from '../../protocol/names.ts'
import { PullFailure } from '../../registry/failure.ts'
import { type Chunk, UNUSED_SINCE } from '../../release/chunks.ts'

/** Throws if the hub would refuse them, which the engine has no status of ours to report in. */
export async function planStoring(
  hub: Reader,
  wanted: readonly JsonObject[],
  stored: readonly Chunk[],
): Promise<Write[]> {
  const writes = wanted.flatMap((chunk): Write[] => {
    const { kind, metadata } = manifestSchema.parse(chunk)
    const resource = kind === SECRETS.kind ? SECRETS : CONFIG_MAPS
    const found = stored.find((one) => one.metadata.name === metadata.name)
    if (!found)
      return [
        create(resource, { ...chunk, metadata: { ...metadata, namespace: RELEASES_NAMESPACE } }),
      ]
    // It is about to be collected. Lifting the mark also stops a delete that is already on its way.
    const unmarked = { metadata: { annotations: { [UNUSED_SINCE]: null } } }
    return found.metadata.annotations?.[UNUSED_SINCE]
      ? [patch(resource, found.metadata, unmarked)]
      : []
  })
  const first = writes.find(({ verb }) => verb === 'create')
  const preview =
    first && isLive(hub) ? await hub.preview(first, { metadataOnly: true }) : undefined
  if (preview && 'failure' in preview && preview.failure.kind === 'rejected') {
    const problem = `the hub refuses to store it in ${RELEASES_NAMESPACE}: ${preview.failure.message}`
    throw new PullFailure('PullFailed', problem)
  }
  return writes
}
