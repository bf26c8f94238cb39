/**
 * The form in which a large release is kept on its hub: immutable ConfigMaps, or Secrets if it holds
 * a Secret's data. Each chunk is a gzipped JSON array of whole manifests.
 *
 * The release's digest is the hash of the list of its parts' hashes, and every chunk carries that
 * list. So one chunk can be verified without the others, and a pass holds only one at a time.
 */
import * as z from 'zod'
import { type Manifest, manifestSchema } from '../fleet/schema.ts'
import { describeIssues, errorMessage, rejected } from '../kube/errors.ts'
import { gunzip } from '../kube/gunzip.ts'
import {
  isNestedTooDeep,
  type JsonObject,
  MAX_NESTING,
  parseExactJson,
  sortedJson,
} from '../kube/json.ts'
import { type Metadata, metadataSchema, type Resource, strings } from '../kube/object.ts'
import type { Reader } from '../kube/reader.ts'
import { CONFIG_MAPS, SECRETS } from '../kube/resources.ts'
import { hasLabel } from '../kube/selector.ts'
import { sha256, toHex } from '../protocol/crypto.ts'
import { GROUP, RELEASES_NAMESPACE } from '../protocol/names.ts'
import { checkReleaseSize, MAX_OBJECT_BYTES, measure } from './limits.ts'

export const CHUNK_KINDS = [CONFIG_MAPS, SECRETS]
export const CONTENT_LABEL = `${GROUP}/content`
/** Marks a chunk that nothing names, which is collected a while later. */
export const UNUSED_SINCE = `${GROUP}/unused-since`
const PART_LABEL = `${GROUP}/part`
const PARTS = `${GROUP}/parts`
const KEY = 'manifests.json.gz'

/** Before compression, so that where a release is cut does not depend on the compressor. */
export const PART_BYTES = 900 * 1024
/** The most that a ConfigMap or a Secret holds. */
const CHUNK_BYTES = 2 ** 20
/** Each part and the next are together larger than one, so 16 MiB never makes more. */
const MOST_PARTS = 40

export interface Chunk {
  resource: Resource
  metadata: Metadata
}

/** A digest is too long for a label's value. */
export function toContentLabel(digest: string): string {
  return digest.replace('sha256:', '').slice(0, 40)
}

/** Throws if the release, or one of its objects, is too large. */
export async function pack(
  manifests: readonly Manifest[],
  { isSecret }: { isSecret: boolean },
): Promise<{ digest: string; chunks: JsonObject[] }> {
  const parts = cut(manifests)
  const hashes = await Promise.all(parts.map(({ text }) => hash(text)))
  const digest = await toDigest(hashes.join())
  const chunks = parts.map(async ({ first, text }, index) => {
    const gzipped = new Blob([text]).stream().pipeThrough(new CompressionStream('gzip'))
    const bytes = new Uint8Array(await new Response(gzipped).arrayBuffer())
    if (bytes.length > CHUNK_BYTES || text.length > MAX_OBJECT_BYTES) {
      throw rejected(
        `${first.kind} ${first.metadata.name} is over the limit for one object, of 3 MiB as JSON and 1 MiB compressed`,
      )
    }
    // Another machine may compress the same part differently, and could not change this chunk.
    const name = `${toContentLabel(digest).slice(0, 12)}-${index}-${(await hash(bytes)).slice(0, 8)}`
    const data = { [KEY]: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join('')) }
    return {
      apiVersion: 'v1',
      kind: isSecret ? SECRETS.kind : CONFIG_MAPS.kind,
      metadata: {
        name: `release-${name}`,
        namespace: RELEASES_NAMESPACE,
        labels: { [CONTENT_LABEL]: toContentLabel(digest), [PART_LABEL]: String(index) },
        annotations: { [PARTS]: hashes.join() },
      },
      immutable: true,
      ...(isSecret ? { data } : { binaryData: data }),
    }
  })
  return { digest, chunks: await Promise.all(chunks) }
}

function cut(manifests: readonly Manifest[]): { first: Manifest; text: string }[] {
  const parts: { first: Manifest; texts: string[]; bytes: number }[] = []
  let total = 0
  for (const manifest of manifests) {
    const bytes = measure(manifest)
    total += bytes
    const excess = checkReleaseSize(manifests.length, total)
    if (excess) throw excess
    const last = parts.at(-1)
    if (last && last.bytes + bytes <= PART_BYTES) {
      last.texts.push(sortedJson(manifest))
      last.bytes += bytes
    } else parts.push({ first: manifest, texts: [sortedJson(manifest)], bytes })
  }
  return parts.map(({ first, texts }) => ({ first, text: `[${texts.join()}]` }))
}

/** Those of one release, or of all. Only their metadata is read. */
export function listChunks(hub: Reader, resource: Resource, digest?: string): Promise<Chunk[]> {
  const selector = digest
    ? { matchLabels: { [CONTENT_LABEL]: toContentLabel(digest) } }
    : hasLabel(CONTENT_LABEL)
  const query = { namespace: RELEASES_NAMESPACE, selector, metadataOnly: true, keep: ['metadata'] }
  return hub.list(resource, query, (item) => ({
    resource,
    metadata: chunkSchema.parse(item).metadata,
  }))
}

const chunkSchema = z.object({
  metadata: metadataSchema,
  data: strings.optional(),
  binaryData: strings.optional(),
})

/** A function for each part of the release, which reads and verifies it. Throws if any is missing. */
export async function findParts(
  hub: Reader,
  digest: string,
): Promise<(() => Promise<Manifest[]>)[]> {
  let problem = 'is not on the hub'
  for (const resource of CHUNK_KINDS) {
    const chunks = await listChunks(hub, resource, digest)
    const hashes = await findHashes(chunks, digest)
    const byPart = Map.groupBy(chunks, ({ metadata }) => Number(metadata.labels?.[PART_LABEL]))
    const gap = hashes?.findIndex((_, index) => !byPart.has(index))
    if (hashes && gap === -1)
      return hashes.map((one, index) => () => readPart(hub, byPart.get(index) ?? [], one))
    if (hashes) problem = `lacks part ${gap} on the hub`
  }
  throw rejected(
    `spec.source: ${digest} ${problem}; apply all that headroom wrap prints, or use headroom release`,
  )
}

/** Whether these chunks, of any releases, include every part of one. Their content is not read. */
export async function isWhole(chunks: readonly Chunk[], digest: string): Promise<boolean> {
  const own = chunks.filter(
    ({ metadata }) => metadata.labels?.[CONTENT_LABEL] === toContentLabel(digest),
  )
  const parts = new Set(own.map(({ metadata }) => Number(metadata.labels?.[PART_LABEL])))
  return (await findHashes(own, digest))?.every((_, index) => parts.has(index)) ?? false
}

async function findHashes(chunks: Chunk[], digest: string): Promise<string[] | undefined> {
  for (const list of new Set(chunks.map(({ metadata }) => metadata.annotations?.[PARTS] ?? ''))) {
    const hashes = list.split(',')
    if (hashes.length <= MOST_PARTS && (await toDigest(list)) === digest) return hashes
  }
  return undefined
}

/** A part has several copies if several machines have wrapped it. Any that is whole will do. */
async function readPart(hub: Reader, copies: Chunk[], expected: string): Promise<Manifest[]> {
  let problem = 'has gone'
  for (const { resource, metadata } of copies) {
    const query = { namespace: RELEASES_NAMESPACE, name: metadata.name }
    const [chunk] = await hub.list(resource, query, (item) => chunkSchema.parse(item))
    if (!chunk) continue
    try {
      return await unpack((chunk.binaryData ?? chunk.data)?.[KEY] ?? '', expected)
    } catch (error) {
      problem = `cannot be read: ${errorMessage(error)}`
    }
  }
  const [{ resource, metadata }] = copies as [Chunk]
  throw rejected(
    `spec.source: ${resource.kind} ${RELEASES_NAMESPACE}/${metadata.name} ${problem}; delete it, and apply the release again`,
  )
}

async function unpack(base64: string, expected: string): Promise<Manifest[]> {
  const binary = atob(base64)
  const gzipped = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index))
  let size = 0
  const pieces = await gunzip(gzipped, (bytes) => {
    size += bytes
    if (size > MAX_OBJECT_BYTES) throw rejected('it expands to more than 3 MiB')
  })
  const text = await new Blob(pieces).text()
  if ((await hash(text)) !== expected) throw rejected('it does not match the digest')
  const manifests = parseExactJson(text)
  if (isNestedTooDeep(manifests, MAX_NESTING + 1)) throw rejected('it is nested too deeply')
  const { data, error } = z.array(manifestSchema).safeParse(manifests)
  if (error) throw rejected(describeIssues(error))
  return data
}

async function hash(data: string | Uint8Array<ArrayBuffer>): Promise<string> {
  return toHex(await sha256(data))
}

async function toDigest(hashes: string): Promise<string> {
  return `sha256:${await hash(hashes)}`
}
