/** An artifact's manifest, and the files in its layers, as `flux push artifact` and `oras push` lay them out. */
import * as z from 'zod'
import { describeIssues, rejected } from '../kube/errors.ts'
import { parseJson } from '../kube/json.ts'
import { type ArchivedFile, cleanPath, readArchive } from './archive.ts'
import { DIGEST } from './reference.ts'

/** Room for comments, indentation and tar's headers around the most that a release can hold. */
const MAX_EXPANDED_MIB = 24
const MAX_EXPANDED_BYTES = MAX_EXPANDED_MIB * 2 ** 20

const IMAGE = 'org.opencontainers.image'
/** In order of preference. */
const MESSAGE_KEYS = ['description', 'revision', 'version'].map((key) => `${IMAGE}.${key}`)
const LONGEST_MESSAGE = 1000

const annotationsSchema = z.record(z.string(), z.string()).nullish()
const layerSchema = z.object({
  mediaType: z.string(),
  digest: z.string().regex(DIGEST, 'must be a SHA-256'),
  size: z.int().min(0),
  annotations: annotationsSchema,
})
const manifestSchema = z.object({
  manifests: z.never('it is an index of several artifacts; name one of them').optional(),
  layers: z.array(layerSchema).default([]),
  annotations: annotationsSchema,
})

export interface Layer {
  digest: string
  size: number
  /** The file or folder that was pushed. Flux names none. */
  title: string
  isArchive: boolean
}

export interface Artifact {
  /** What its author says of it. */
  message: string | undefined
  layers: Layer[]
}

/** Only digests are taken from it. Any `urls` of a layer are ignored, since its author chose them. */
export function parseArtifact(manifest: Uint8Array): Artifact {
  const { data, error } = manifestSchema.safeParse(parseJson(new TextDecoder().decode(manifest)))
  if (error) throw rejected(`its manifest: ${describeIssues(error)}`)
  const layers = data.layers.map(({ mediaType, digest, size, annotations }): Layer => {
    const title = cleanPath(annotations?.[`${IMAGE}.title`] ?? '')
    // oras gives any plain file the type of a tar archive, so that type alone says nothing.
    const isArchive =
      annotations?.['io.deis.oras.content.unpack'] === 'true' ||
      /\.(?:tar|tar\.gz|tgz)$/i.test(title) ||
      (title ? /tar[+.]gzip$/ : /tar(?:[+.]gzip)?$/).test(mediaType)
    return { digest, size, title, isArchive }
  })
  const message = MESSAGE_KEYS.map((key) => data.annotations?.[key]?.trim()).find(Boolean)
  return { layers, message: message?.slice(0, LONGEST_MESSAGE).toWellFormed() }
}

/** Fetches one layer at a time. Throws as soon as they are known to be too large together. */
export async function* readFiles(
  layers: readonly Layer[],
  fetchLayer: (layer: Layer) => Promise<Uint8Array<ArrayBuffer>>,
): AsyncGenerator<ArchivedFile & { layer: Layer }> {
  if (layers.reduce((sum, { size }) => sum + size, 0) > MAX_EXPANDED_BYTES)
    throw rejected(`it is larger than the limit of ${MAX_EXPANDED_MIB} MiB`)
  let expanded = 0
  const count = (bytes: number): void => {
    expanded += bytes
    if (expanded > MAX_EXPANDED_BYTES)
      throw rejected(`it expands to more than the limit of ${MAX_EXPANDED_MIB} MiB`)
  }
  for (const layer of layers) {
    const bytes = await fetchLayer(layer)
    if (layer.isArchive) {
      for await (const file of readArchive(bytes, count)) yield { ...file, layer }
    } else {
      count(bytes.length)
      yield { layer, path: layer.title, read: async () => bytes.buffer }
    }
  }
}
