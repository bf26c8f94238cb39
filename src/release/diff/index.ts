/**
 * What a release would change in each cluster, worked out from the hub alone. A binding says what
 * its cluster has been given, so that is rendered again and compared with what it would get now.
 */
import * as z from 'zod'
import { listBindings } from '../../fleet/bindings.ts'
import { ROLLOUTS, statusSchema } from '../../fleet/schema.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import { metadataSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { type ClusterComparison, compareCluster } from './compare.ts'
import { type ClusterGroup, groupClusters, type OutputLimits } from './groups.ts'
import { findHandovers } from './handover.ts'
import { findPlacements, type Scope } from './placements.ts'
import { type LoadedRelease, Renderer } from './renderer.ts'
import { listByText, summarizeClusters } from './summary.ts'
import {
  findTarget,
  type Proposal,
  readRevision,
  type StoredRollout,
  type Target,
} from './target.ts'

export type { ClusterGroup, ObjectDiff } from './groups.ts'

export interface DiffLimits extends OutputLimits {
  /** Of the rendered objects that are held, as JSON. Past it the diff is refused. */
  contentBytes: number
}

/** What fits a Worker's memory, and a page that somebody is to read. */
export const WORKER_LIMITS: DiffLimits = {
  contentBytes: 12 * 2 ** 20,
  patchLength: 256 * 1024,
  objects: 1000,
  effort: 4e6,
}

export interface DiffRequest extends Scope {
  /** Default: the release that the hub is rolling out. */
  proposal?: Proposal
  limits?: DiffLimits
}

export interface RolloutDiff {
  /** The revision that clusters would be taken to. */
  revision: string
  groups: ClusterGroup[]
  /** The fields of the spec, other than its manifests, that a proposal changes. */
  settings: string[]
  /** A line for each set of clusters. It counts what the limits have left out of `groups`. */
  summary: string[]
  /** Whatever bears on how far the groups can be trusted. */
  notes: string[]
  /** A limit has left out some patches or objects. */
  isCut: boolean
}

/** A diff before it is put into words. It holds Secrets' values. */
export interface Comparison {
  target: Target
  clusters: ClusterComparison[]
  renderer: Renderer
}

const storedSchema = z.object({
  metadata: metadataSchema,
  spec: z.unknown(),
  status: statusSchema.default({}),
})

/** Throws if there is no such rollout, its spec is refused, or its content cannot be read. */
export async function diffRollout(
  hub: Reader,
  name: string,
  request: DiffRequest = {},
): Promise<RolloutDiff> {
  const [stored] = await hub.list(ROLLOUTS, { name, exact: true }, (one) => storedSchema.parse(one))
  if (!stored && !request.proposal)
    throw new Failure('rejected', `there is no fleetrollout/${name}`, { code: 'NotFound' })
  return describeComparison(await compareRollout(hub, name, stored, request), request.limits)
}

export async function compareRollout(
  hub: Reader,
  name: string,
  stored: StoredRollout | undefined,
  request: DiffRequest,
): Promise<Comparison> {
  const target = await findTarget(hub, name, stored, request.proposal)
  const bindings = await listBindings(hub)
  if (!bindings)
    throw rejected('the hub does not serve FleetBindings; apply headroom manifests to it')
  const { placements, isGuess } = findPlacements(name, stored, target, bindings, request)
  if (isGuess)
    target.notes.push(
      'The clusters and their labels are as the hub last recorded them. headroom diff --config goes by the configuration.',
    )
  const renderer = new Renderer(hub, (request.limits ?? WORKER_LIMITS).contentBytes)
  const release = await renderer.load(target.content)
  const loaded = new Map([[target.revision, Promise.resolve(release)]])
  const load = (revision: string): Promise<LoadedRelease> => {
    const loading =
      loaded.get(revision) ?? readRevision(hub, revision).then((one) => renderer.load(one))
    loaded.set(revision, loading)
    return loading
  }
  const releases = { renderer, target: release, load, isConfigured: request.clusters !== undefined }
  const clusters: ClusterComparison[] = []
  const others = bindings.filter(({ spec }) => spec.rollout !== name)
  for (const placement of placements)
    clusters.push(await findHandovers(await compareCluster(placement, releases), others, releases))
  return { target, clusters, renderer }
}

export function describeComparison(
  { target, clusters }: Comparison,
  limits: OutputLimits = WORKER_LIMITS,
): RolloutDiff {
  return {
    revision: target.revision,
    settings: target.settings,
    ...groupClusters(clusters, limits),
    summary: summarizeClusters(clusters),
    notes: [...target.notes, ...listByText(clusters, ({ notes }) => notes)],
  }
}
