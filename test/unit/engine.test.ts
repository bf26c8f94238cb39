import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { planBatch } from '../../src/engine/pass/batch.ts'
import { successor } from '../../src/engine/pass/requeue.ts'
import {
  liveEntries,
  parseClaim,
  RESERVATION_KEY,
  withGrants,
} from '../../src/engine/reservation/lease.ts'
import { settle } from '../../src/engine/reservation/release.ts'

const lease = (text) => ({
  name: 'claim',
  uid: 'u',
  resourceVersion: '1',
  annotations: { [RESERVATION_KEY]: text },
})
const creating = (member) => ({ move: { action: 'create', member, revision: 'v2' }, write: {} })

describe('a claim', () => {
  test('in format 1 opens whole', () => {
    const content = {
      entries: [{ action: 'delete', member: 'a', version: '7', expiresAt: 5000, by: 'p.1' }],
      refusals: [{ revision: 'v2', message: 'quota', retryAt: 9000, attempts: 2, generation: 3 }],
    }
    expect(parseClaim(lease(JSON.stringify({ format: 1, ...content })), 0)).toMatchObject(content)
  })

  test('that is forged or garbled is unreadable, and never an error or an endless hold', async () => {
    const time = fc.oneof(fc.double(), fc.integer(), fc.string())
    const entry = fc.record({
      action: fc.constantFrom('create', 'exec'),
      member: fc.string(),
      expiresAt: time,
    })
    const plausible = fc.record({
      format: fc.constant(1),
      entries: fc.array(entry, { maxLength: 2 }),
      refusals: fc.constant([]),
    })
    const texts = fc.oneof(
      fc.string(),
      fc.json(),
      plausible.map((value) => JSON.stringify(value)),
      fc.constant('{"__proto__":{"format":1}}'),
    )
    const isHarmless = (text) =>
      liveEntries(parseClaim(lease(text), 0).entries, new Map(), 700_000).length === 0
    await fc.assert(fc.property(texts, isHarmless), { seed: 3, numRuns: 3000 })
    expect(parseClaim(lease('{"format":1'), 0).unreadable).toBe(true)
  })

  test('keeps a delete until its target moves, and any entry until it lapses', () => {
    const entries = [
      { action: 'delete', member: 'a', version: '7', expiresAt: 5000 },
      { action: 'create', member: 'b', expiresAt: 5000 },
    ]
    const live = (version, at) =>
      liveEntries(
        entries,
        new Map([
          ['a', version],
          ['b', '9'],
        ]),
        at,
      ).map(({ member }) => member)
    expect([live('7', 34_999), live('8', 0), live('7', 35_000)]).toEqual([['a', 'b'], ['b'], []])
  })

  test('lets an entry go early only if its one sender had every copy answered', () => {
    const first = withGrants([], [creating('shared')], 'earlier', 1)
    const moves = ['answered', 'doubtful', 'shared'].map(creating)
    const entries = withGrants(first, moves, 'step', 2)
    const attempts = moves.map(({ move }) => ({
      move,
      holds: {},
      outcome: { result: 'landed', inDoubt: move.member === 'doubtful' },
    }))
    const settled = settle({ entries, refusals: [] }, attempts, { id: 'step', now: 0 })
    expect(settled.entries.map(({ member }) => member)).toEqual(['shared', 'doubtful'])
  })

  test('holds every move once more members are refused than it can list', () => {
    const outcome = { result: 'refused', message: 'denied', inDoubt: false }
    const attempts = Array.from({ length: 60 }, (_, index) => ({
      move: { action: 'delete', member: `p${index}` },
      holds: { member: `p${index}` },
      outcome,
    }))
    const { refusals } = settle({ entries: [], refusals: [] }, attempts, { id: 'step', now: 0 })
    expect(refusals).toHaveLength(50)
    expect(refusals[0]).toEqual({
      message: 'more than 50 were refused, as in: denied',
      retryAt: 2000,
      attempts: 1,
    })
  })

  test('backs off a refusal up to a minute, in words that do not change with the name', () => {
    let claim = { entries: [], refusals: [] }
    const waits = ['a', 'b', 'c', 'd', 'e', 'f', 'g'].map((name) => {
      const outcome = { result: 'refused', message: `pods "${name}" is forbidden`, inDoubt: false }
      claim = settle(claim, [{ ...creating(name), holds: { revision: 'v2' }, outcome }], {
        id: name,
        now: 0,
      })
      expect(claim.refusals).toMatchObject([{ message: 'pods is forbidden' }])
      return claim.refusals[0].retryAt / 1000
    })
    expect(waits).toEqual([2, 4, 8, 16, 32, 60, 60])
  })
})

describe('wake-ups', () => {
  const message = (cause) => ({ cluster: 'a', cause, expiresAt: 60_000 })
  const inFlight = [{ controller: 'cloneset', namespace: 'shop', poll: true }]

  test('follow work in flight, narrowed to where it is', () => {
    expect(
      successor(message('tick'), [...inFlight, { controller: 'fleet', poll: false }], true, 0),
    ).toMatchObject({
      delaySeconds: 1,
      message: { cause: 'poll', controller: 'cloneset', namespace: 'shop', expiresAt: 60_000 },
    })
  })

  test('do not start from a cue that changed nothing', () => {
    for (const cause of ['change', 'resync'])
      expect(successor(message(cause), [{ poll: true, at: 5000 }], false, 0)).toBeUndefined()
  })

  test('come at a deadline, but never at or after the next tick', () => {
    expect(successor(message('change'), [{ poll: true, at: 4200 }], true, 0)).toMatchObject({
      delaySeconds: 5,
      message: { cause: 'change' },
    })
    expect(successor(message('tick'), [{ poll: false, at: 60_000 }], true, 0)).toBeUndefined()
  })

  test('keep a later deadline although an earlier one found nothing left to write', () => {
    const first = successor(message('change'), [{ at: 10_000 }, { at: 20_000 }], true, 0)
    expect(successor(first.message, [{ at: 20_000 }], false, 10_000).delaySeconds).toBe(10)
  })

  test('slow down while nothing happens', () => {
    let [next, now, passes] = [{ message: message('tick'), delaySeconds: 0 }, 0, 0]
    for (; next; passes++) {
      now += next.delaySeconds * 1000
      next = successor(next.message, inFlight, false, now)
    }
    expect(passes).toBe(11)
  })
})

describe('a batch', () => {
  const cue = (cluster, fields = {}) => ({ cluster, cause: 'change', expiresAt: 10, ...fields })

  test('makes one pass for each cluster, and none for a message that has expired', () => {
    const messages = [
      cue('a', { namespace: 'x', controller: 'cloneset' }),
      cue('a', { namespace: 'y', controller: 'cloneset', cause: 'poll' }),
      cue('b', { expiresAt: 5 }),
    ]
    expect(planBatch(messages, 1000, 5).passes).toMatchObject([
      { cluster: 'a', controller: 'cloneset', namespace: undefined, cause: 'poll' },
    ])
  })

  test('keeps a continuation, so that a long sweep reaches its end', () => {
    expect(planBatch([cue('a', { cursor: { controller: 1 } })], 1000, 99).passes).toHaveLength(1)
  })

  test('shares out the allowance, and puts back what it cannot afford', () => {
    const { passes, share, deferred } = planBatch(
      ['a', 'b', 'c'].map((name) => cue(name)),
      100,
      0,
    )
    expect([passes.length, 2 * share.requests + share.common.requests, deferred]).toEqual([
      2,
      100,
      [cue('c')],
    ])
  })
})
