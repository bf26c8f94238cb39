/** Makes one cluster match its bindings, and reports on them, even that it was unreachable. */
import type { Reconciler } from '../../engine/contract/index.ts'
import { allowedBy, allowedRules } from '../../fleet/allowed.ts'
import { LEASE_PREFIX } from '../../fleet/tombstone.ts'
import { LEASES } from '../../kube/resources.ts'
import { INVENTORY_NAMESPACE } from './inventory.ts'
import { plan } from './plan.ts'
import { read } from './read.ts'
import { STATUS_FORMAT } from './report.ts'
import { uninstall } from './uninstall.ts'
import type { BoundRollout } from './view.ts'

export const fleetMember: Reconciler<BoundRollout> = {
  name: 'fleet',
  read,
  plan,
  statusFormat: STATUS_FORMAT,
  uninstall,
  needs: ({ fleet }) => [
    ...allowedRules(allowedBy(fleet)),
    {
      resource: LEASES,
      verbs: ['delete'],
      namespaces: [INVENTORY_NAMESPACE],
      namePrefix: LEASE_PREFIX,
    },
  ],
  kinds: [],
}
