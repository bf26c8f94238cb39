/** Stores each release's content on the hub, as a ControllerRevision. */
import * as z from 'zod'
import {
  MESSAGE,
  REVISION_LABEL,
  type ReleaseContent,
  ROLLOUT_LABEL,
  ROLLOUTS,
} from '../../fleet/schema.ts'
import { AnnotationCodec } from '../../kube/annotation.ts'
import { type Metadata, metadataSchema, ownedBy } from '../../kube/object.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { selectorSchema } from '../../kube/selector.ts'
import { create, remove, type Write } from '../../kube/write.ts'
import { HISTORY_LENGTH } from '../../protocol/history.ts'
import { GROUP, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { type Summary, summarySchema } from '../../release/summary.ts'

/** A revision that format 1 stored has none. It has no variables, and is like no other revision. */
const SUMMARY = new AnnotationCodec(`${GROUP}/summary`, summarySchema)
/** They must fit in an annotation. A cluster whose variant is left out is moved by every release. */
const MOST_VARIANTS = 200

/** The hub needs a revision's summary, and to know whom its overrides are for. */
export const REVISION_FIELDS = ['metadata', 'revision', 'data.overrides.clusterSelector']
export const revisionSchema = z
  .object({
    metadata: metadataSchema,
    revision: z.number().default(0),
    data: z
      .object({
        overrides: z.array(z.object({ clusterSelector: selectorSchema.optional() })).optional(),
      })
      .catch({}),
  })
  .transform(({ metadata, revision, data }) => ({
    name: metadata.name,
    metadata,
    revision,
    overrides: data.overrides,
    summary: SUMMARY.readOrDiscard(metadata),
  }))
export type FleetRevision = z.infer<typeof revisionSchema>

export function ensureRevision(
  rollout: Metadata,
  {
    revision: name,
    content,
    summary,
    message,
  }: { revision: string; content: ReleaseContent; summary?: Summary; message?: string },
  revisions: readonly FleetRevision[],
): Write[] {
  if (revisions.some(({ metadata }) => metadata.name === name)) return []
  const variants = Object.entries(summary?.variants ?? {}).slice(0, MOST_VARIANTS)
  const stored = summary && SUMMARY.encode({ ...summary, variants: Object.fromEntries(variants) })
  const metadata = {
    name,
    namespace: SYSTEM_NAMESPACE,
    labels: { [ROLLOUT_LABEL]: rollout.name, [REVISION_LABEL]: name.split('-').at(-1) },
    annotations: { [SUMMARY.key]: stored, [MESSAGE]: message },
    ownerReferences: [ownedBy(ROLLOUTS, rollout)],
  }
  const revision = Math.max(0, ...revisions.map((other) => other.revision)) + 1
  return [create(CONTROLLER_REVISIONS, { metadata, revision, data: content })]
}

/** The newest stay even if unused: one may have just been made by a pass with a newer spec. */
export function pruneRevisions(
  revisions: readonly FleetRevision[],
  inUse: ReadonlySet<string | undefined>,
): Write[] {
  return revisions
    .toSorted((a, b) => b.revision - a.revision)
    .slice(HISTORY_LENGTH)
    .filter(({ metadata }) => !inUse.has(metadata.name))
    .map(({ metadata }) => remove(CONTROLLER_REVISIONS, metadata))
}
