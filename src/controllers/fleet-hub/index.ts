/** Runs the budget over a FleetRollout's bindings on the hub. It touches no member cluster. */
import type { RolloutController } from '../../engine/contract/index.ts'
import { listFleetLeases } from '../../fleet/leases.ts'
import {
  BINDINGS,
  bindingSpecSchema,
  bindingStatusSchema,
  FINALIZER,
  ROLLOUTS,
  statusSchema,
  storedSpecSchema,
} from '../../fleet/schema.ts'
import { LEASE_PREFIX } from '../../fleet/tombstone.ts'
import { CONTROLLER_REVISIONS, LEASES } from '../../kube/resources.ts'
import { remove } from '../../kube/write.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { cleanup } from './cleanup.ts'
import { details } from './details.ts'
import { explain } from './explain.ts'
import { GATES } from './gates.ts'
import { notices } from './notices.ts'
import { type FleetObservation, observe, parse } from './observe.ts'
import { read } from './read.ts'
import type { FleetRollout } from './rollout.ts'
import type { ParsedSpec } from './spec.ts'
import { remedies, STATUS_FORMAT, statusFields } from './status.ts'
import { housekeeping, prerequisites, write } from './writes.ts'

const READY = '.status.conditions[?(@.type=="Ready")]'

export const fleetHub: RolloutController<FleetRollout, ParsedSpec, FleetObservation> = {
  name: 'fleet',
  read,
  parse,
  observe,
  gates: GATES,
  prerequisites,
  write,
  housekeeping,
  finalizer: { name: FINALIZER, on: [ROLLOUTS], cleanup },
  remedies,
  explain,
  statusFields,
  notices,
  details,
  statusFormat: STATUS_FORMAT,
  uninstall: async (hub) => {
    const { tombstones, freezes } = await listFleetLeases(hub)
    return [...tombstones, ...freezes].map(({ metadata }) => remove(LEASES, metadata))
  },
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
        { name: 'FleetRevision', type: 'string', jsonPath: '.status.revision' },
        { name: 'Message', type: 'string', jsonPath: `${READY}.message`, priority: 1 },
      ],
    },
    {
      versions: [BINDINGS],
      description: 'The revision of a FleetRollout that one cluster is to run. Headroom writes it.',
      spec: bindingSpecSchema,
      status: bindingStatusSchema,
      columns: [
        { name: 'FleetRevision', type: 'string', jsonPath: '.spec.revision' },
        { name: 'State', type: 'string', jsonPath: '.status.state' },
        { name: 'Message', type: 'string', jsonPath: '.status.message' },
      ],
    },
  ],
}
