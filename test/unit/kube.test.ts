import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { amount, annotationSettings } from '../../src/engine/contract/settings.ts'
import { canonicalJson, isNestedTooDeep, mergePatch } from '../../src/kube/json.ts'
import { apiPath } from '../../src/kube/path.ts'
import { canonicalQuantity } from '../../src/kube/quantity.ts'
import { PODS } from '../../src/kube/resources.ts'
import { formatSelector, matches, selectorSchema } from '../../src/kube/selector.ts'

const holds = (...args) => fc.assert(fc.property(...args), { seed: 7, numRuns: 2000 })
const textOf = (...pieces) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 5 }).map((parts) => parts.join(''))
const AWKWARD_KEYS = ['a', 'b', '__proto__', 'constructor', 'toString']

describe('selectors', () => {
  const selector = {
    matchLabels: { tier: 'edge' },
    matchExpressions: [
      { key: 'zone', operator: 'In', values: ['b', 'a'] },
      { key: 'env', operator: 'NotIn', values: ['dev'] },
      { key: 'constructor', operator: 'DoesNotExist' },
    ],
  }

  test('match by every term', () => {
    const labelSets = [
      { tier: 'edge', zone: 'a' },
      { tier: 'edge', zone: 'c' },
      { tier: 'edge', zone: 'a', env: 'dev' },
      null,
    ]
    expect(labelSets.map((labels) => matches(selector, labels))).toEqual([
      true,
      false,
      false,
      false,
    ])
  })

  test('print as Kubernetes does', () => {
    expect(formatSelector(selector)).toBe('!constructor,env notin (dev),tier=edge,zone in (a,b)')
  })

  test('that parse never print a term that they did not have', async () => {
    const text = textOf('a', 'B', '/', ',', '=', '!', ' ', '(', '\n', '.', '__proto__')
    await holds(text, text, (key, value) => {
      const { data } = selectorSchema.safeParse({
        matchLabels: JSON.parse(JSON.stringify(Object.fromEntries([[key, value]]))),
      })
      if (data) expect(formatSelector(data)).toMatch(/^[\w./]+=[\w.]*$/)
    })
  })
})

test('an amount is a whole number or a whole percentage, and nothing that merely starts like one', async () => {
  await holds(textOf('1', '0', '%', '.', '-', 'e', ' ', '\n', '٣'), (text) => {
    const digits = text.slice(0, -1)
    expect(amount.safeParse(text).success).toBe(
      text.endsWith('%') && digits !== '' && [...digits].every((digit) => '01'.includes(digit)),
    )
  })
  expect([3, -1, 1.5, '5', 2 ** 31].map((value) => amount.safeParse(value).success)).toEqual([
    true,
    false,
    false,
    false,
    false,
  ])
})

test('annotations yield their settings, and name one that is wrong or does not apply', () => {
  const schema = annotationSettings('max-surge', 'max-failures')
  expect(
    schema.parse({
      'kube-headroom.dev/max-surge': '25%',
      'kube-headroom.dev/max-failures': '2',
      other: 'x',
    }),
  ).toEqual({ 'max-surge': '25%', 'max-failures': 2 })
  const { error } = schema.safeParse({
    'kube-headroom.dev/max-failures': 'two',
    'kube-headroom.dev/max-unavailable': '1',
  })
  expect(error.issues.map(({ path, message }) => `${path} ${message}`)).toEqual([
    'kube-headroom.dev/max-failures must be a whole number',
    'kube-headroom.dev/max-unavailable does not apply to this kind',
  ])
})

test('a name stays one segment of a path, whatever it holds', async () => {
  await holds(textOf('a', '/', '.', '..', '?', '#', '%2e', '\\'), (name) => {
    if (['', '.', '..'].includes(name))
      return void expect(() => apiPath(PODS, 'ns', name)).toThrow('not a valid name')
    const { pathname } = new URL(apiPath(PODS, 'ns', name), 'http://localhost')
    expect(pathname.split('/').map(decodeURIComponent)).toEqual([
      '',
      'api',
      'v1',
      'namespaces',
      'ns',
      'pods',
      name,
    ])
  })
})

describe('JSON', () => {
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 1, '<a>', true),
      fc
        .array(fc.tuple(fc.constantFrom(...AWKWARD_KEYS), tie('json')), { maxLength: 3 })
        .map(Object.fromEntries),
    ),
  }))

  test('a merge patch is idempotent, and treats __proto__ as a key like any other', async () => {
    await holds(json, json, (target, patch) => {
      const before = JSON.stringify([target, patch])
      const merged = mergePatch(target, patch)
      const renamed = (value) => JSON.parse(JSON.stringify(value).replaceAll('__proto__', 'plain'))
      expect(JSON.stringify(renamed(merged))).toBe(
        JSON.stringify(mergePatch(renamed(target), renamed(patch))),
      )
      expect(canonicalJson(mergePatch(merged, patch))).toBe(canonicalJson(merged))
      expect(JSON.stringify([target, patch])).toBe(before)
      expect(Object.keys(Object.prototype)).toEqual([])
    })
  })

  test('the canonical form sorts keys and escapes as Go does', () => {
    expect(canonicalJson({ b: '<&>', 10: [null], 9: {}, a: undefined })).toBe(
      '{"10":[null],"9":{},"b":"\\u003c\\u0026\\u003e"}',
    )
  })

  test('nesting is limited without overflowing the stack', () => {
    const nested = (depth) => JSON.parse(`${'['.repeat(depth)}${']'.repeat(depth)}`)
    expect([64, 65, 100_000].map((depth) => isNestedTooDeep(nested(depth)))).toEqual([
      false,
      true,
      true,
    ])
  })
})

test.each([
  ['1000m', '1'],
  [0.5, '500m'],
  ['1024Mi', '1Gi'],
  ['0.5Gi', '512Mi'],
  ['1500M', '1500M'],
  [2000, '2k'],
  ['0', '0'],
  ['1e3', '1e3'],
  ['lots', 'lots'],
])('the quantity %s is stored as %s', (quantity, stored) =>
  expect(canonicalQuantity(quantity)).toBe(stored),
)
