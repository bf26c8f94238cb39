import type { Controller } from '../../engine/contract/controller.ts'
import { readOnly } from '../../engine/needs.ts'
import { CONTROLLER_REVISIONS, PODS } from '../../kube/resources.ts'
import type { Rule } from '../../kube/rule.ts'
import { hasLabel } from '../../kube/selector.ts'
import { INSTANCE_ID } from './pods.ts'
import { advance, type CloneSetSubject, read } from './read.ts'
import { specSchema, statusSchema, V1ALPHA1, V1BETA1 } from './schema.ts'
import { step } from './step.ts'

const NEEDS: Rule[] = [
  ...[V1BETA1, V1ALPHA1].flatMap((resource): Rule[] => [
    { resource, verbs: ['list', 'watch', 'patch'] },
    { resource, subresource: 'status', verbs: ['patch'] },
  ]),
  {
    resource: PODS,
    verbs: ['list', 'watch', 'create', 'patch', 'delete'],
    watchOnly: hasLabel(INSTANCE_ID),
  },
  { resource: PODS, subresource: 'status', verbs: ['patch'] },
  { resource: CONTROLLER_REVISIONS, verbs: ['list', 'create', 'patch', 'delete'] },
]

/** Rolls the pods of OpenKruise CloneSets. */
export const cloneSet: Controller<CloneSetSubject> = {
  name: 'cloneset',
  interchangeable: true,
  needs: ({ managed }) => (managed ? NEEDS : readOnly(NEEDS)),
  read,
  step,
  advance,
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
