/**
 * Pulls each FleetRollout's OCI artifact into chunks on the hub, and records in `status.source` which
 * content that was. The hub releases what the record names, and never asks a registry itself.
 *
 * The rollout is read before its registry is asked, and the record is written on condition that the
 * rollout has not changed since. So a slow pass cannot put back an artifact that another has replaced.
 */
import * as z from 'zod'
import {
  Failure,
  type Group,
  type LoadedObject,
  type Plan,
  type Reconciler,
  type Selection,
  type Sources,
} from '../../engine/contract/index.ts'
import { readSourceStatus } from '../../fleet/pulled.ts'
import { ROLLOUTS, SPEC_WITHOUT_MANIFESTS } from '../../fleet/schema.ts'
import { type SourceStatus, sourceStatusSchema } from '../../fleet/source-status.ts'
import { parseFleetSpec } from '../../fleet/spec.ts'
import { wouldChange } from '../../kube/json.ts'
import { type KubeObject, type Metadata, objectSchema } from '../../kube/object.ts'
import { listServed } from '../../kube/reader.ts'
import { patchStatus } from '../../kube/write.ts'
import { RELEASES_NAMESPACE } from '../../protocol/names.ts'
import { parseReference } from '../../registry/reference.ts'
import { CHUNK_KINDS, type Chunk, listChunks } from '../../release/chunks.ts'
import { type Look, type LookSources, look } from './look.ts'

/** It has no owner, since the rollout's conditions are the hub's to write. */
interface Source extends LoadedObject, Look {
  metadata: Metadata
  stored: SourceStatus | undefined
  hub: string
}

export const fleetSource: Reconciler<Source> = {
  name: 'fleet',
  read,
  plan,
  needs: () => [
    { resource: ROLLOUTS, verbs: ['list'] },
    { resource: ROLLOUTS, subresource: 'status', verbs: ['patch'] },
    ...CHUNK_KINDS.map((resource) => ({
      resource,
      verbs: ['list' as const, 'create' as const, 'patch' as const],
      namespaces: [RELEASES_NAMESPACE],
    })),
  ],
  kinds: [],
}

const KEEP = ['metadata', 'status.source', ...SPEC_WITHOUT_MANIFESTS]
const trackingSchema = z.object({ source: z.object({ oci: z.object({}) }) })

async function read(sources: Sources, { name, namespace }: Selection): Promise<Group<Source>[]> {
  const { cluster: hub, site, registries } = sources
  const { clusters, observe, registries: listed = [] } = site.config
  const isHub = clusters.some((cluster) => cluster.hub === site.cluster.name)
  if (!registries || listed.length === 0 || !isHub || observe || namespace) return []
  const query = { name, keep: KEEP, exact: true }
  const rollouts = await listServed(hub, [ROLLOUTS], query, (item) => objectSchema.parse(item))

  let chunks: Promise<Chunk[]> | undefined
  const listAll = async (): Promise<Chunk[]> =>
    (await Promise.all(CHUNK_KINDS.map((kind) => listChunks(hub, kind)))).flat()
  const shared = { ...sources, registries, listChunks: () => (chunks ??= listAll()) }
  return (rollouts?.items ?? [])
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .filter(
      ({ spec, status }) => trackingSchema.safeParse(spec).success || readSourceStatus(status),
    )
    .map((rollout) => ({
      key: rollout.metadata.name,
      load: async () => [await load(shared, rollout)],
      list: () => [],
    }))
}

async function load(sources: LookSources, rollout: KubeObject): Promise<Source> {
  const { metadata } = rollout
  const stored = readSourceStatus(rollout.status)
  const hub = sources.site.cluster.name
  const object = { kind: ROLLOUTS.kind, name: metadata.name, ours: true, versions: new Map() }
  const source = { ...object, metadata, stored, hub }
  // The hub says what is wrong with a spec.
  const spec = parseFleetSpec(rollout.spec)
  if (spec instanceof Failure) return { ...source, next: stored }
  // A record that outlived its URL would be released, unasked, if that URL were given again.
  const { url = '' } = spec.source?.oci ?? {}
  const reference = parseReference(url)
  const isListed = (host: string): boolean =>
    sources.site.config.registries?.some((registry) => registry.host === host) === true
  if (reference instanceof Failure || !isListed(reference.host))
    return { ...source, next: undefined }
  return { ...source, ...(await look(sources, { metadata, spec, url, reference, stored })) }
}

function plan({ metadata, stored, next, chunkWrites = [], hub }: Source): Plan {
  const fields = Object.keys(sourceStatusSchema.shape) as (keyof SourceStatus)[]
  const source = next ? Object.fromEntries(fields.map((key) => [key, next[key] ?? null])) : null
  if (!wouldChange({ source: stored }, { source })) return {}
  const { url, artifact } = next ?? {}
  const isPulled = url && artifact && artifact !== stored?.artifact
  const about = { resource: ROLLOUTS, metadata }
  return {
    prerequisites: chunkWrites.map((write) => ({ ...write, group: 'chunks' })),
    housekeeping: [
      {
        ...patchStatus(ROLLOUTS, metadata, { source }),
        requeues: [{ cluster: hub, controller: 'fleet' }],
        events: isPulled
          ? [{ about, type: 'Normal', cause: { type: 'Pulled', url, artifact } }]
          : [],
      },
    ],
  }
}
