/** Collects the chunks on a hub that no FleetRollout and no revision names any more. */
import * as z from 'zod'
import type {
  Group,
  LoadedObject,
  Plan,
  Reconciler,
  Selection,
  Sources,
} from '../../engine/contract/index.ts'
import { ROLLOUT_LABEL, ROLLOUTS } from '../../fleet/schema.ts'
import { parseTime, timestamp } from '../../kube/object.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { hasLabel } from '../../kube/selector.ts'
import { patch, remove, type Write } from '../../kube/write.ts'
import { RELEASES_NAMESPACE, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import {
  CHUNK_KINDS,
  type Chunk,
  CONTENT_LABEL,
  listChunks,
  toContentLabel,
  UNUSED_SINCE,
} from '../../release/chunks.ts'

/** Chunks are applied before the rollout that names them, so for a moment nothing does. */
const GRACE = 120_000

interface StoredContent extends LoadedObject {
  chunks: Chunk[]
  /** The content labels that some rollout or revision names. */
  named: ReadonlySet<string | undefined>
}

export const fleetContent: Reconciler<StoredContent> = {
  name: 'fleet',
  read,
  plan,
  needs: () =>
    CHUNK_KINDS.map((resource) => ({
      resource,
      verbs: ['list', 'patch', 'delete'],
      namespaces: [RELEASES_NAMESPACE],
    })),
  kinds: [],
}

const namingSchema = z.object({ source: z.object({ digest: z.string() }) })
const holderSchema = z.record(z.string(), z.unknown())

/** A rollout's status names what has been pulled for it. */
function readNamed(item: unknown): string[] {
  const { spec, status, data } = holderSchema.parse(item)
  const digests = [spec, status, data].map((one) => namingSchema.safeParse(one).data?.source.digest)
  return digests.flatMap((digest) => (digest ? toContentLabel(digest) : []))
}

async function read(
  { cluster: hub, site }: Sources,
  { namespace }: Selection,
): Promise<Group<StoredContent>[]> {
  if (namespace || !site.config.clusters.some(({ hub }) => hub === site.cluster.name)) return []
  const chunks = (await Promise.all(CHUNK_KINDS.map((kind) => listChunks(hub, kind)))).flat()
  if (chunks.length === 0) return []
  const listed = { kind: 'Content', name: RELEASES_NAMESPACE, ours: true }
  const load = async (): Promise<StoredContent[]> => {
    // The rollouts come first. A digest that leaves a spec after that has a revision, or never ran.
    const specs = await hub.list(ROLLOUTS, { keep: ['spec.source', 'status.source'] }, readNamed)
    const query = {
      namespace: SYSTEM_NAMESPACE,
      selector: hasLabel(ROLLOUT_LABEL),
      keep: ['data.source'],
    }
    const revisions = await hub.list(CONTROLLER_REVISIONS, query, readNamed)
    return [{ ...listed, versions: new Map(), chunks, named: new Set([specs, revisions].flat(2)) }]
  }
  return [{ key: 'content', load, list: () => [] }]
}

/** A release's chunks go together, once the last to arrive has been unused for the grace period. */
function plan({ chunks, named }: StoredContent, now: number): Plan {
  const byContent = Map.groupBy(chunks, ({ metadata }) => metadata.labels?.[CONTENT_LABEL])
  const housekeeping = [...byContent].flatMap(([content, own]): Write[] => {
    const isUnused = !named.has(content)
    const since = ({ metadata }: Chunk): number | undefined =>
      parseTime(metadata.annotations?.[UNUSED_SINCE])
    if (isUnused && own.every((chunk) => now >= (since(chunk) ?? now) + GRACE))
      return own.flatMap(({ resource, metadata }) =>
        metadata.deletionTimestamp ? [] : remove(resource, metadata),
      )
    const annotations = { [UNUSED_SINCE]: isUnused ? timestamp(now) : null }
    return own
      .filter((chunk) => (since(chunk) !== undefined) !== isUnused)
      .map(({ resource, metadata }) => patch(resource, metadata, { metadata: { annotations } }))
  })
  return { housekeeping }
}
