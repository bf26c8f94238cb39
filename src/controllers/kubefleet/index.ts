/** Rolls the bindings of KubeFleet placements whose strategy is External, and explains the rest. */
import * as z from 'zod'
import { type Kind, type RolloutController, readOnly } from '../../engine/contract/index.ts'
import { objectSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import type { Rule } from '../../kube/rule.ts'
import { patch, type Write } from '../../kube/write.ts'
import { explain, remedies, statusFields } from './explain.ts'
import { GATES } from './gates.ts'
import { observe, type PlacementObservation, type PlacementSpec, parse } from './observe.ts'
import type { LoadedPlacement } from './placement.ts'
import { listAny, read } from './read.ts'
import { RECORD_KEY } from './record.ts'
import {
  bindingSpecSchema,
  CLUSTER_OVERRIDES,
  FAMILIES,
  type Family,
  MEMBER_CLUSTERS,
  overrideSpecSchema,
  placementSpecSchema,
  RESOURCE_OVERRIDES,
  servedVersions,
  snapshotSpecSchema,
  statusSchema,
} from './schema.ts'
import { housekeeping, write } from './writes.ts'

const OVERRIDES = [CLUSTER_OVERRIDES, RESOURCE_OVERRIDES]

const RULES: Rule[] = [
  ...FAMILIES.flatMap(({ placement, binding, snapshot }): Rule[] => [
    { resource: placement, verbs: ['list', 'watch', 'patch'] },
    { resource: binding, verbs: ['list', 'watch', 'patch', 'delete'] },
    { resource: binding, subresource: 'status', verbs: ['patch'] },
    { resource: snapshot, verbs: ['list', 'watch'] },
  ]),
  ...OVERRIDES.map((resource): Rule => ({ resource, verbs: ['list', 'watch'] })),
  // Not watched: every heartbeat of every member changes one.
  { resource: MEMBER_CLUSTERS, verbs: ['list'] },
]

const NEEDS = RULES.flatMap((rule): Rule[] => {
  const fallbacks = rule.subresource ? [] : servedVersions(rule.resource).slice(1)
  return [rule, ...fallbacks.map((resource): Rule => ({ resource, verbs: ['list'] }))]
})

export const kubeFleet: RolloutController<LoadedPlacement, PlacementSpec, PlacementObservation> = {
  name: 'kubefleet',
  needs: ({ managed }) => (managed ? NEEDS : readOnly(NEEDS)),
  read,
  parse,
  observe,
  gates: GATES,
  write,
  housekeeping,
  remedies,
  explain,
  statusFields,
  statusFormat: { annotation: RECORD_KEY },
  uninstall,
  kinds: [
    ...FAMILIES.flatMap(declareKinds),
    ...OVERRIDES.map((resource) => ({
      versions: [resource],
      description: 'One revision of an override, which changes objects for some clusters.',
      spec: overrideSpecSchema,
    })),
    {
      versions: [MEMBER_CLUSTERS],
      description: 'A cluster of the fleet. Overrides choose clusters by its labels.',
      spec: z.looseObject({}),
    },
  ],
}

function declareKinds({ placement, binding, snapshot }: Family): Kind[] {
  const short = (name: string): string[] => [placement.namespaced ? name : `c${name}`]
  return [
    {
      versions: [placement],
      description: 'Which objects go to which clusters, and how changes reach them.',
      spec: placementSpecSchema,
      status: statusSchema,
      shortNames: short('rp'),
    },
    {
      versions: [binding],
      description: 'One placement on one cluster.',
      spec: bindingSpecSchema,
      status: statusSchema,
      shortNames: short('rb'),
      columns: [
        { name: 'Cluster', type: 'string', jsonPath: '.spec.targetCluster' },
        { name: 'State', type: 'string', jsonPath: '.spec.state' },
        { name: 'ResourceSnapshot', type: 'string', jsonPath: '.spec.resourceSnapshotName' },
      ],
    },
    {
      versions: [snapshot],
      description: "One revision of a placement's objects, or a part of one.",
      spec: snapshotSpecSchema,
    },
  ]
}

async function uninstall(cluster: Reader): Promise<Write[]> {
  const writes: Write[] = []
  const forget = { metadata: { annotations: { [RECORD_KEY]: null } } }
  for (const { placement } of FAMILIES) {
    const found = await listAny(cluster, placement, { keep: ['metadata'] }, objectSchema.parse)
    for (const { metadata } of found)
      if (metadata.annotations?.[RECORD_KEY]) writes.push(patch(placement, metadata, forget))
  }
  return writes
}
