/** Fetches one artifact, checks it as a release of its rollout, and packs it into chunks. */
import type { Sources } from '../../engine/contract/index.ts'
import { selectableLabels } from '../../fleet/bindings.ts'
import { type FleetSpec, type Manifest, pickContent } from '../../fleet/schema.ts'
import { checkVariants } from '../../fleet/spec.ts'
import { Failure, shorten, toFailure } from '../../kube/errors.ts'
import type { JsonObject } from '../../kube/json.ts'
import { matches } from '../../kube/selector.ts'
import { type Layer, parseArtifact } from '../../registry/artifact.ts'
import type { Registries } from '../../registry/client.ts'
import { PullFailure } from '../../registry/failure.ts'
import type { Reference } from '../../registry/reference.ts'
import { pack } from '../../release/chunks.ts'
import { holdsSecretData } from '../../release/manifest.ts'
import { chooseOverrides } from '../../release/overrides.ts'
import { inlineSource } from '../../release/source.ts'
import { summarize } from '../../release/summary.ts'
import { isWorthFetching, readManifests } from './manifests.ts'

export interface Pull {
  reference: Reference
  artifact: string
  spec: FleetSpec
}

export interface Packed {
  digest: string
  chunks: JsonObject[]
  message: string | undefined
}

type PullSources = Sources & { registries: Registries }

const MOST_LAYERS = 200
/** What a pass needs beside the layers: the login, the lists, the manifest, a chunk and the status. */
const OTHER_REQUESTS = 26
/** Manifests compress about tenfold, and are then held as text, as objects and as JSON. */
const MEMORY_PER_BYTE = 60
const MOST_MEMORY = 40 * 2 ** 20

/** Throws a `PullFailure`, unless the pass is short of requests or memory. A later one then goes on. */
export async function pull(sources: PullSources, request: Pull): Promise<Packed> {
  const { reference, artifact, spec } = request
  const { registries } = sources
  try {
    const { message, ...described } = parseArtifact(
      await registries.readManifest(reference, artifact),
    )
    const layers = described.layers.filter(isWorthFetching)
    await requireRoom(sources, layers)
    const fetchLayer = (layer: Layer) => registries.readBlob(reference, layer)
    const manifests = await readManifests(layers, fetchLayer, spec.targetNamespace)
    await checkAgainstSpec(sources, spec, manifests)
    return { ...(await pack(manifests, { isSecret: manifests.some(holdsSecretData) })), message }
  } catch (error) {
    const { kind, message } = toFailure(error)
    if (error instanceof PullFailure || kind === 'transient') throw error
    throw new PullFailure('ArtifactRefused', shorten(message, 1000))
  }
}

/** One pass must fetch all the layers, and each may take a redirect. */
async function requireRoom({ site, memory }: Sources, layers: Layer[]): Promise<void> {
  const { subrequests } = site.config
  const most = Math.min(MOST_LAYERS, Math.floor((subrequests - OTHER_REQUESTS) / 2))
  if (layers.length > most) {
    const why = most < MOST_LAYERS ? ` with subrequests at ${subrequests}` : ''
    const problem = `it has ${layers.length} layers, and the limit${why} is ${most}; push their folder, which makes one`
    throw new PullFailure('PullFailed', problem)
  }
  const size = layers.reduce((sum, layer) => sum + layer.size, 0)
  const needed = Math.min(size * MEMORY_PER_BYTE, MOST_MEMORY)
  if (memory && !memory.reserve(needed) && !(await memory.waitFor(needed)))
    throw new Failure('transient', 'other passes hold the memory that its pull needs')
}

/** The hub would make these checks too, but its refusal would also stop the release that is under way. */
async function checkAgainstSpec(
  { site }: Sources,
  spec: FleetSpec,
  manifests: Manifest[],
): Promise<void> {
  const content = pickContent(spec)
  const selected = site.config.clusters
    .filter(({ hub }) => hub === site.cluster.name)
    .map((cluster) => ({ ...cluster, labels: selectableLabels(cluster) }))
    .filter(({ labels }) => matches(spec.clusterSelector ?? {}, labels))
  const choices = selected.map(({ labels }) => chooseOverrides(content.overrides, labels))
  const summary = await summarize(inlineSource(manifests), content, choices)
  const unfit = checkVariants(summary, content, selected)
  if (unfit) throw unfit
}
