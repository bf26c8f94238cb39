/** Reads one CloneSet and its revisions, for `headroom history` and `headroom undo`. */
import * as z from 'zod'
import { listRevisions } from '../../controllers/cloneset/read.ts'
import { listReleases } from '../../controllers/cloneset/releases.ts'
import { type History, readHistory } from '../../controllers/cloneset/revisions.ts'
import { statusSchema, V1ALPHA1, V1BETA1 } from '../../controllers/cloneset/schema.ts'
import { Client } from '../../kube/client.ts'
import { rejected } from '../../kube/errors.ts'
import { metadataSchema, type Resource } from '../../kube/object.ts'
import { selectorSchema } from '../../kube/selector.ts'
import type { Connection } from '../../kube/transport.ts'
import type { HistoryEntry } from '../../protocol/history.ts'

const pausable = z.object({ paused: z.boolean().optional() })

/** The controller may have refused the spec, so only what the commands need is checked. */
const setSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    selector: z.unknown().optional(),
    template: z.unknown().optional(),
    // `paused` is in `updateStrategy` in v1alpha1, and in its `rollingUpdate` in v1beta1.
    updateStrategy: pausable.extend({ rollingUpdate: pausable.optional() }).optional(),
  }),
  status: statusSchema.default({}),
})
export type StoredCloneSet = z.infer<typeof setSchema> & { resource: Resource }

export async function readSet(
  client: Client,
  namespace: string,
  name: string,
): Promise<StoredCloneSet> {
  // Where both versions are served, v1beta1 is stored, and a write through the other may lose fields.
  for (const resource of [V1BETA1, V1ALPHA1]) {
    const found = await client.get(resource, namespace, name)
    if (found !== undefined) return { ...setSchema.parse(found), resource }
  }
  throw rejected(
    `there is no cloneset/${name} in namespace ${namespace}; check -n and --context, and list the sets with: kubectl get clonesets -A`,
  )
}

export async function readRevisions(client: Client, set: StoredCloneSet): Promise<History> {
  const { resource, metadata, spec, status } = set
  const selector = selectorSchema.safeParse(spec.selector).data
  if (!selector) throw rejected(`cloneset/${metadata.name} has no valid spec.selector`)
  const revisions = await listRevisions(client, metadata.namespace)
  return readHistory({ owner: { resource, metadata }, revisions }, selector, status)
}

/** Newest first. */
export async function readCloneSetHistory(
  connection: Connection,
  namespace: string,
  name: string,
): Promise<HistoryEntry[]> {
  const client = new Client(connection)
  const set = await readSet(client, namespace, name)
  return listReleases(await readRevisions(client, set), set.status)
}
