/** The flags that decide what Headroom may do in a cluster. */
import * as z from 'zod'
import type { Permissions } from '../../engine/index.ts'
import { fleetAccessSchema } from '../../protocol/config.ts'
import { CONTROLLER_NAMES, controllerName } from '../../protocol/names.ts'
import type { FlagTable, FlagValues } from '../command.ts'
import { check, splitList } from '../usage.ts'

/** `run`, `proxy` and `manifests` share these, so that the proxy's rules and the RBAC agree. */
export const PERMISSION_OPTIONS = {
  manage: {
    type: 'string',
    multiple: true,
    value: 'A,B',
    help: `Controllers that may write to upstream's kinds: ${CONTROLLER_NAMES.join(', ')}`,
  },
  observe: { type: 'boolean', help: 'Write nothing at all' },
  'fleet-kinds': {
    type: 'string',
    multiple: true,
    value: 'A,B',
    help: 'Kinds that a FleetRollout may apply. Default: ordinary workload kinds',
  },
  'fleet-namespaces': {
    type: 'string',
    multiple: true,
    value: 'A,B',
    help: 'Namespaces that it may apply them in. Default: all but kube-*',
  },
} as const satisfies FlagTable

export function parsePermissions(values: FlagValues<typeof PERMISSION_OPTIONS>): Permissions {
  const { kinds, namespaces } = fleetAccessSchema.shape
  return {
    manage: check('--manage', z.array(controllerName), splitList(values.manage) ?? []),
    observe: values.observe ?? false,
    fleet: {
      kinds: check('--fleet-kinds', kinds, splitList(values['fleet-kinds'])),
      namespaces: check('--fleet-namespaces', namespaces, splitList(values['fleet-namespaces'])),
    },
  }
}
