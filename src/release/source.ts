/** Reads a release's manifests a part at a time, be they inline or in chunks on the hub. */
import type { Manifest, ReleaseContent } from '../fleet/schema.ts'
import type { Reader } from '../kube/reader.ts'
import { findParts, PART_BYTES } from './chunks.ts'
import { checkReleaseSize, MAX_OBJECTS, measure } from './limits.ts'

/** Each function reads its part afresh, so that the caller decides what stays in memory. */
export type Source = readonly (() => Promise<Manifest[]>)[]

export function inlineSource(manifests: Manifest[]): Source {
  return [async () => manifests]
}

export async function openSource(
  hub: Reader,
  { manifests = [], source }: Pick<ReleaseContent, 'manifests' | 'source'>,
): Promise<Source> {
  return source && manifests.length === 0 ? findParts(hub, source.digest) : inlineSource(manifests)
}

/** A guess, for a release in chunks, since those say nothing of their content until they are read. */
const OBJECTS_IN_PART = 200

/** About how large a release is, without reading its chunks. */
export function estimateSize(
  source: Source,
  { manifests = [] }: Pick<ReleaseContent, 'manifests'>,
): { objects: number; bytes: number } {
  if (manifests.length > 0) return { objects: manifests.length, bytes: measure(manifests) }
  return {
    objects: Math.min(MAX_OBJECTS, source.length * OBJECTS_IN_PART),
    bytes: source.length * PART_BYTES,
  }
}

/** A manifest, with where to find it again. */
export interface SourceItem {
  manifest: Manifest
  part: number
  index: number
  bytes: number
}

/** Every manifest, in order. Throws as soon as the release is past a limit. */
export async function* readSource(source: Source): AsyncGenerator<SourceItem> {
  let [objects, total] = [0, 0]
  for (const [part, read] of source.entries()) {
    for (const [index, manifest] of (await read()).entries()) {
      const bytes = measure(manifest)
      total += bytes
      const excess = checkReleaseSize(++objects, total)
      if (excess) throw excess
      yield { manifest, part, index, bytes }
    }
  }
}
