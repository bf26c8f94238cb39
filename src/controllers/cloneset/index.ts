/** Rolls the pods of OpenKruise CloneSets. */
import { type RolloutController, readOnly } from '../../engine/contract/index.ts'
import { CONTROLLER_REVISIONS, NODES, PODS, VOLUME_CLAIMS } from '../../kube/resources.ts'
import type { Rule } from '../../kube/rule.ts'
import { hasLabel } from '../../kube/selector.ts'
import { verifyLabels } from './failed-at-start.ts'
import { handBack } from './hand-back.ts'
import { INSTANCE_ID } from './names.ts'
import { observe, parse, type SetObservation } from './observe.ts'
import { applyHousekeeping, applyMoves, type CloneSet, read } from './read.ts'
import { listReleases } from './releases.ts'
import { specSchema, statusSchema, V1ALPHA1, V1BETA1 } from './schema.ts'
import type { SetSpec } from './spec.ts'
import { explain, remedies, STATUS_FORMAT, statusFields } from './status.ts'
import { housekeeping, prerequisites, write } from './writes.ts'

const NEEDS: Rule[] = [
  ...[V1BETA1, V1ALPHA1].flatMap((resource): Rule[] => [
    { resource, verbs: ['list', 'watch', 'patch'] },
    { resource, subresource: 'status', verbs: ['patch'] },
    // Some clusters, OpenShift among them, ask this of whoever sets `blockOwnerDeletion`.
    { resource, subresource: 'finalizers', verbs: ['update'] },
  ]),
  {
    resource: PODS,
    verbs: ['list', 'watch', 'create', 'patch', 'delete'],
    watchOnly: hasLabel(INSTANCE_ID),
  },
  { resource: PODS, subresource: 'status', verbs: ['patch'] },
  { resource: PODS, subresource: 'resize', verbs: ['patch'] },
  { resource: VOLUME_CLAIMS, verbs: ['list', 'create', 'patch', 'delete'] },
  { resource: NODES, verbs: ['list'] },
  { resource: CONTROLLER_REVISIONS, verbs: ['list', 'create', 'patch', 'delete'] },
]

export const cloneSet: RolloutController<CloneSet, SetSpec, SetObservation> = {
  name: 'cloneset',
  needs: ({ managed }) => (managed ? NEEDS : readOnly(NEEDS)),
  read,
  cachedMembers: PODS,
  parse,
  observe,
  prerequisites,
  write,
  housekeeping,
  verifyAdmission: ({ spec }, reply) => verifyLabels(spec.selector, reply),
  applyMoves,
  applyHousekeeping,
  remedies,
  explain,
  statusFields,
  details: (_, set) => (set ? { history: listReleases(set.history, set.before) } : {}),
  statusFormat: STATUS_FORMAT,
  uninstall: handBack,
  kinds: [
    {
      versions: [V1ALPHA1, V1BETA1],
      description: 'A set of identical pods, rolled within a budget.',
      spec: specSchema,
      status: statusSchema,
      shortNames: ['clone'],
      scale: {
        specReplicasPath: '.spec.replicas',
        statusReplicasPath: '.status.replicas',
        labelSelectorPath: '.status.labelSelector',
      },
      columns: [
        { name: 'Desired', type: 'integer', jsonPath: '.spec.replicas' },
        { name: 'Updated', type: 'integer', jsonPath: '.status.updatedReplicas' },
        { name: 'Available', type: 'integer', jsonPath: '.status.availableReplicas' },
        { name: 'Total', type: 'integer', jsonPath: '.status.replicas' },
        {
          name: 'State',
          type: 'string',
          jsonPath: '.status.conditions[?(@.type=="Ready")].reason',
        },
      ],
    },
  ],
}
