import type { Controller } from '../../engine/contract/controller.ts'
import {
  BINDINGS,
  bindingSpecSchema,
  bindingStatusSchema,
  ROLLOUTS,
  statusSchema,
  storedSpecSchema,
} from '../../fleet/schema.ts'
import { LEASE_PREFIX } from '../../fleet/tombstone.ts'
import { CONTROLLER_REVISIONS, LEASES } from '../../kube/resources.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { type RolloutSubject, read as readRollouts } from './read.ts'
import { step as stepRollout } from './step.ts'
import { uninstallHub } from './uninstall.ts'

const READY = '.status.conditions[?(@.type=="Ready")]'

/** Runs the budget over a rollout's bindings, and touches no member cluster. */
export const fleetHub: Controller<RolloutSubject> = {
  name: 'fleet',
  finalizes: true,
  read: readRollouts,
  step: stepRollout,
  uninstall: uninstallHub,
  needs: () => [
    { resource: ROLLOUTS, verbs: ['get', 'list', 'watch', 'patch'] },
    { resource: ROLLOUTS, subresource: 'status', verbs: ['patch'] },
    { resource: BINDINGS, verbs: ['get', 'list', 'watch', 'create', 'patch', 'delete'] },
    { resource: BINDINGS, subresource: 'status', verbs: ['patch'] },
    {
      resource: CONTROLLER_REVISIONS,
      verbs: ['list', 'create', 'delete'],
      namespaces: [SYSTEM_NAMESPACE],
    },
    {
      resource: LEASES,
      verbs: ['delete'],
      namespaces: [SYSTEM_NAMESPACE],
      namePrefix: LEASE_PREFIX,
    },
  ],
  kinds: [
    {
      versions: [ROLLOUTS],
      description: 'Objects to run in many clusters, rolled through them within a budget.',
      spec: storedSpecSchema,
      status: statusSchema,
      columns: [
        { name: 'Clusters', type: 'integer', jsonPath: '.status.clusters' },
        { name: 'Updated', type: 'integer', jsonPath: '.status.updatedClusters' },
        { name: 'Available', type: 'integer', jsonPath: '.status.availableClusters' },
        { name: 'Stage', type: 'string', jsonPath: '.status.stage' },
        { name: 'Ready', type: 'string', jsonPath: `${READY}.status` },
        { name: 'State', type: 'string', jsonPath: `${READY}.reason` },
        { name: 'Revision', type: 'string', jsonPath: '.status.revision' },
        { name: 'Message', type: 'string', jsonPath: `${READY}.message`, priority: 1 },
      ],
    },
    {
      versions: [BINDINGS],
      description: 'The revision of a FleetRollout that one cluster is to run. Headroom writes it.',
      spec: bindingSpecSchema,
      status: bindingStatusSchema,
      columns: [
        { name: 'Revision', type: 'string', jsonPath: '.spec.revision' },
        { name: 'State', type: 'string', jsonPath: '.status.state' },
        { name: 'Message', type: 'string', jsonPath: '.status.message' },
      ],
    },
  ],
}
