/** Finds the release that a diff is about: the one that is proposed, or the one that the hub is rolling out. */
import * as z from 'zod'
import { chooseTarget } from '../../fleet/history.ts'
import { findSource, resolveContent } from '../../fleet/pulled.ts'
import {
  contentSchema,
  type FleetSpec,
  type FleetStatus,
  type Manifest,
  type ReleaseContent,
} from '../../fleet/schema.ts'
import { checkContent, nameRevision, parseFleetSpec } from '../../fleet/spec.ts'
import { findCondition } from '../../kube/conditions.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import { sortedJson } from '../../kube/json.ts'
import type { Metadata } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'

export interface StoredRollout {
  metadata: Metadata
  spec: unknown
  status: FleetStatus
}

/** A release that the hub has not been given: the spec as it would be, and the manifests that it stands for. */
export interface Proposal {
  spec: FleetSpec
  manifests: Manifest[]
}

export interface Target {
  revision: string
  spec: FleetSpec
  content: ReleaseContent
  /** The fields of the spec, other than its manifests, that a proposal changes. */
  settings: string[]
  notes: string[]
}

export async function findTarget(
  hub: Reader,
  name: string,
  stored: StoredRollout | undefined,
  proposal: Proposal | undefined,
): Promise<Target> {
  if (stored?.metadata.deletionTimestamp) throw rejected(`fleetrollout/${name} is being deleted`)
  const spec = proposal?.spec ?? parseFleetSpec(stored?.spec)
  if (spec instanceof Failure) throw spec
  const status = readCurrentStatus(stored)
  const settings = proposal && stored ? listChangedSettings(stored.spec, spec) : []
  const notes = spec.paused ? ['The rollout is paused, so nothing moves until it is resumed.'] : []
  const own = resolveContent(spec, stored?.status)
  if (own instanceof Failure) throw own
  const revision = await nameRevision(name, own)
  const { failure } = findSource(spec, stored?.status) ?? {}
  if (failure) notes.push(`This is the last good pull, since the latest failed: ${failure.message}`)

  if (proposal) {
    const content = { ...own, manifests: proposal.manifests, source: undefined }
    return { revision, spec, content, settings, notes }
  }
  const returned = chooseTarget(revision, stored?.status.history, stored?.metadata ?? {})
  if (returned !== revision) {
    notes.push(`Revision ${revision} was rolled back, so clusters are taken to ${returned}.`)
    return { revision: returned, spec, content: await readRevision(hub, returned), settings, notes }
  }
  if (status && !status.revision) {
    const cause = findCondition(status.conditions, 'Ready')?.message ?? 'its status gives no cause'
    throw rejected(`fleetrollout/${name} has no release that is waiting: ${cause}`)
  }
  const unfit = checkContent(own)
  if (unfit) throw unfit
  return { revision, spec, content: (await findRevision(hub, revision)) ?? own, settings, notes }
}

/** Undefined while the hub has not seen the present spec. */
export function readCurrentStatus(stored: StoredRollout | undefined): FleetStatus | undefined {
  return stored?.status.observedGeneration === stored?.metadata.generation
    ? stored?.status
    : undefined
}

function listChangedSettings(stored: unknown, proposed: FleetSpec): string[] {
  const parsed = parseFleetSpec(stored)
  const select = (spec: FleetSpec): Record<string, unknown> => {
    const { manifests: _, source, ...settings } = spec
    return { ...settings, 'source.oci': source?.oci }
  }
  const [before, after] = [parsed instanceof Failure ? {} : select(parsed), select(proposed)]
  return Object.keys({ ...before, ...after })
    .filter((field) => sortedJson(before[field]) !== sortedJson(after[field]))
    .map((field) => `spec.${field}`)
    .sort()
}

const revisionSchema = z.object({ data: contentSchema })

export async function findRevision(hub: Reader, name: string): Promise<ReleaseContent | undefined> {
  const query = { namespace: SYSTEM_NAMESPACE, name, keep: ['data'], exact: true }
  const [content] = await hub.list(
    CONTROLLER_REVISIONS,
    query,
    (item) => revisionSchema.safeParse(item).data?.data,
  )
  return content
}

export async function readRevision(hub: Reader, name: string): Promise<ReleaseContent> {
  const content = await findRevision(hub, name)
  if (content) return content
  throw rejected(`ControllerRevision ${SYSTEM_NAMESPACE}/${name} is missing or unreadable`)
}
