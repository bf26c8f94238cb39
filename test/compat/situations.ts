/** Generated input for `decide`, with every field that 0.1.0 knew and none that came later. */
import * as fc from 'fast-check'

const NOW = 1_000_000
const IDS = [...'abcdefgh']
const SPARE_IDS = ['new-0', 'new-1', 'new-2']

const oneOf = fc.constantFrom
const rarely = (arbitrary) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: 5 }, { arbitrary, weight: 1 })
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 })
const record = (fields) => fc.record(fields, { noNullPrototype: true })

const past = oneOf(0, 1000, 5000, 60_000, 700_000).map((age) => NOW - age)
const nearby = oneOf(-5000, 0, 5000, 30_000).map((offset) => NOW + offset)
const duration = oneOf(0, 5000, 600_000)
const amount = oneOf(0, 1, 2, 3, '0%', '25%', '50%', '100%')
const revision = oneOf('v1', 'v2')

const gate = record({
  reason: oneOf('AwaitingApproval', 'ChangeFreeze'),
  message: fc.constant('is held back'),
  until: maybe(nearby),
  approval: maybe(fc.boolean()),
  wayOut: maybe(fc.constant('open the gate')),
})

const member = record({
  id: oneOf(...IDS),
  standing: oneOf('current', 'current', 'outdated', 'outdated', 'unwanted'),
  health: fc.oneof(
    fc.constant('serving'),
    oneOf('serving', 'unknown', 'unreachable', 'starting', 'changing', 'down', 'failed', 'leaving'),
  ),
  since: past,
  changedAt: past,
  hasServed: maybe(fc.boolean()),
  detail: rarely(fc.constant('CrashLoopBackOff')),
  gate: rarely(gate),
  requested: rarely(fc.boolean()),
  cost: rarely(fc.integer({ min: -2, max: 2 })),
})

const policy = record({
  target: fc.nat(8),
  maxUnavailable: amount,
  maxSurge: maybe(amount),
  partition: rarely(amount),
  maxStarting: rarely(amount),
  rounding: oneOf('up', 'down-when-surging'),
  update: oneOf('replace', 'in-place', 'on-delete'),
  spares: fc.oneof(
    fc.constant((index) => `new-${index}`),
    fc.uniqueArray(record({ id: oneOf(...SPARE_IDS), gate: rarely(gate) }), {
      selector: ({ id }) => id,
    }),
  ),
  revision: fc.constant('v2'),
  lastGood: maybe(revision),
  paused: rarely(fc.boolean()),
  maxFailures: maybe(oneOf(0, 1, Infinity)),
  minReady: maybe(duration),
  progressDeadline: maybe(duration),
  deletionTimeout: maybe(duration),
  unreachableTimeout: maybe(duration),
  deferred: rarely(fc.nat(2)),
  noun: rarely(fc.constant('pod')),
  outcome: rarely(fc.constant('moved')),
})

const grant = fc
  .tuple(
    fc.oneof(
      record({ action: oneOf('create'), member: oneOf(...SPARE_IDS), revision }),
      record({ action: oneOf('update'), member: oneOf(...IDS), revision }),
      record({ action: oneOf('delete'), member: oneOf(...IDS) }),
    ),
    nearby,
  )
  .map(([move, expiresAt]) => ({ ...move, expiresAt, lapsesAt: expiresAt + 30_000 }))

const refusal = record({
  member: maybe(oneOf(...IDS)),
  revision: maybe(revision),
  message: fc.constant('exceeded quota'),
  retryAt: nearby,
})

const situation = record({
  members: fc.uniqueArray(member, { selector: ({ id }) => id }),
  policy,
  granted: rarely(fc.uniqueArray(grant, { selector: (one) => one.member, maxLength: 3 })),
  refused: rarely(fc.array(refusal, { maxLength: 2 })),
  now: fc.constant(NOW),
})

export const situations = await fc.sample(situation, { seed: 1, numRuns: 3000 })
