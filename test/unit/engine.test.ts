import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { planBatch } from '../../src/engine/pass/batch.ts'
import { nextRequeue } from '../../src/engine/pass/requeue.ts'
import { afterAttempts } from '../../src/engine/reservation/backoff.ts'
import {
  liveMoves,
  parseReservation,
  RESERVATION_KEY,
  withMoves,
} from '../../src/engine/reservation/lease.ts'
import { refusal } from '../../src/engine/writer.ts'
import { rejected } from '../../src/kube/errors.ts'

const lease = (text) => ({
  name: 'claim',
  uid: 'u',
  resourceVersion: '1',
  annotations: { [RESERVATION_KEY]: text },
})
const creating = (member) => ({ move: { action: 'create', member, revision: 'v2' }, write: {} })

describe('a reservation', () => {
  test('in format 1 opens whole', () => {
    const content = {
      entries: [{ action: 'delete', member: 'a', version: '7', expiresAt: 5000, by: 'p.1' }],
      refusals: [{ revision: 'v2', message: 'quota', retryAt: 9000, attempts: 2, generation: 3 }],
    }
    expect(parseReservation(lease(JSON.stringify({ format: 1, ...content })), 0)).toMatchObject({
      moves: content.entries,
      backoffs: content.refusals,
    })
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
      liveMoves(parseReservation(lease(text), 0).moves, new Map(), 700_000).length === 0
    await fc.assert(fc.property(texts, isHarmless), { seed: 3, numRuns: 3000 })
    expect(parseReservation(lease('{"format":1'), 0).state).toBe('unreadable')
  })

  test('keeps a delete until its target moves, and any move until it lapses', () => {
    const entries = [
      { action: 'delete', member: 'a', version: '7', expiresAt: 5000 },
      { action: 'create', member: 'b', expiresAt: 5000 },
    ]
    const live = (version, at) =>
      liveMoves(
        entries,
        new Map([
          ['a', version],
          ['b', '9'],
        ]),
        at,
      ).map(({ member }) => member)
    expect([live('7', 34_999), live('8', 0), live('7', 35_000)]).toEqual([['a', 'b'], ['b'], []])
  })

  test('releases a move early only if its one sender had every copy answered', () => {
    const first = withMoves([], [creating('shared')], 'earlier', 1)
    const moves = ['answered', 'doubtful', 'shared'].map(creating)
    const entries = withMoves(first, moves, 'step', 2)
    const attempts = moves.map(({ move }) => ({
      move,
      holds: {},
      outcome: { result: 'landed', inDoubt: move.member === 'doubtful' },
    }))
    const released = afterAttempts({ moves: entries, backoffs: [] }, attempts, {
      id: 'step',
      now: 0,
    })
    expect(released.moves.map(({ member }) => member)).toEqual(['shared', 'doubtful'])
  })

  test('holds every move once more members are refused than it can list', () => {
    const outcome = refusal(rejected('denied'))
    const attempts = Array.from({ length: 60 }, (_, index) => ({
      move: { action: 'delete', member: `p${index}` },
      holds: { member: `p${index}` },
      outcome,
    }))
    const { backoffs: refusals } = afterAttempts({ moves: [], backoffs: [] }, attempts, {
      id: 'step',
      now: 0,
    })
    expect(refusals).toHaveLength(50)
    expect(refusals[0]).toEqual({
      message: 'more than 50 were refused, as in: denied',
      retryAt: 2000,
      attempts: 1,
    })
  })

  test('backs off a refusal up to a minute, in words that do not change with the name', () => {
    let reservation = { moves: [], backoffs: [] }
    const waits = ['a', 'b', 'c', 'd', 'e', 'f', 'g'].map((name) => {
      const outcome = refusal(rejected(`pods "${name}" is forbidden`))
      reservation = afterAttempts(
        reservation,
        [{ ...creating(name), holds: { revision: 'v2' }, outcome }],
        {
          id: name,
          now: 0,
        },
      )
      expect(reservation.backoffs).toMatchObject([{ message: 'pods is forbidden' }])
      return reservation.backoffs[0].retryAt / 1000
    })
    expect(waits).toEqual([2, 4, 8, 16, 32, 60, 60])
  })
})

describe('requeues', () => {
  const message = (cause) => ({ cluster: 'a', cause, expiresAt: 60_000 })
  const inFlight = [{ controller: 'cloneset', namespace: 'shop', poll: true }]

  test('follow work in flight, narrowed to where it is', () => {
    expect(
      nextRequeue(message('tick'), [...inFlight, { controller: 'fleet', poll: false }], true, 0),
    ).toMatchObject({
      delaySeconds: 1,
      message: { cause: 'poll', controller: 'cloneset', namespace: 'shop', expiresAt: 60_000 },
    })
  })

  test('do not start from a change event that changed nothing', () => {
    for (const cause of ['change', 'resync'])
      expect(nextRequeue(message(cause), [{ poll: true, at: 5000 }], false, 0)).toBeUndefined()
  })

  test('come at a deadline, but never at or after the next tick', () => {
    expect(nextRequeue(message('change'), [{ poll: true, at: 4200 }], true, 0)).toMatchObject({
      delaySeconds: 5,
      message: { cause: 'change' },
    })
    expect(nextRequeue(message('tick'), [{ poll: false, at: 60_000 }], true, 0)).toBeUndefined()
  })

  test('keep a later deadline although an earlier one found nothing left to write', () => {
    const first = nextRequeue(message('change'), [{ at: 10_000 }, { at: 20_000 }], true, 0)
    expect(nextRequeue(first.message, [{ at: 20_000 }], false, 10_000).delaySeconds).toBe(10)
  })

  test('slow down while nothing happens', () => {
    let [next, now, passes] = [{ message: message('tick'), delaySeconds: 0 }, 0, 0]
    for (; next; passes++) {
      now += next.delaySeconds * 1000
      next = nextRequeue(next.message, inFlight, false, now)
    }
    expect(passes).toBe(11)
  })
})

describe('a batch', () => {
  const event = (cluster, fields = {}) => ({ cluster, cause: 'change', expiresAt: 10, ...fields })

  test('makes one pass for each cluster, and none for a message that has expired', () => {
    const messages = [
      event('a', { namespace: 'x', controller: 'cloneset' }),
      event('a', { namespace: 'y', controller: 'cloneset', cause: 'poll' }),
      event('b', { expiresAt: 5 }),
    ]
    expect(planBatch(messages, 1000, 5).passes).toMatchObject([
      { cluster: 'a', controller: 'cloneset', namespace: undefined, cause: 'poll' },
    ])
  })

  test('keeps a continuation, so that a long sweep reaches its end', () => {
    expect(planBatch([event('a', { cursor: { controller: 1 } })], 1000, 99).passes).toHaveLength(1)
  })

  test('shares out the quota, and puts back what it cannot afford', () => {
    const { passes, share, deferred } = planBatch(
      ['a', 'b', 'c'].map((name) => event(name)),
      100,
      0,
    )
    expect([passes.length, 2 * share.requests + share.common.requests, deferred]).toEqual([
      2,
      100,
      [event('c')],
    ])
  })
})
