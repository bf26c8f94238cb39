import { describe, expect, test } from 'vitest'
import { members, rollout, SECOND } from './budget-model.ts'

const IN_PLACE = { update: 'in-place', rounding: 'up', spares: [] }
const ids = (moves) => moves.map(({ member }) => member)

describe('failures', () => {
  const batch = (maxFailures) =>
    rollout(
      members('s', 5),
      { ...IN_PLACE, target: 5, maxUnavailable: 1, maxFailures },
      { v2: 'failed' },
    )

  test('do not stall a batch: every member is tried, one at a time', () => {
    const model = batch(Infinity)
    expect(model.settle()).toMatchObject({ verdict: 'Complete', reason: 'FailuresTolerated' })
    expect(model.waves.map(ids)).toEqual([['s0'], ['s1'], ['s2'], ['s3'], ['s4']])
  })

  test.each([
    [0, 1],
    [2, 3],
  ])('with maxFailures %i stop it after %i', (maxFailures, tried) => {
    const model = batch(maxFailures)
    expect(model.settle()).toMatchObject({
      verdict: 'Failed',
      reason: 'TooManyFailures',
      message: expect.stringContaining('s0'),
    })
    expect(model.moved('update')).toHaveLength(tried)
  })

  test('are cleared by a new release', () => {
    const model = batch(0)
    model.settle()
    expect(model.set({ revision: 'v3' }).settle().verdict).toBe('Complete')
  })

  test('that fit in the surge cost no healthy member, and start no loop', () => {
    const model = rollout(
      members('p', 4),
      { target: 4, maxSurge: 1, maxFailures: 2, progressDeadline: 60 * SECOND },
      { v2: 'down' },
    )
    expect(model.settle()).toMatchObject({ verdict: 'Waiting', nextDeadline: 60 * SECOND })
    model.now = 600 * SECOND
    expect(model.settle()).toMatchObject({
      verdict: 'Stalled',
      floor: 4,
      message: expect.stringContaining('new0'),
    })
    expect(model.waves.flat()).toHaveLength(1)
  })

  test('do not include a member that served and then went down', () => {
    const outage = members('b', 1, { revision: 'v2', health: 'down', hasServed: true })
    const { ledger } = rollout([...members('a', 2), ...outage], {
      target: 3,
      maxUnavailable: 1,
      progressDeadline: SECOND,
    }).decide()
    expect(ledger).toMatchObject({
      verdict: 'Stalled',
      reason: 'MembersDown',
      holders: [{ member: 'b0', state: 'down' }],
    })
  })

  test('with no deadline never happen, but a long wait is called a stall', () => {
    const model = rollout(members('p', 2), { target: 2, maxUnavailable: 1 }, { v2: 'starting' })
    expect(model.settle().verdict).toBe('Progressing')
    model.now += 600 * SECOND
    expect(model.settle()).toMatchObject({ verdict: 'Stalled', reason: 'NotStarting' })
  })
})

describe('leaving members', () => {
  const leaving = members('gone', 2, { health: 'leaving', since: 0 })
  const fleet = (policy, ready = 3) =>
    rollout([...members('c', ready), ...leaving], {
      ...IN_PLACE,
      target: 5,
      maxUnavailable: 1,
      deletionTimeout: 300 * SECOND,
      ...policy,
    })
  const after = (model) => Object.assign(model, { now: 300 * SECOND })
  const spares = [{ id: 'x' }, { id: 'y' }]

  test('count as unavailable once, and are named with their deadline', () => {
    const { moves, ledger } = fleet({ spares }).decide()
    expect(moves).toEqual([])
    expect(ledger).toMatchObject({ verdict: 'Waiting', available: 3, floor: 4, total: 5 })
    expect(ledger.holders).toMatchObject(
      leaving.map(({ id }) => ({ member: id, state: 'leaving', until: 300 * SECOND })),
    )
  })

  test('free their places after the timeout, and the rest roll once the floor is back', () => {
    const model = after(fleet({ spares }))
    expect(model.settle()).toMatchObject({ verdict: 'Complete', abandoned: ['gone0', 'gone1'] })
    expect(model.waves.map(ids)).toEqual([['x', 'y'], ['c0'], ['c1'], ['c2']])
  })

  test('let the rest roll if the target falls with them', () => {
    const model = after(fleet({ target: 3 }))
    model.settle()
    expect(model.waves.map(ids)).toEqual([['c0'], ['c1'], ['c2']])
  })

  test('create no availability by timing out', () => {
    const { moves, ledger } = after(fleet({})).decide()
    expect(moves).toEqual([])
    expect(ledger).toMatchObject({
      verdict: 'Stalled',
      waysOut: ['add a member', 'lower the target', 'raise maxUnavailable'],
    })
  })

  test('do not hold up a fleet that is whole without them', () => {
    expect(ids(fleet({}, 5).decide().moves)).toEqual(['c0'])
  })

  test('hold only their own slot', () => {
    const model = rollout([...members('p', 9), leaving[0]], {
      target: 10,
      maxUnavailable: 2,
      deletionTimeout: 3600 * SECOND,
    })
    expect(model.settle().holders).toMatchObject([{ member: 'gone0' }])
    expect(model.revisions()).toEqual({ v1: 1, v2: 9 })
  })
})

describe('surge', () => {
  const soaking = (maxSurge) =>
    rollout(members('old', 4, { since: -SECOND }), {
      target: 4,
      maxSurge,
      minReady: 99_999 * SECOND,
    })

  test('raised mid-rollout acts as if it had been there from the start', () => {
    const [raised, fromStart] = [soaking('50%'), soaking('100%')]
    raised.settle()
    expect(raised.revisions()).toEqual({ v1: 4, v2: 2 })
    raised.set({ maxSurge: '100%' }).settle()
    fromStart.settle()
    expect([raised.revisions(), fromStart.revisions()]).toEqual([
      { v1: 4, v2: 4 },
      { v1: 4, v2: 4 },
    ])
    expect(raised.moved('delete')).toEqual([])
  })

  test('lowered removes new members, not old', () => {
    const model = soaking('100%')
    model.settle()
    model.set({ maxSurge: '50%' }).settle()
    expect(model.revisions()).toEqual({ v1: 4, v2: 2 })
  })

  test('is kept by a pause, which deletes no old member even once the new ones are available', () => {
    const model = rollout([...members('old', 4), ...members('n', 2, { revision: 'v2' })], {
      target: 4,
      maxSurge: 2,
      paused: true,
    })
    expect(model.decide()).toMatchObject({ moves: [], ledger: { verdict: 'Paused' } })
    model.set({ maxSurge: 0 }).settle()
    expect(model.revisions()).toEqual({ v1: 4 })
  })

  test('stops at the partition', () => {
    const model = rollout(members('p', 8), { target: 8, partition: 6, maxSurge: '50%' })
    expect(model.settle().reason).toBe('PartitionReached')
    expect([model.moved('create').length, model.peak, model.revisions()]).toEqual([
      2,
      10,
      { v1: 6, v2: 2 },
    ])
  })

  test('counts as 0 where nothing can be added, and the ledger says so', () => {
    const model = rollout(members('c', 4), { ...IN_PLACE, target: 4, maxSurge: '25%' })
    expect(model.decide().ledger.message).toContain('No member can be added, so maxSurge is 0')
    model.settle()
    expect(model.waves.map((wave) => wave.length)).toEqual([1, 1, 1, 1])
  })

  test('lets a swap bring the new member up before the old one goes', () => {
    const placed = [
      ...members('a', 2, { revision: 'v2' }),
      ...members('out', 1, { standing: 'unwanted' }),
    ]
    const model = rollout(placed, { ...IN_PLACE, target: 3, maxSurge: 1, spares: [{ id: 'in' }] })
    expect(ids(model.pass().moves)).toEqual(['in'])
    expect(model.pass().moves).toEqual([])
    model.settle()
    expect(model.moved('delete')).toEqual(['out0'])
  })
})

describe('broken members', () => {
  test('are the slot that each bad release reuses, and that a good one repairs first', () => {
    const model = rollout(
      members('p', 3),
      { target: 3, maxUnavailable: 1 },
      { v2: 'down', v3: 'down', v4: 'down' },
    )
    for (const revision of ['v2', 'v3', 'v4']) {
      model.set({ revision }).settle()
      expect(model.revisions()).toEqual({ v1: 2, [revision]: 1 })
    }
    expect(ids(model.set({ revision: 'v5' }).decide().moves)).toEqual(['new2'])
    expect(model.settle().verdict).toBe('Complete')
  })

  test('are replaced although the floor is not met, up to the partition', () => {
    const model = rollout(members('p', 10, { health: 'down', hasServed: true }), {
      target: 10,
      maxUnavailable: 1,
      maxSurge: 1,
      partition: 8,
    })
    model.settle()
    expect(model.revisions()).toEqual({ v1: 8, v2: 2 })
    model.set({ partition: 0 }).settle()
    expect(model.revisions()).toEqual({ v2: 10 })
  })

  test('of a bad release do not keep added capacity from serving', () => {
    const model = rollout(members('p', 4), { target: 4, maxSurge: 2 }, { v2: 'down' })
    model.settle()
    expect(model.set({ target: 8 }).settle()).toMatchObject({ available: 8, total: 10 })
    expect(model.set({ target: 4 }).settle().available).toBe(4)
    expect([model.peak, model.members.length]).toEqual([10, 6])
  })
})

describe('rounding', () => {
  test.each([
    [
      { target: 3, maxUnavailable: '20%' },
      { floor: 2, ceiling: 3 },
    ],
    [
      { target: 1, maxUnavailable: '10%', maxSurge: '50%' },
      { floor: 1, ceiling: 2 },
    ],
    [
      { target: 1, maxUnavailable: '10%', maxSurge: '50%', rounding: 'up' },
      { floor: 0, ceiling: 2 },
    ],
    [
      { target: 100, maxUnavailable: '7%', maxSurge: '7%' },
      { floor: 93, ceiling: 107 },
    ],
    [{ target: 3, partition: '99%' }, { partition: 2 }],
    [{ target: 3, partition: '100%' }, { partition: 3 }],
    [{ target: 3, partition: 7 }, { partition: 3 }],
  ])('%o gives %o', (policy, limits) => {
    expect(rollout([], policy).decide().ledger).toMatchObject(limits)
  })

  test('keeps the only member until its replacement is available', () => {
    const model = rollout(members('p', 1), { target: 1, maxUnavailable: '10%', maxSurge: '50%' })
    model.settle()
    expect(model.waves.map((wave) => wave.map(({ action }) => action))).toEqual([
      ['create'],
      ['delete'],
    ])
  })
})

describe('scaling', () => {
  test('to zero removes every member, ready or not', () => {
    const placed = ['serving', 'unknown', 'changing'].flatMap((health) =>
      members(health, 1, { health, standing: 'unwanted' }),
    )
    expect(
      rollout(placed, { ...IN_PLACE, target: 0, maxUnavailable: '25%' }).decide().moves,
    ).toHaveLength(3)
  })

  test('down takes soaking members at once, the newest first', () => {
    const soaking = members('p', 4, { revision: 'v2', since: 0 }).map((member, index) => ({
      ...member,
      changedAt: index,
    }))
    expect(
      ids(rollout(soaking, { target: 2, maxSurge: 1, minReady: SECOND }).decide().moves),
    ).toEqual(['p3', 'p2'])
  })

  test('down under a partition deletes no more than it must', () => {
    const pods = [...members('old', 8), ...members('n', 2, { revision: 'v2' })]
    const model = rollout(pods, { target: 5, maxUnavailable: '20%', partition: '80%' })
    model.settle()
    expect([model.moved('create'), model.revisions()]).toEqual([[], { v1: 4, v2: 1 }])
  })

  test('up starts no more at once than maxStarting', () => {
    const model = rollout([], { target: 5, maxUnavailable: 1, maxStarting: 2 })
    model.settle()
    expect(model.waves.map((wave) => wave.length)).toEqual([2, 2, 1])
  })

  test('up while paused uses the last good revision', () => {
    const model = rollout(members('p', 2), { target: 3, maxUnavailable: 1, paused: true })
    model.settle()
    expect(model.revisions()).toEqual({ v1: 3 })
  })
})

describe('clocks', () => {
  test('each soak that ends frees one slot, with no event needed', () => {
    const fresh = [0, 5].map((second) => ({
      ...members(`n${second}`, 1)[0],
      revision: 'v2',
      since: second * SECOND,
    }))
    const model = rollout([...members('p', 4), ...fresh], {
      target: 6,
      maxUnavailable: 2,
      minReady: 550 * SECOND,
    })
    for (const second of [550, 555]) {
      expect(model.decide().ledger.nextDeadline).toBe(second * SECOND)
      model.now = second * SECOND
      expect(model.pass().moves.filter(({ action }) => action === 'delete')).toHaveLength(1)
      model.pass()
    }
  })

  const withSilent = (fields) =>
    rollout(
      [...members('c', 4), ...members('silent', 1, { health: 'unreachable', since: 0, ...fields })],
      { ...IN_PLACE, target: 5, maxUnavailable: 1, unreachableTimeout: 900 * SECOND },
    )

  test('a member that fell silent before the release is set aside, and catches up when back', () => {
    const model = withSilent({})
    expect(model.decide()).toMatchObject({
      moves: [],
      ledger: { verdict: 'Waiting', holders: [{ member: 'silent0', until: 900 * SECOND }] },
    })
    model.now = 900 * SECOND
    expect(model.settle()).toMatchObject({ verdict: 'Stalled', reason: 'Unreachable' })
    expect(model.waves.map(ids)).toEqual([['c0'], ['c1'], ['c2'], ['c3']])
    model.members.find(({ id }) => id === 'silent0').health = 'serving'
    expect(model.settle().verdict).toBe('Complete')
  })

  test('a member that fell silent after taking it is never set aside', () => {
    const model = Object.assign(withSilent({ revision: 'v2' }), { now: 1e6 * SECOND })
    expect(model.decide()).toMatchObject({
      moves: [],
      ledger: { verdict: 'Stalled', nextDeadline: undefined },
    })
  })

  test('an unwanted member that stays unknown counts as down after the progress deadline', () => {
    const placed = [
      ...members('c', 1, { revision: 'v2' }),
      ...members('u', 1, { standing: 'unwanted', health: 'unknown', since: 0 }),
    ]
    const model = rollout(placed, {
      ...IN_PLACE,
      target: 3,
      maxUnavailable: 1,
      progressDeadline: 60 * SECOND,
    })
    expect(model.decide().moves).toEqual([])
    model.now = 60 * SECOND
    expect(ids(model.decide().moves)).toEqual(['u0'])
  })
})

test('a gate holds back even a free member, and gives its reason to the ledger', () => {
  const gate = {
    reason: 'AwaitingApproval',
    message: 'awaits approval',
    approval: true,
    wayOut: 'approve it',
  }
  const { moves, ledger } = rollout(members('c', 1, { health: 'down', hasServed: true, gate }), {
    ...IN_PLACE,
    target: 1,
  }).decide()
  expect(moves).toEqual([])
  expect(ledger).toMatchObject({
    verdict: 'Waiting',
    reason: 'AwaitingApproval',
    waysOut: ['approve it'],
  })
})

describe('granted moves', () => {
  const grant = (action, member, expiresAt = SECOND) => ({
    action,
    member,
    revision: action === 'delete' ? undefined : 'v2',
    expiresAt,
    lapsesAt: 60 * SECOND,
  })

  test('count as made, so a second pass finds no slot', () => {
    const model = rollout(members('p', 3), { target: 3, maxUnavailable: 1, maxSurge: 1 })
    expect(model.decide({ granted: [grant('delete', 'p2'), grant('create', 'x')] }).moves).toEqual(
      [],
    )
  })

  test('are sent again under the same names once their own pass has run out of time', () => {
    const granted = ['x', 'y', 'z'].map((name) => grant('create', name, 0))
    expect(ids(rollout([], { target: 3, maxSurge: 1 }).decide({ granted }).moves)).toEqual([
      'x',
      'y',
      'z',
    ])
  })

  test('are not sent again if the floor has since given way', () => {
    const pods = [...members('p', 2), ...members('down', 1, { revision: 'v2', health: 'down' })]
    const model = rollout(pods, { target: 3, maxUnavailable: 1 })
    expect(model.decide({ granted: [grant('delete', 'p0', 0)] }).moves).toEqual([])
  })

  test('that may never land cost no real member its place', () => {
    const model = rollout(members('p', 2, { revision: 'v2', since: 0 }), {
      target: 2,
      maxUnavailable: 1,
      minReady: SECOND,
    })
    expect(model.decide({ granted: [grant('create', 'x'), grant('create', 'y')] }).moves).toEqual(
      [],
    )
  })
})

test('a refused member is passed over until its retry, and named', () => {
  const model = rollout(members('p', 2), { ...IN_PLACE, target: 2, maxUnavailable: 1 })
  const refused = [{ member: 'p0', message: 'denied by policy', retryAt: SECOND }]
  const { moves, ledger } = model.decide({ refused })
  expect(ids(moves)).toEqual(['p1'])
  expect(ledger.holders).toMatchObject([
    { member: 'p0', reason: 'was refused: denied by policy', until: SECOND },
  ])
})

describe('members with an update method and ranks of their own', () => {
  const mixed = () => [
    ...members('kept', 1, { update: 'in-place', updateRank: 2, cost: 0 }),
    ...members('gone', 1, { update: 'replace', updateRank: 1, cost: 2 }),
    ...members('first', 1, { update: 'in-place', updateRank: 0, cost: 1 }),
  ]

  test('are each updated by their method, in the order of their update rank', () => {
    const model = rollout(mixed(), { target: 3, maxUnavailable: 1 })
    expect(model.settle().verdict).toBe('Complete')
    expect(model.waves.flat().map(({ action, member }) => `${action} ${member}`)).toEqual([
      'update first0',
      'delete gone0',
      'create new0',
      'update kept0',
    ])
  })

  test('stay behind a partition by that rank, whatever their method', () => {
    const model = rollout(mixed(), { target: 3, maxUnavailable: 3, partition: 1 })
    model.settle()
    expect(model.members.filter(({ revision }) => revision === 'v1')).toMatchObject([
      { id: 'kept0' },
    ])
  })

  test('are scaled in by their cost instead', () => {
    const model = rollout(mixed(), { target: 2, maxUnavailable: 1, revision: 'v1' })
    model.settle()
    expect(model.moved('delete')).toEqual(['kept0'])
  })

  test('are left until deleted if that is their method', () => {
    const model = rollout([...members('a', 1), ...members('b', 1, { update: 'on-delete' })], {
      target: 2,
      maxUnavailable: 1,
    })
    expect([model.settle().reason, model.moved('delete')]).toEqual(['OnDelete', ['a0']])
  })
})

describe('a list of gates', () => {
  const rule = (reason, fields = {}) => ({
    passesRollback: false,
    holds: (member) =>
      member.startsWith('held') ? { reason, message: 'waits', approval: true } : undefined,
    ...fields,
  })
  const inPlace = { target: 1, maxUnavailable: 1, update: 'in-place', spares: [] }

  test('holds a member by the first that applies to it', () => {
    const gates = [rule('Open', { holds: () => undefined }), rule('First'), rule('Second')]
    const { moves, ledger } = rollout(members('held', 1), inPlace).decide({ gates })
    expect([moves, ledger.verdict, ledger.reason]).toEqual([[], 'Waiting', 'First'])
  })

  test('lets a rollback through only those that say so', () => {
    const model = rollout(members('held', 1, { isRollback: true }), inPlace)
    const soak = rule('Soak', { passesRollback: true })
    expect(model.decide({ gates: [soak] }).moves).toHaveLength(1)
    expect(model.decide({ gates: [soak, rule('Freeze')] }).ledger.reason).toBe('Freeze')
  })

  test('lowers the floor for the places that it defers, and for no others', () => {
    const spares = [{ id: 'held0' }, { id: 'held1' }]
    const model = rollout(members('canary', 1), { ...inPlace, target: 3, spares })
    const floorUnder = (defers) => model.decide({ gates: [rule('Stage', { defers })] }).ledger.floor
    expect([floorUnder(true), floorUnder(false)]).toEqual([0, 2])
  })
})

describe('members that have failed and may still serve', () => {
  const inPlace = { maxUnavailable: 1, update: 'in-place', spares: [], zeroCountsAsOne: false }
  const refused = (count) => members('refused', count, { health: 'failed', mayServe: true })

  test('take a fix one at a time', () => {
    const model = rollout(refused(3), { ...inPlace, target: 3 })
    expect(model.settle().verdict).toBe('Complete')
    expect(model.waves.map(({ length }) => length)).toEqual([1, 1, 1])
  })

  test('lend nothing to the floor of a member that is available', () => {
    const gate = { reason: 'Held', message: 'waits' }
    const model = rollout([...refused(2).map((one) => ({ ...one, gate })), ...members('well', 1)], {
      ...inPlace,
      target: 3,
    })
    expect(model.decide().moves).toEqual([])
  })

  test('wait while one that is known to be down has the slot', () => {
    const model = rollout([...refused(2), ...members('down', 1, { health: 'down' })], {
      ...inPlace,
      target: 3,
    })
    expect(model.decide().moves.map(({ member }) => member)).toEqual(['down0'])
  })
})

test('a maxUnavailable of 0 stalls, where the policy says that it is never overridden', () => {
  const { moves, ledger } = rollout(members('well', 2), {
    update: 'in-place',
    spares: [],
    zeroCountsAsOne: false,
    target: 2,
    maxSurge: 1,
  }).decide()
  expect([moves, ledger.verdict, ledger.waysOut]).toEqual([[], 'Stalled', ['raise maxUnavailable']])
})
