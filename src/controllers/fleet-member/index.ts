import type { Controller } from '../../engine/contract/controller.ts'
import { LEASE_PREFIX } from '../../fleet/tombstone.ts'
import { LEASES } from '../../kube/resources.ts'
import { allowedBy, rulesOf } from './allowed.ts'
import { INVENTORY_NAMESPACE } from './inventory.ts'
import { type Placement, read as readPlacements } from './read.ts'
import { step as stepPlacement } from './step.ts'
import { uninstallMember } from './uninstall.ts'

/** Makes one cluster match its bindings, and reports on them, even that it was unreachable. */
export const fleetMember: Controller<Placement> = {
  name: 'fleet',
  unbudgeted: true,
  read: readPlacements,
  step: stepPlacement,
  uninstall: uninstallMember,
  needs: ({ fleet }) => [
    ...rulesOf(allowedBy(fleet)),
    {
      resource: LEASES,
      verbs: ['delete'],
      namespaces: [INVENTORY_NAMESPACE],
      namePrefix: LEASE_PREFIX,
    },
  ],
  kinds: [],
}
