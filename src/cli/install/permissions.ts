/** What Headroom may do in a cluster, as flags or the configuration give it. */
import * as z from 'zod'
import type { Permissions } from '../../engine/index.ts'
import { allowedBy } from '../../fleet/allowed.ts'
import { formatApiVersion } from '../../kube/object.ts'
import { fleetAccessSchema } from '../../protocol/config.ts'
import { CONTROLLER_NAMES, controllerName } from '../../protocol/names.ts'
import type { FlagTable, FlagValues } from '../command.ts'
import type { LocalConfig } from '../config-file.ts'
import { check, splitList, UsageError } from '../usage.ts'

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
    help: 'Kinds that a FleetRollout may apply, or all. Default: ordinary workload kinds',
  },
  'fleet-namespaces': {
    type: 'string',
    multiple: true,
    value: 'A,B',
    help: 'Namespaces that it may apply them in. Default: all but kube-* and our own',
  },
} as const satisfies FlagTable

type PermissionFlags = FlagValues<typeof PERMISSION_OPTIONS>

export function parsePermissions(values: PermissionFlags): Permissions {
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

/** The flags that give these permissions, one argument each. */
export function formatPermissions({ manage, observe, fleet }: Permissions): string[] {
  return [
    manage.length > 0 && `--manage=${manage.join(',')}`,
    fleet.kinds && `--fleet-kinds=${fleet.kinds.join(',')}`,
    fleet.namespaces && `--fleet-namespaces=${fleet.namespaces.join(',')}`,
    observe && '--observe',
  ].filter((flag) => typeof flag === 'string')
}

/** One cluster's permissions from the configuration. A flag may repeat what that says, and may not differ. */
export function readPermissions(
  { clusters, observe }: LocalConfig,
  name: string,
  flags: PermissionFlags & { config?: string },
): Permissions {
  const cluster = clusters.find((listed) => listed.name === name)
  if (!cluster) {
    const names = clusters.map((listed) => listed.name).join(', ') || '(none)'
    throw new UsageError(`${flags.config} lists no cluster named "${name}"; it has: ${names}`)
  }
  const configured = { manage: cluster.manage, observe, fleet: cluster.fleet }
  const [given, wanted] = [normalize(parsePermissions(flags)), normalize(configured)]
  for (const flag of Object.keys(PERMISSION_OPTIONS) as (keyof PermissionFlags)[]) {
    if (flags[flag] === undefined || given[flag] === wanted[flag]) continue
    const says = formatPermissions(configured).find((text) => text.startsWith(`--${flag}`))
    throw new UsageError(
      `--${flag} contradicts ${flags.config}, which gives cluster ${name} ${says ?? 'the default'}; leave the flag out, or change the file`,
    )
  }
  return configured
}

/** What each flag comes to, so that two spellings of one setting compare equal. */
function normalize({ manage, observe, fleet }: Permissions): Record<keyof PermissionFlags, string> {
  const { resources, anyKind, namespaces } = allowedBy(fleet)
  const kinds = resources.map((resource) => `${formatApiVersion(resource)}/${resource.plural}`)
  const join = (items: readonly string[]): string => [...new Set(items)].sort().join()
  return {
    manage: join(manage),
    observe: String(observe),
    'fleet-kinds': join(anyKind ? ['all', ...kinds] : kinds),
    'fleet-namespaces': join(namespaces),
  }
}
