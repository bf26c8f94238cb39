/** Chooses the override snapshots that go to each cluster, as KubeFleet's own rollout would. */
import * as z from 'zod'
import { describeIssues } from '../../kube/errors.ts'
import { formatApiVersion, type Metadata, metadataSchema } from '../../kube/object.ts'
import { type Labels, matches, type Selector, selectorSchema } from '../../kube/selector.ts'
import {
  IS_LATEST,
  type KubeFleetBindingSpec,
  overrideSpecSchema,
  PARENT_OVERRIDE,
} from './schema.ts'
import type { Placed, ResourceSnapshot } from './snapshots.ts'

/** An override snapshot. A resource override has a namespace, and a cluster override has none. */
export interface OverrideSnapshot {
  name: string
  namespace?: string
  /** The same for every snapshot of one override. */
  lineage: string
  isLatest: boolean
  placement?: { name: string; scope?: string }
  selects: Placed[]
  /** It is for the clusters that match any of these. */
  clusters: Selector[]
  /** What is wrong with its rules. That holds up only the placements that it applies to. */
  problem?: string
}

/** What a binding is told to place. */
export type Assignment = Required<
  Pick<
    KubeFleetBindingSpec,
    'resourceSnapshotName' | 'clusterResourceOverrideSnapshots' | 'resourceOverrideSnapshots'
  >
>

export const OVERRIDE_FIELDS = [
  'metadata',
  ...[
    'placement',
    'clusterResourceSelectors',
    'resourceSelectors',
    'policy.overrideRules.clusterSelector',
  ].map((field) => `spec.overrideSpec.${field}`),
]

const overrideSchema = z.object({ metadata: metadataSchema, spec: overrideSpecSchema })
const termsSchema = z.array(z.object({ labelSelector: selectorSchema.optional() }))
const rulesSchema = z.object({
  overrideRules: z
    .array(z.object({ clusterSelector: z.object({ clusterSelectorTerms: termsSchema }).nullish() }))
    .default([]),
})

export function parseOverride(item: unknown): OverrideSnapshot {
  const { metadata, spec } = overrideSchema.parse(item)
  const { name, namespace, labels } = metadata
  const { placement, clusterResourceSelectors, resourceSelectors, policy = {} } = spec.overrideSpec
  const selectors = (namespace ? resourceSelectors : clusterResourceSelectors) ?? []
  const { data, error } = rulesSchema.safeParse(policy)
  return {
    name,
    namespace,
    lineage: `${namespace ?? ''}/${labels?.[PARENT_OVERRIDE] ?? name}`,
    isLatest: labels?.[IS_LATEST] === 'true',
    placement,
    selects: selectors.map(({ group = '', version, kind, name = '' }) => ({
      apiVersion: formatApiVersion({ group, version }),
      kind,
      namespace,
      name,
    })),
    clusters: (data?.overrideRules ?? []).flatMap(({ clusterSelector }) => {
      // A rule without a selector is for no cluster, and one without terms is for all.
      const terms = clusterSelector?.clusterSelectorTerms
      return terms?.length === 0 ? [{}] : (terms ?? []).flatMap((term) => term.labelSelector ?? [])
    }),
    problem: error && describeIssues(error, ['spec', 'overrideSpec', 'policy']),
  }
}

/**
 * The latest snapshot of each override. KubeFleet takes the label off one snapshot before it makes
 * the next, and an override must not seem to have gone in between: its older snapshots then stay.
 */
export function inForce(snapshots: readonly OverrideSnapshot[]): OverrideSnapshot[] {
  const settled = new Set(snapshots.filter((one) => one.isLatest).map((one) => one.lineage))
  return snapshots.filter(({ isLatest, lineage }) => isLatest || !settled.has(lineage))
}

export function isFor({ placement, namespace }: OverrideSnapshot, owner: Metadata): boolean {
  if (!placement) return true
  const home = placement.scope === 'Namespaced' ? namespace : undefined
  return placement.name === owner.name && home === owner.namespace
}

/** The overrides that select something in a snapshot, in the order that a binding lists them. */
export function touching(
  overrides: readonly OverrideSnapshot[],
  { placed }: ResourceSnapshot,
): OverrideSnapshot[] {
  const keys = new Set(placed.map(placedKey))
  // A cluster override that selects a namespace reaches everything in it.
  for (const { namespace } of placed)
    if (namespace) keys.add(placedKey({ apiVersion: 'v1', kind: 'Namespace', name: namespace }))
  const order = ({ namespace = '', name }: OverrideSnapshot): string => `${namespace} ${name}`
  return overrides
    .filter(({ selects }) => selects.some((selected) => keys.has(placedKey(selected))))
    .sort((a, b) => (order(a) < order(b) ? -1 : 1))
}

function placedKey({ apiVersion, kind, namespace = '', name }: Placed): string {
  return `${apiVersion} ${kind} ${namespace} ${name}`
}

export function assign(
  snapshot: string,
  overrides: OverrideSnapshot[],
  cluster: Labels,
): Assignment {
  const own = overrides.filter(({ clusters }) => clusters.some((term) => matches(term, cluster)))
  return {
    resourceSnapshotName: snapshot,
    clusterResourceOverrideSnapshots: own.flatMap(({ name, namespace }) => (namespace ? [] : name)),
    resourceOverrideSnapshots: own.flatMap(({ name, namespace }) =>
      namespace ? { name, namespace } : [],
    ),
  }
}

export function readAssignment(spec: KubeFleetBindingSpec): Assignment {
  return {
    resourceSnapshotName: spec.resourceSnapshotName ?? '',
    clusterResourceOverrideSnapshots: spec.clusterResourceOverrideSnapshots ?? [],
    resourceOverrideSnapshots: spec.resourceOverrideSnapshots ?? [],
  }
}
