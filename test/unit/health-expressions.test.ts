/** Health checks in CEL: which one applies, what it means, and what it may cost. */
import { describe, expect, test } from 'vitest'
import { Meter } from '../../src/workloads/cel-cost.ts'
import { compilePattern } from '../../src/workloads/cel-pattern.ts'
import {
  findCheck,
  findExpressionProblem,
  healthCheckSchema,
} from '../../src/workloads/expressions.ts'
import { findTrouble, needsStatus } from '../../src/workloads/health.ts'

const GEAR = { group: 'example.com', kind: 'Gear' }
const STATUS = {
  teeth: 12,
  wear: 0.25,
  serial: JSON.rawJSON('9007199254740993'),
  oil: null,
  mode: 'Fast-Forward',
  since: '2026-03-01T12:00:00Z',
  shafts: [{ name: 'in' }, { name: 'out', turning: true }],
}
const TOO_COSTLY = 'current: costs more than the limit of 20000 steps'

const checkOf = (expressions) => ({ apiVersion: 'example.com/v1', kind: 'Gear', ...expressions })
const range = (length) => Array.from({ length }, (_, index) => index)

function judge(expressions, status = STATUS, metadata = {}) {
  const object = { metadata: { name: 'main', generation: 2, ...metadata }, status }
  const trouble = findTrouble(GEAR, object, { now: 0, checks: [checkOf(expressions)] })
  return trouble ? `${trouble.state}: ${trouble.message}` : 'Healthy'
}

describe('a health check', () => {
  // biome-ignore format: one case a line
  test.each([
    ['true', 'true', 'true', "Progressing: is not ready: its health check's inProgress is true"],
    ['false', 'true', 'true', "Failed: has failed: its health check's failed is true"],
    ['false', 'false', 'true', 'Healthy'],
    [undefined, '', 'true', 'Healthy'],
    ['false', 'false', 'false', "Progressing: is not ready: its health check's current is false"],
  ])('asks in order: inProgress %s, failed %s, current %s', (inProgress, failed, current, verdict) => {
    expect(judge({ inProgress, failed, current })).toBe(verdict)
  })

  test('is not asked about a stale status, nor about an object on its way out', () => {
    expect(judge({ current: 'true' }, { observedGeneration: 1 })).toContain('has not been seen')
    expect(judge({ current: 'true' }, {}, { deletionTimestamp: STATUS.since })).toContain('deleted')
  })

  test('gives way to the annotation', () => {
    const annotations = { 'kube-headroom.dev/health': 'ignore' }
    expect(judge({ current: 'false' }, {}, { annotations })).toBe('Healthy')
  })

  test("replaces the built-in rule, and quotes the object's own reason", () => {
    const status = { conditions: [{ type: 'Ready', status: 'False', reason: 'Dry' }] }
    expect(judge({ current: 'true' }, status)).toBe('Healthy')
    expect(judge({ current: 'false' }, status)).toMatch(/current is false \(Dry\)$/)
  })

  test('is found by group and kind in any version, and else by group alone', () => {
    const checks = [
      { apiVersion: 'example.com/v1', current: 'group' },
      { apiVersion: 'example.com/v9', kind: 'Gear', current: 'kind' },
    ].map((check) => healthCheckSchema.parse(check))
    const resources = [GEAR, { ...GEAR, kind: 'Belt' }, { ...GEAR, group: 'example.org' }]
    expect(resources.map((resource) => findCheck(resource, checks)?.current)).toEqual([
      'kind',
      'group',
      undefined,
    ])
  })

  test('can judge a kind without a status, and keeps the values of a Secret out of its errors', () => {
    const resource = { group: '', kind: 'Secret' }
    const checks = [{ apiVersion: 'v1', kind: 'Secret', current: 'data[data.key] == ""' }]
    const secret = { metadata: {}, data: { key: 'c2VjcmV0' } }
    expect(needsStatus(resource, checks)).toBe(true)
    expect(findTrouble(resource, secret, { now: 0, checks }).message).toBe(
      "cannot be judged: its health check's current: an error that is not shown for a Secret",
    )
  })
})

describe('an expression', () => {
  test.each([
    'status.teeth == 12 && type(status.teeth) == int',
    'status.teeth / 5 == 2 && status.teeth % 5 == 2',
    'status.teeth > 11.5 && status.wear < 1',
    'status.serial == 9007199254740993 && status.serial != 9007199254740992',
    'status.oil == null && has(status.oil) && !has(status.rust)',
    'status.?rust.depth.orValue(0) == 0 && status.?rust.or(status.?teeth).value() == 12',
    'status.?teeth == optional.of(12) && status.?rust == optional.none()',
    '!(status.?teeth != optional.of(12)) && status.?teeth != optional.none()',
    'status.rust || true',
    '!(status.rust && false)',
    'status.shafts.exists(s, s.turning)',
    'status.shafts.exists_one(s, has(s.turning))',
    "status.shafts.map(s, s.name) == ['in', 'out']",
    "status.shafts.map(s, has(s.turning), s.name) == ['out']",
    "status.shafts.filter(s, s.name == 'side').all(s, false)",
    "status.shafts.last().value().name == 'out' && ![].first().hasValue()",
    "'teeth' in status && status['mode'].lowerAscii().split('-')[0] == 'fast'",
    "status.mode.matches('^Fast-') ? size(status.shafts) == 2 : false",
    "timestamp(status.since) + duration('1h') == timestamp('2026-03-01T13:00:00Z')",
  ])('is accepted and true: %s', (current) => {
    expect([findExpressionProblem(checkOf({ current })), judge({ current })]).toEqual([
      undefined,
      'Healthy',
    ])
  })

  describe.each(['inProgress', 'failed', 'current'])('in error as %s', (field) => {
    test.each([
      ['status.rust', 'no such key: rust'],
      ['spec.size == 1', 'no such key: spec'],
      ['status.constructor != null', 'no such key: constructor'],
      ['status.mode', 'the result is not a bool'],
      ['status.shafts.all(s, s.turning)', 'no such key: turning'],
      ['status.teeth / 0 == 1', 'division by zero'],
      ['status.teeth ==', 'Unexpected'],
    ])('holds the object back: %s', (source, error) => {
      expect(judge({ current: 'true', [field]: source })).toContain(
        `Progressing: cannot be judged: its health check's ${field}: ${error}`,
      )
    })
  })

  test.each([
    ['status.', 'failed: '],
    ['status.mode.shout()', 'calls shout, which is not a supported function'],
    ['sets.contains(status.shafts, [])', 'calls sets.contains, which is not a supported function'],
    ['has(status)', 'has takes one field'],
    ['status.shafts.all(true)', 'all takes a variable and an expression'],
    ["status.mode.matches('(')", 'invalid or not supported'],
    [`${'true && '.repeat(256)}true`, 'longer than the limit of 2048 characters'],
  ])('is refused before any object is seen: %#', (failed, problem) => {
    expect(findExpressionProblem(checkOf({ current: 'true', failed }))).toContain(problem)
  })
})

describe('the cost of an expression', () => {
  const LARGE = { items: range(1000), text: 'a'.repeat(100_000), digits: '1'.repeat(5000) }
  const doubling = (step) => `['ab']${`.map(x, ${step})`.repeat(40)}`

  test('allows one pass over a thousand items, afresh each time', () => {
    const verdicts = range(10).map(() => judge({ current: 'status.items.all(i, i >= 0)' }, LARGE))
    expect(verdicts).toEqual(Array(10).fill('Healthy'))
  })

  test.each([
    ['nested loops', 'status.items.all(a, status.items.all(b, status.items.all(c, true)))'],
    ['loops behind ||', 'status.items.all(a, status.items.all(b, true)) || true'],
    ['a search in a loop', 'status.items.all(a, a in status.items)'],
    ['a text that doubles', `${doubling('x + x')}.size() == 1`],
    ['a list that doubles', `${doubling('[x, x]')} == ${doubling('[x, x]')}`],
    ['a long separator', "status.items.map(i, 'x').join(status.text) != ''"],
    ['a long duration', "duration(status.digits) > duration('1s')"],
    ['a pattern on a long text', "status.text.matches('(a*)*b')"],
  ])('stops %s', (_, current) => {
    expect(judge({ current }, LARGE)).toContain(TOO_COSTLY)
  })

  test('is refused at once if it is too high for any object', () => {
    const current = `${`[${range(10)}].all(x, `.repeat(8)}true${')'.repeat(8)}`
    expect(findExpressionProblem(checkOf({ current }))).toBe(TOO_COSTLY)
  })

  test.each(['^(a+)+$', '^(a|aa)*$', '^(.*a){12}$'])(
    'stays low for %s, on which backtracking explodes',
    (pattern) => {
      const current = `!status.text.matches('${pattern}')`
      expect(judge({ current }, { text: `${'a'.repeat(60)}!` })).toBe('Healthy')
    },
  )
})

describe('a pattern', () => {
  const TEXTS = ['', 'a', 'ab', 'aab', 'abab', 'b', 'v1.20', 'v1x20', 'a b', 'AB', 'a\nb']

  // biome-ignore format: a list of short patterns
  test.each([
    '', '^$', 'a|b', '^(a|ab)+$', '^a*?b$', '^a{2}b', '^(?:ab){1,2}$', '^a{1,}$', '^(a?)*b',
    '[^a-z]', '^v\\d+\\.\\d+$', '\\bb', 'a.b', '^\\p{Lu}+$',
  ])("matches what JavaScript's own does: %s", (pattern) => {
    const matches = compilePattern(pattern)
    expect(TEXTS.filter((text) => matches(text, new Meter()))).toEqual(
      TEXTS.filter((text) => new RegExp(pattern, 'u').test(text)),
    )
  })

  test("takes RE2's flags, anchors and escapes", () => {
    const matches = compilePattern('(?i)\\Aa\\-b\\z')
    expect(['A-B', 'xa-b'].map((text) => matches(text, new Meter()))).toEqual([true, false])
  })

  test.each(['(a)\\1', 'a(?=b)', '[[:alpha:]]', 'a)', '*a', 'a{3,2}'])(
    'is refused: %s',
    (pattern) => {
      expect(() => compilePattern(pattern)).toThrow('invalid or not supported')
    },
  )
})
