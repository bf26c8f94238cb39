/** What a FleetRollout asks to release, be that in its spec or pulled from a registry. It asks no registry. */
import * as z from 'zod'
import { Failure } from '../kube/errors.ts'
import { type FleetSpec, pickContent, type ReleaseContent } from './schema.ts'
import { type SourceStatus, sourceStatusSchema } from './source-status.ts'

const holderSchema = z.object({ source: sourceStatusSchema })

/** Whichever URL it is about. */
export function readSourceStatus(status: unknown): SourceStatus | undefined {
  return holderSchema.safeParse(status).data?.source
}

/**
 * The state of the spec's own OCI source. Undefined if it has none. An undo takes the place of one
 * pull, so the rollout goes on following its tag, and the next content that is pushed is released.
 */
export function findSource(
  { source }: Pick<FleetSpec, 'source'>,
  status: unknown,
): (SourceStatus & { isUndone?: boolean }) | undefined {
  const stored = readSourceStatus(status)
  if (!source?.oci) return undefined
  const { url, undo } = source.oci
  if (stored?.url !== url) return { url }
  const isUndone = undo && undo.pulledAt === stored.pulledAt && undo.digest !== stored.digest
  return isUndone ? { ...stored, digest: undo.digest, message: undefined, isUndone } : stored
}

/** The chunks that the spec names, itself or by the last good pull of its OCI source. */
export function findStoredSource(
  spec: Pick<FleetSpec, 'source'>,
  status: unknown,
): ReleaseContent['source'] {
  const digest = (findSource(spec, status) ?? spec.source)?.digest
  return digest === undefined ? undefined : { digest }
}

/** Nothing has been pulled from the spec's URL, so the rollout has no content. */
export class NotPulled extends Failure {
  readonly source: SourceStatus

  constructor(source: SourceStatus) {
    const why = source.failure ? `: ${source.failure.message}` : ' yet'
    super('rejected', `spec.source.oci: nothing has been pulled from ${source.url}${why}`)
    this.source = source
  }
}

/** The content of the spec's revision. An OCI source stands in it as the digest of its last good pull. */
export function resolveContent(spec: FleetSpec, status: unknown): ReleaseContent | NotPulled {
  const source = findSource(spec, status)
  if (source && !source.digest) return new NotPulled(source)
  return pickContent({ ...spec, source: findStoredSource(spec, status) })
}
