/** Stores each release's content on the hub, as a ControllerRevision. */
import * as z from 'zod'
import { REVISION_LABEL, ROLLOUT_LABEL, ROLLOUTS } from '../../fleet/schema.ts'
import { type Metadata, metadataSchema, ownedBy } from '../../kube/object.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { selectorSchema } from '../../kube/selector.ts'
import { create, remove, type Write } from '../../kube/write.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import type { ParsedSpec } from './spec.ts'

/** Unused revisions that are kept. The newest may be one that a pass with a newer spec just made. */
const HISTORY = 5

/** The hub needs to know whom a revision's overrides are for, and nothing else of its content. */
export const REVISION_FIELDS = ['metadata', 'revision', 'data.overrides.clusterSelector']
export const revisionSchema = z.object({
  metadata: metadataSchema,
  revision: z.number().default(0),
  data: z
    .object({
      overrides: z.array(z.object({ clusterSelector: selectorSchema.optional() })).optional(),
    })
    .catch({}),
})
export type FleetRevision = z.infer<typeof revisionSchema>

export function ensureRevision(
  rollout: Metadata,
  { revision: name, content }: ParsedSpec,
  revisions: readonly FleetRevision[],
): Write[] {
  if (revisions.some(({ metadata }) => metadata.name === name)) return []
  const metadata = {
    name,
    namespace: SYSTEM_NAMESPACE,
    labels: { [ROLLOUT_LABEL]: rollout.name, [REVISION_LABEL]: name.split('-').at(-1) },
    ownerReferences: [ownedBy(ROLLOUTS, rollout)],
  }
  const revision = Math.max(0, ...revisions.map((other) => other.revision)) + 1
  return [create(CONTROLLER_REVISIONS, { metadata, revision, data: content })]
}

export function pruneRevisions(
  revisions: readonly FleetRevision[],
  inUse: ReadonlySet<string | undefined>,
): Write[] {
  return revisions
    .filter(({ metadata }) => !inUse.has(metadata.name))
    .sort((a, b) => b.revision - a.revision)
    .slice(HISTORY)
    .map(({ metadata }) => remove(CONTROLLER_REVISIONS, metadata))
}
