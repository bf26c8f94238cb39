/** `headroom freeze` and `headroom unfreeze`: write and delete the Leases that stand for freezes. */
import * as z from 'zod'
import { listSome } from '../../budget/index.ts'
import { listBindings, selectableLabels } from '../../fleet/bindings.ts'
import {
  type Freeze,
  type FreezeScope,
  formatUnfreeze,
  isInForce,
  toFreezeMetadata,
} from '../../fleet/freeze.ts'
import { listFleetLeases } from '../../fleet/leases.ts'
import { CLUSTER_LABEL } from '../../fleet/schema.ts'
import { readDuration } from '../../kube/duration.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import { timestamp } from '../../kube/object.ts'
import { LEASES } from '../../kube/resources.ts'
import { formatSelector, matches } from '../../kube/selector.ts'
import { isSuccess, replyFailure } from '../../kube/transport.ts'
import { create, remove, type Write } from '../../kube/write.ts'
import { dnsLabel } from '../../protocol/names.ts'
import { defineCommand, type FlagTable, type FlagValues } from '../command.ts'
import { HUB_OPTIONS, type Hub, openHub, readRollout } from '../connect/fleet-rollout.ts'
import { parseSelector } from '../label-selector.ts'
import { printable, printProblems } from '../output/terminal.ts'
import { parseRolloutName } from '../rollout-name.ts'
import { check, UsageError } from '../usage.ts'

const SCOPE_OPTIONS = {
  selector: {
    type: 'string',
    short: 'l',
    multiple: true,
    value: 'SELECTOR',
    help: 'Only the clusters with these labels. Default: every cluster',
  },
  cluster: {
    type: 'string',
    multiple: true,
    value: 'CLUSTER',
    help: 'Only this cluster. May be repeated',
  },
  ...HUB_OPTIONS,
} as const satisfies FlagTable

const reasonSchema = z
  .string({ error: 'is needed: whoever is held up by the freeze reads it' })
  .transform((text) => text.replace(/[\s\p{Cc}]+/gu, ' ').trim())
  .pipe(z.string().min(1, 'must not be empty').max(200, 'must be at most 200 characters'))

export const freeze = defineCommand({
  summary: 'Stop every write of a FleetRollout, or of all, in some clusters or in all',
  argument: '[NAME]',
  options: {
    reason: { type: 'string', value: 'TEXT', help: 'Shown wherever the freeze holds something' },
    until: {
      type: 'string',
      value: 'TIME|DURATION',
      help: 'Such as 2030-01-04T08:00:00+01:00, or 36h. Default: until it is lifted',
    },
    ...SCOPE_OPTIONS,
  },
  examples: [
    'headroom freeze -l tier=prod --until 4d --reason "Holidays" --context hub',
    'headroom freeze web --cluster eu --reason "Incident 42"',
  ],
  async run(flags, target) {
    const now = Date.now()
    const scopes = parseScopes(flags, target)
    const reason = check('--reason', reasonSchema, flags.reason)
    const until = flags.until === undefined ? undefined : timestamp(parseEnd(flags.until, now))
    const hub = openHub(flags)
    for (const scope of scopes) {
      const clusters = await listCovered(hub, scope)
      const metadata = toFreezeMetadata({ ...scope, reason, until })
      await send(hub, { ...create(LEASES, { metadata }), verb: 'apply' })
      console.log(`Frozen until ${until ?? 'it is lifted'}: ${describeScope(scope)}.`)
      if (clusters.length > 0) console.log(`Today that is ${listSome(clusters, String, ', ', 20)}.`)
      else
        printProblems([`warning: that covers no cluster which has a rollout of ${hub.name} today`])
      console.log(`To lift it: ${formatUnfreeze(scope)}`)
    }
    const { freezes } = await listFleetLeases(hub.client)
    for (const ended of freezes.filter((one) => !isInForce(one, now))) await lift(hub, ended)
    return 0
  },
})

export const unfreeze = defineCommand({
  summary: 'Lift the freeze of just that scope or, if there is none, every freeze within it',
  argument: '[NAME]',
  options: SCOPE_OPTIONS,
  examples: ['headroom unfreeze -l tier=prod --context hub', 'headroom unfreeze web --cluster eu'],
  async run(flags, target) {
    const scopes = parseScopes(flags, target)
    const hub = openHub(flags)
    const { freezes } = await listFleetLeases(hub.client)
    const inForce = freezes.filter((one) => isInForce(one, Date.now()))
    const lifted = new Set(scopes.flatMap((scope) => chooseLifted(inForce, scope)))
    const others = inForce.filter((one) => !lifted.has(one))
    for (const one of freezes) if (!others.includes(one)) await lift(hub, one)

    const show = (one: Freeze): string => printable(`${describeScope(one)} (${one.reason})`)
    for (const one of lifted) console.log(`Lifted: ${show(one)}`)
    for (const one of others) console.log(`Still frozen: ${show(one)}\n  ${formatUnfreeze(one)}`)
    if (inForce.length === 0) console.log(`Nothing is frozen on ${hub.name}.`)
    if (lifted.size === 0 && others.length > 0)
      throw rejected('no freeze has that scope; lift one with the command that is listed under it')
    return 0
  },
})

function parseScopes(
  { selector, cluster }: FlagValues<typeof SCOPE_OPTIONS>,
  target: string | undefined,
): FreezeScope[] {
  if (selector && cluster) throw new UsageError('give --selector or --cluster, not both')
  const rollout = target === undefined ? undefined : parseRolloutName(target)
  const selectors = cluster?.map((name) => ({
    matchLabels: { [CLUSTER_LABEL]: check('--cluster', dnsLabel, name) },
  })) ?? [selector ? parseSelector('--selector', selector.join()) : {}]
  return selectors.map((clusterSelector) => ({ rollout, clusterSelector }))
}

/** A time needs its zone, since the machine that runs this may be in any. A date alone is 00:00 UTC. */
function parseEnd(text: string, now: number): number {
  const isTime = z
    .union([
      z.iso.datetime({ offset: true }),
      z.iso.datetime({ offset: true, precision: -1 }),
      z.iso.date(),
    ])
    .safeParse(text).success
  const end = isTime ? Date.parse(text) : now + (readDuration(text) ?? Number.NaN)
  if (!(end < Date.parse('9999-01-01'))) {
    throw new UsageError(
      `--until: "${text}" must be a time with its zone, such as 2030-01-04T08:00:00+01:00, or a duration, such as 90m or 4d`,
    )
  }
  if (end <= now) throw new UsageError(`--until: "${text}" has passed already`)
  // A stored time has whole seconds, and a freeze must not end early.
  return end + 999
}

/** A misspelt name or the wrong context would otherwise give a freeze that holds nothing. */
async function listCovered(hub: Hub, { rollout, clusterSelector }: FreezeScope): Promise<string[]> {
  if (rollout) await readRollout(hub, rollout)
  const bindings = await listBindings(hub.client)
  if (!bindings) throw rejected(`${hub.name} has no FleetRollouts; name the hub with --context`)
  const covered = bindings
    .map(({ spec }) => spec)
    .filter((spec) => (rollout ?? spec.rollout) === spec.rollout)
    .filter(({ cluster: name, clusterLabels: labels }) =>
      matches(clusterSelector, selectableLabels({ name, labels })),
    )
  return [...new Set(covered.map(({ cluster }) => cluster))].sort()
}

function chooseLifted(freezes: Freeze[], scope: FreezeScope): Freeze[] {
  const exact = freezes.filter((one) => formatUnfreeze(one) === formatUnfreeze(scope))
  const selector = formatSelector(scope.clusterSelector)
  const within = freezes.filter(
    ({ rollout, clusterSelector }) =>
      (scope.rollout ?? rollout) === rollout &&
      ['', formatSelector(clusterSelector)].includes(selector),
  )
  return exact.length > 0 ? exact : within
}

function describeScope({ rollout, clusterSelector }: FreezeScope): string {
  const selector = formatSelector(clusterSelector)
  const cluster = clusterSelector.matchLabels?.[CLUSTER_LABEL]
  const where = cluster
    ? `cluster ${cluster}`
    : selector
      ? `the clusters with ${selector}`
      : 'every cluster'
  return `${rollout ? `fleetrollout/${rollout}` : 'every rollout'} in ${where}`
}

function lift(hub: Hub, { metadata }: Freeze): Promise<void> {
  return send(hub, remove(LEASES, metadata))
}

async function send(hub: Hub, write: Write): Promise<void> {
  const reply = await hub.client.write(write, crypto.randomUUID())
  if (isSuccess(reply) || (write.verb === 'delete' && reply.status === 404)) return
  const { kind, message } = replyFailure(reply)
  throw new Failure(
    kind,
    `could not ${write.verb} Lease ${write.namespace}/${write.name}: ${message}`,
  )
}
