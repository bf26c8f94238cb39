/** The one PodDisruptionBudget in a namespace that refuses the eviction of every marked pod. */
import * as z from 'zod'
import { plural } from '../../engine/contract/index.ts'
import { fnv1, wouldChange } from '../../kube/json.ts'
import { type Metadata, metadataSchema } from '../../kube/object.ts'
import { matches, type Selector, selectorSchema } from '../../kube/selector.ts'
import { create, patch, remove, type Write } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'
import { GUARD_LABELS, type SandboxPod } from './marks.ts'
import { PDBS } from './schema.ts'

export const PDB_NAME = 'sandbox-highly-available'
const HOLDERS = `${GROUP}/holders`
export const OUR_PDBS = { matchLabels: { [`${GROUP}/controller`]: 'sandbox-disruption' } }

/**
 * Any `maxUnavailable` or percentage needs the owner's scale subresource, which a Sandbox lacks, and
 * the budget would never sync. A whole `minAvailable` that no count can reach needs nothing.
 */
const SPEC = {
  selector: { matchLabels: GUARD_LABELS },
  minAvailable: 2 ** 31 - 1,
  unhealthyPodEvictionPolicy: 'AlwaysAllow',
}

const pdbSchema = z.object({
  metadata: metadataSchema,
  // The eviction API also passes over a budget whose selector it cannot read.
  spec: z.looseObject({ selector: selectorSchema.optional().catch(undefined) }).default({}),
})
export type Pdb = z.infer<typeof pdbSchema>

export function parsePdb(item: unknown): Pdb {
  return pdbSchema.parse(item)
}

export function isOurs({ metadata }: Pdb): boolean {
  return metadata.name === PDB_NAME && matches(OUR_PDBS, metadata.labels)
}

/** Whether it would select the pod once marked. Under two budgets, an eviction fails with a 500. */
export function wouldSelect({ spec: { selector } }: Pdb, { metadata }: SandboxPod): boolean {
  return selector !== undefined && matches(selector, { ...metadata.labels, ...GUARD_LABELS })
}

/**
 * The write that must land before any of the holders' pods is marked. Recording the holders moves
 * the PDB's version, so the delete of a pass that has not seen the newest of them conflicts.
 */
export function ensurePdb(namespace: string, pdb: Pdb | undefined, holders: Metadata[]): Write[] {
  // A digest, since the names of a few thousand claims would not fit in an annotation.
  const identities = holders.map(({ name, uid }) => `${name}/${uid}`).sort()
  const annotations = {
    [HOLDERS]: `${plural(holders.length, 'claim')}, digest ${fnv1(identities.join()).toString(16)}`,
    [`${GROUP}/lift-protection`]: `kubectl delete pdb ${PDB_NAME} --namespace ${namespace}`,
  }
  if (!pdb) {
    const metadata = { name: PDB_NAME, namespace, labels: OUR_PDBS.matchLabels, annotations }
    return [create(PDBS, { metadata, spec: SPEC })]
  }
  const spec = { ...SPEC, maxUnavailable: null, selector: replacing(pdb.spec.selector) }
  const changes = { metadata: { annotations }, spec }
  return wouldChange(pdb, changes) ? [patch(PDBS, pdb.metadata, changes)] : []
}

export function recordedHolders(pdb: Pdb | undefined): string | undefined {
  return pdb?.metadata.annotations?.[HOLDERS]
}

export function removePdb(pdb: Pdb | undefined): Write[] {
  return pdb && !pdb.metadata.deletionTimestamp ? [remove(PDBS, pdb.metadata)] : []
}

/** Our selector as a merge patch that also removes whatever has been added to it. */
function replacing({ matchLabels = {} }: Selector = {}): object {
  const removed = Object.fromEntries(Object.keys(matchLabels).map((key) => [key, null]))
  return { matchLabels: { ...removed, ...GUARD_LABELS }, matchExpressions: null }
}
