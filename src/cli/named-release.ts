/** The argument and flags of `history` and `undo`, which take a FleetRollout or a CloneSet. */
import * as z from 'zod'
import { CONTROLLERS } from '../controllers/index.ts'
import { isKind } from '../engine/index.ts'
import type { Connection } from '../kube/transport.ts'
import { dnsLabel } from '../protocol/names.ts'
import type { FlagTable, FlagValues } from './command.ts'
import { connectDirectly } from './connect/direct.ts'
import { HUB_OPTIONS } from './connect/fleet-rollout.ts'
import { openContexts } from './connect/kubeconfig.ts'
import { check, UsageError } from './usage.ts'

export const PLACE_OPTIONS = {
  ...HUB_OPTIONS,
  context: {
    ...HUB_OPTIONS.context,
    help: "The CloneSet's context, or the FleetRollout's hub. Default: the current one",
  },
  namespace: {
    type: 'string',
    short: 'n',
    value: 'NAMESPACE',
    help: "The CloneSet's namespace. Default: the context's",
  },
} as const satisfies FlagTable

/** Kubernetes' rule for the name of a custom resource. */
const setName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/, 'must be lower-case letters, digits, hyphens and dots')

/** Undefined if the argument names a FleetRollout. */
export function findNamedCloneSet(
  target: string,
  flags: FlagValues<typeof PLACE_OPTIONS>,
): { connection: Connection; namespace: string; name: string } | undefined {
  const [, kind = 'fleetrollout', name = target] = /^([^/]*)\/(.*)$/.exec(target) ?? []
  if (isKind(CONTROLLERS, 'FleetRollout', kind)) {
    if (flags.namespace === undefined) return undefined
    throw new UsageError(`a FleetRollout has no namespace; for a CloneSet, write cloneset/${name}`)
  }
  if (!isKind(CONTROLLERS, 'CloneSet', kind))
    throw new UsageError(
      `"${target}" must be NAME, fleetrollout/NAME or cloneset/NAME; no other kind will do`,
    )
  check('NAME', setName, name)
  const namespace = check('--namespace', dnsLabel.optional(), flags.namespace)
  const [context, ...others] = openContexts(flags)
  if (!context || others.length > 0) throw new UsageError('give --context once')
  return { connection: connectDirectly(context), namespace: namespace ?? context.namespace, name }
}
