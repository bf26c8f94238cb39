/**
 * Works out the next state of one rollout's `status.source`, asking its registry if that is due.
 *
 * A new artifact takes two steps. The first records what the tag names, as `latest`. The second
 * pulls that digest, and any pass will go on with it, so a large one need not fit in a single pass.
 */
import type { Sources } from '../../engine/contract/index.ts'
import type { FleetSpec } from '../../fleet/schema.ts'
import type { SourceStatus } from '../../fleet/source-status.ts'
import { type Metadata, timestamp } from '../../kube/object.ts'
import type { Write } from '../../kube/write.ts'
import type { Registries } from '../../registry/client.ts'
import { PullFailure } from '../../registry/failure.ts'
import type { Reference } from '../../registry/reference.ts'
import { type Chunk, isWhole } from '../../release/chunks.ts'
import { type Packed, type Pull, pull } from './pull.ts'
import { planStoring } from './store.ts'

export interface Tracked {
  metadata: Metadata
  spec: FleetSpec
  url: string
  reference: Reference
  stored: SourceStatus | undefined
}

export interface Look {
  next: SourceStatus | undefined
  /** They must land before `next` is stored. */
  chunkWrites?: Write[]
}

export interface LookSources extends Sources {
  registries: Registries
  /** The metadata of every chunk on the hub. */
  listChunks(): Promise<Chunk[]>
}

export async function look(sources: LookSources, tracked: Tracked): Promise<Look> {
  const { metadata, url, reference, stored } = tracked
  const { failure, ...known } = stored?.url === url ? stored : { url, failure: undefined }
  const before: SourceStatus = known
  // An edit may have been the fix. Otherwise only a tick or a webhook is a reason to ask again.
  const isEdited = failure ? failure.generation !== metadata.generation : !before.latest
  const isDue = sources.isPullDue || isEdited
  if (!isDue && (failure || before.latest === before.artifact)) return { next: stored }

  const now = timestamp(sources.now)
  try {
    const latest = (!isDue && before.latest) || (await sources.registries.resolve(reference))
    if (latest !== before.latest) return { next: { ...before, latest, latestSince: now } }
    if (failure?.reason === 'ArtifactRefused' && !isEdited) return { next: stored }
    if (latest === before.artifact) {
      // If somebody has deleted a chunk, the artifact is pulled again.
      const isKept = await isWhole(await sources.listChunks(), before.digest ?? '')
      return { next: isKept ? before : { ...before, artifact: undefined, latestSince: now } }
    }
    const { digest, chunks, message } = await pullOnce(sources, tracked, latest)
    const pulledAt = (digest === before.digest && before.pulledAt) || now
    return {
      chunkWrites: await planStoring(sources.cluster, chunks, await sources.listChunks()),
      next: { ...before, artifact: latest, digest, message, pulledAt },
    }
  } catch (error) {
    if (!(error instanceof PullFailure)) throw error
    const { reason, message } = error
    const { generation } = metadata
    return {
      next: { ...before, failure: { reason, message, generation, since: failure?.since ?? now } },
    }
  }
}

/** By pass, which has a client of its own. The engine reads an object again after each round. */
const pulls = new WeakMap<Registries, Map<string, Promise<Packed>>>()

function pullOnce(sources: LookSources, tracked: Tracked, artifact: string): Promise<Packed> {
  const { metadata, reference, spec } = tracked
  const made = pulls.get(sources.registries) ?? new Map<string, Promise<Packed>>()
  const key = `${metadata.uid} ${metadata.generation} ${artifact}`
  const request: Pull = { reference, artifact, spec }
  const packed = made.get(key) ?? pull(sources, request)
  pulls.set(sources.registries, made.set(key, packed))
  return packed
}
