/**
 * A user's program, written against the types of 0.1.0. It is compiled and never run. If today's
 * types refuse it, mend the types and leave the program as it is.
 */
import type * as budget from 'kube-headroom/budget'
import {
  bareLedger,
  decide,
  describeHolder,
  earliest,
  hasSoaked,
  listSome,
  plural,
  seatMembers,
  setAsideAt,
  stateOf,
  updateQuota,
} from 'kube-headroom/budget'
import { type Config, createWorker, type Env, type Worker } from 'kube-headroom/worker'

const quarter: budget.Amount = '25%'
const standing: budget.Standing = 'outdated'
const health: budget.Health = 'serving'
const gate: budget.Gate = {
  reason: 'ChangeFreeze',
  message: 'is frozen',
  until: 9,
  approval: true,
  wayOut: 'end the freeze',
}
const member: budget.Member = {
  id: 'a',
  standing,
  health,
  since: 0,
  changedAt: 0,
  hasServed: true,
  detail: 'fine',
  gate,
  requested: false,
  cost: 1,
}
const spare: budget.Spare = { id: 'b', gate }
const least: budget.Policy = {
  target: 2,
  maxUnavailable: 1,
  rounding: 'up',
  update: 'replace',
  spares: (index) => `new-${index}`,
  revision: 'v2',
}
const policy: budget.Policy = {
  ...least,
  maxSurge: quarter,
  partition: 0,
  maxStarting: 1,
  rounding: 'down-when-surging',
  update: 'in-place',
  spares: [spare],
  lastGood: 'v1',
  paused: false,
  maxFailures: 0,
  minReady: 1,
  progressDeadline: 1,
  deletionTimeout: 1,
  unreachableTimeout: 1,
  deferred: 0,
  noun: 'host',
  outcome: 'patched',
}
const move: budget.Move = { action: 'update', member: 'a', revision: 'v2' }
const grant: budget.Grant = { ...move, expiresAt: 1, lapsesAt: 2 }
const refusal: budget.Refusal = { member: 'a', revision: 'v2', message: 'no', retryAt: 1 }
const situation: budget.Situation = {
  members: [member],
  policy,
  granted: [grant],
  refused: [refusal],
  now: 0,
}

const decision: budget.Decision = decide(situation)
const ledger: budget.Ledger = decision.ledger
const holder: budget.Holder = { member: 'a', state: 'absent', reason: 'is late', until: 1 }

export const verdict: budget.Verdict = ledger.verdict
export const moves: budget.Move[] = decision.moves
export const own: budget.Ledger = bareLedger('Waiting', 'ChangeFreeze', 'Frozen.')
export const soaked: boolean = hasSoaked(0, undefined, 1)
export const deadline: number | undefined = earliest([ledger.nextDeadline, holder.until])
export const states: (budget.State | 'absent')[] = [
  stateOf(member, policy, 0),
  ...ledger.holders.map(({ state }) => state),
  ...seatMembers(situation).map(({ state }) => state),
]
export const figures: number[] = [
  ledger.target,
  ledger.maxUnavailable,
  ledger.maxSurge,
  ledger.partition,
  ledger.floor,
  ledger.ceiling,
  ledger.available,
  ledger.total,
  ledger.room.down + ledger.room.up,
  ...ledger.tally.map(({ count }) => count),
  ...seatMembers(situation).map((seat) => setAsideAt(seat, policy)),
  updateQuota(4, quarter),
]
export const texts: string[] = [
  ledger.reason,
  ledger.message,
  ledger.revision,
  ...ledger.abandoned,
  ...ledger.notes,
  ...ledger.waysOut,
  ...ledger.holders.map(({ reason }) => reason),
  listSome([holder], describeHolder),
  plural(2, 'host'),
]

const config: Config = {
  observe: false,
  intervalSeconds: 60,
  subrequests: 50,
  maxDrainDelaySeconds: 600,
  clusters: [
    { name: 'hub', url: 'https://hub.example.com' },
    {
      name: 'eu',
      url: 'https://eu.example.com',
      labels: { tier: 'prod' },
      manage: ['cloneset', 'sandbox-update', 'sandbox-disruption', 'fleet', 'kubefleet'],
      hub: 'hub',
      fleet: { kinds: ['default'], namespaces: ['shop'] },
      epoch: 1,
      bearerTokenSecret: 'EU_TOKEN',
      access: { clientIdSecret: 'ACCESS_ID', clientSecretSecret: 'ACCESS_SECRET' },
    },
  ],
}
const worker: Worker = createWorker(config)
const queue = { sendBatch: async () => {} }
const env: Env = { SWEEPS: queue, CUES: queue, HEADROOM_SECRET: 'secret' }

export async function callEachHandler(request: Request): Promise<Response> {
  await worker.scheduled({}, env)
  await worker.queue({ messages: [{ body: {} }] }, env)
  return worker.fetch(request, env)
}
