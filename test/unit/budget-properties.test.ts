import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { rollout, SECOND } from './budget-model.ts'

const holds = (...args) => fc.assert(fc.property(...args), { seed: 20_261_225, numRuns: 3000 })
const upTo = (max) => fc.integer({ min: 0, max })
const ago = upTo(100).map((seconds) => -seconds * SECOND)
const named = (list) => list.map((member, index) => ({ id: `m${index}`, ...member }))

const ownMethod = {
  update: fc.constantFrom(undefined, undefined, 'replace', 'in-place'),
  cost: upTo(2),
  updateRank: fc.option(upTo(2), { nil: undefined }),
}

const anyMembers = fc
  .array(
    fc.record({
      revision: fc.constantFrom('v0', 'v1', 'v2'),
      standing: fc.constantFrom(undefined, undefined, undefined, 'unwanted'),
      health: fc.constantFrom(
        'serving',
        'serving',
        'serving',
        'serving',
        'unknown',
        'unreachable',
        'starting',
        'changing',
        'down',
        'failed',
        'leaving',
      ),
      since: ago,
      changedAt: ago,
      hasServed: fc.boolean(),
      ...ownMethod,
      gate: fc.constantFrom(undefined, undefined, undefined, undefined, {
        reason: 'Stage',
        message: 'waits',
      }),
    }),
    { maxLength: 14, size: 'max' },
  )
  .map(named)

const limits = {
  target: upTo(10),
  maxUnavailable: upTo(4),
  maxSurge: upTo(3),
  partition: fc.oneof(fc.constant(0), upTo(11)),
}
const anyPolicy = fc.record({
  ...limits,
  update: fc.constantFrom('replace', 'in-place', 'on-delete'),
  paused: fc.constantFrom(false, false, true),
  maxFailures: fc.constantFrom(0, 2, Infinity),
  minReady: fc.constantFrom(0, 30 * SECOND),
  progressDeadline: fc.constantFrom(undefined, 50 * SECOND),
  deletionTimeout: fc.constantFrom(0, 50 * SECOND),
})

const isAvailable = (member, { minReady }) =>
  member.health === 'serving' && member.since + minReady <= 0
const isCurrent = (member) => !member.standing && member.revision === 'v2'
const targets = (moves) =>
  new Set(moves.filter(({ action }) => action !== 'create').map(({ member }) => member))

/** The lowest that the floor can be, worked out here without the core. */
function lowestFloor(members, policy) {
  const broken = members.filter(
    (member) =>
      isCurrent(member) && ['failed', 'down', 'starting', 'changing'].includes(member.health),
  )
  const writeOffs = Math.min(broken.length, policy.maxFailures)
  const mayLackSurge = policy.maxSurge === 0 || policy.update === 'in-place'
  return policy.target - Math.max(policy.maxUnavailable, Number(mayLackSurge)) - writeOffs
}

test('no move takes an available member below the floor, however many passes overlap', async () => {
  await holds(anyMembers, anyPolicy, anyPolicy, (members, earlier, policy) => {
    const granted = rollout(members, earlier)
      .decide()
      .moves.map((move) => ({ ...move, expiresAt: 0, lapsesAt: SECOND }))
    for (const inFlight of [[], granted]) {
      const { moves, ledger } = rollout(members, policy).decide({ granted: inFlight })
      const available = members.filter((member) => isAvailable(member, policy))
      if (!available.some(({ id }) => targets(moves).has(id))) continue
      const left = available.filter(({ id }) => !targets([...moves, ...inFlight]).has(id)).length
      expect(left).toBeGreaterThanOrEqual(Math.max(ledger.floor, lowestFloor(members, policy)))
    }
  })
})

test('no create goes above the ceiling, even if none of the deletes lands', async () => {
  await holds(anyMembers, anyPolicy, anyPolicy, (members, earlier, policy) => {
    const granted = rollout(members, { ...earlier, spares: (index) => `granted${index}` })
      .decide()
      .moves.map((move) => ({ ...move, expiresAt: 0, lapsesAt: SECOND }))
    for (const inFlight of [[], granted]) {
      const created = (moves) =>
        moves.filter(({ action }) => action === 'create').map(({ member }) => member)
      const { moves } = rollout(members, policy).decide({ granted: inFlight })
      if (created(moves).length === 0) continue
      const placed = members.filter(
        ({ health, since }) => health !== 'leaving' || since + policy.deletionTimeout > 0,
      )
      expect(placed.length + new Set(created([...moves, ...inFlight])).size).toBeLessThanOrEqual(
        policy.target + policy.maxSurge,
      )
    }
  })
})

test('the order of the members changes nothing', async () => {
  const shuffled = anyMembers.chain((members) =>
    fc.tuple(fc.constant(members), fc.shuffledSubarray(members, { minLength: members.length })),
  )
  await holds(shuffled, anyPolicy, ([members, other], policy) => {
    expect(rollout(other, policy).decide()).toEqual(rollout(members, policy).decide())
  })
})

test('no move touches a gated or leaving member, and a paused rollout makes none current', async () => {
  await holds(anyMembers, anyPolicy, (members, policy) => {
    const { moves } = rollout(members, policy).decide()
    expect(
      members.filter(
        ({ id, gate, health }) => targets(moves).has(id) && (gate || health === 'leaving'),
      ),
    ).toEqual([])
    if (policy.paused) expect(moves.filter(({ revision }) => revision === 'v2')).toEqual([])
  })
})

test('whatever is not moving names a deadline ahead or a way out', async () => {
  await holds(anyMembers, anyPolicy, (members, policy) => {
    const { moves, ledger } = rollout(members, policy).decide()
    expect(ledger.nextDeadline ?? 1).toBeGreaterThan(0)
    if (moves.length > 0 || ledger.verdict === 'Complete') return
    expect(ledger.nextDeadline ?? ledger.waysOut[0]).toBeDefined()
  })
})

const soundMembers = fc
  .array(
    fc.oneof(
      fc.record({
        revision: fc.constantFrom('v1', 'v2'),
        health: fc.constantFrom('serving', 'starting'),
        since: ago,
        changedAt: ago,
      }),
      fc.record({
        revision: fc.constant('v1'),
        standing: fc.constantFrom(undefined, 'unwanted'),
        health: fc.constantFrom('serving', 'down'),
        ...ownMethod,
        since: ago,
        changedAt: ago,
      }),
    ),
    { maxLength: 14, size: 'max' },
  )
  .map(named)

test('a good release converges from any start', async () => {
  const policies = fc.record({
    ...limits,
    partition: fc.constant(0),
    update: fc.constantFrom('replace', 'in-place'),
  })
  await holds(soundMembers, policies, (members, policy) => {
    const model = rollout(members, policy)
    expect(model.settle().verdict).toBe('Complete')
    expect(model.revisions()).toEqual(policy.target > 0 ? { v2: policy.target } : {})
  })
})

test('a bad release comes to rest, and never loops', async () => {
  await holds(
    soundMembers,
    anyPolicy,
    fc.constantFrom('serving', 'down'),
    fc.constantFrom('down', 'failed'),
    (members, policy, v1, v2) => {
      const model = rollout(members, policy, { v1, v2 })
      model.settle()
      expect(model.moved('create').length).toBeLessThanOrEqual(
        3 * (policy.target + policy.maxSurge),
      )
    },
  )
})
