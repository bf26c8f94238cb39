/** A CloneSet's ControllerRevisions, named and shaped as Kruise makes them. */
import * as z from 'zod'
import { canonicalJson, fnv1, isNestedTooDeep, type JsonObject } from '../../kube/json.ts'
import {
  findController,
  type Metadata,
  metadataSchema,
  type OwnerReference,
} from '../../kube/object.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { matches, type Selector } from '../../kube/selector.ts'
import { create, patch, remove, type Write } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'
import { type Template, templateSchema } from './schema.ts'
import { normalize } from './template.ts'

export const revisionSchema = z.compile(
  z.object({
    metadata: metadataSchema,
    revision: z.number().default(0),
    data: z.unknown(),
  }),
)
export type SetRevision = z.infer<typeof revisionSchema>

const dataSchema = z.compile(z.object({ spec: z.object({ template: templateSchema }) }))

/** On a revision that Kruise wrote: the hash that we compute for the template that it stands for. */
const STANDS_FOR = `${GROUP}/template-hash`

const DEFAULT_HISTORY_LIMIT = 10

export interface History {
  set: Metadata
  owner: OwnerReference
  selector: Selector
  /** Every revision in the namespace, whoever owns it. */
  revisions: SetRevision[]
  collisionCount: number
  /** The revision that the status says this very generation uses, if that can be trusted. */
  recorded: string | undefined
}

/** Kubernetes' hash for a revision's name, which spells the digits so that they form no words. */
export function revisionHash(data: JsonObject, collisionCount: number): string {
  return String(fnv1(canonicalJson(data) + collisionCount)).replace(/\d/g, (digit) =>
    '456789bcdf'.charAt(Number(digit)),
  )
}

/** What identifies a revision in a pod's label, which may hold the whole name or only this. */
export function revisionHashIn(revisionName: string): string {
  return revisionName.slice(revisionName.lastIndexOf('-') + 1)
}

/** Undefined if the revision holds none that can be used. */
export function readTemplate(revision: SetRevision | undefined): Template | undefined {
  const template = dataSchema.safeParse(revision?.data).data?.spec.template
  return template && !isNestedTooDeep(template) ? normalize(template) : undefined
}

/** The set's own revisions and those that nobody owns, the newest first. */
export function ownRevisions({ set, selector, revisions }: History): SetRevision[] {
  return revisions
    .filter(
      ({ metadata }) =>
        (findController(metadata)?.uid ?? set.uid) === set.uid &&
        matches(selector, metadata.labels),
    )
    .sort((a, b) => b.revision - a.revision || (a.metadata.name < b.metadata.name ? -1 : 1))
}

/**
 * The revision of a normalized template, and the write that makes it the newest. An existing one is
 * looked for first and a hash is the last resort: a new name would replace every pod of a set that
 * Kruise has been running.
 */
export function ensureRevision(
  history: History,
  template: Template,
): { name: string; collisionCount: number; write?: Write } {
  const own = ownRevisions(history)
  const data = { spec: { template: { $patch: 'replace', ...template } } }
  const wanted = canonicalJson(template)
  let hash: string | undefined
  const fingerprint = (): string => (hash ??= revisionHash(data, 0))
  const standsForIt = (revision: SetRevision): boolean =>
    canonicalJson(readTemplate(revision)) === wanted ||
    revision.metadata.annotations?.[STANDS_FOR] === fingerprint()
  const recorded = own.find(({ metadata }) => metadata.name === history.recorded)
  const found = recorded ?? own.find(standsForIt)
  const next = (own[0]?.revision ?? 0) + 1
  if (!found) return createRevision(history, template, data, next)

  const changes = {
    revision: found === own[0] ? undefined : next,
    // Our defaults may differ from Kruise's in some corner. Record the match while the status proves it.
    metadata:
      recorded && !standsForIt(recorded)
        ? { annotations: { [STANDS_FOR]: fingerprint() } }
        : undefined,
  }
  const write =
    changes.revision || changes.metadata
      ? patch(CONTROLLER_REVISIONS, found.metadata, changes)
      : undefined
  return { name: found.metadata.name, collisionCount: history.collisionCount, write }
}

function createRevision(
  history: History,
  template: Template,
  data: JsonObject,
  revision: number,
): { name: string; collisionCount: number; write: Write } {
  const { set, owner, revisions } = history
  const taken = new Set(revisions.map(({ metadata }) => metadata.name))
  for (let collisionCount = history.collisionCount; ; collisionCount++) {
    const hash = revisionHash(data, collisionCount)
    const name = `${set.name.slice(0, 223)}-${hash}`
    if (taken.has(name)) continue
    const labels = { ...template.metadata?.labels, 'controller.kubernetes.io/hash': hash }
    const annotations = { 'kruise.io/cloneset-volumeclaimtemplate-hash': '' }
    const metadata = {
      name,
      namespace: set.namespace,
      labels,
      annotations,
      ownerReferences: [owner],
    }
    return {
      name,
      collisionCount,
      write: create(CONTROLLER_REVISIONS, { metadata, data, revision }),
    }
  }
}

/** Deletes the oldest revisions that nothing uses, beyond the limit. */
export function pruneRevisions(
  history: History,
  hashesInUse: Set<string>,
  limit = DEFAULT_HISTORY_LIMIT,
): Write[] {
  return ownRevisions(history)
    .filter(
      ({ metadata }) => findController(metadata) && !hashesInUse.has(revisionHashIn(metadata.name)),
    )
    .slice(limit)
    .map(({ metadata }) => remove(CONTROLLER_REVISIONS, metadata))
}
