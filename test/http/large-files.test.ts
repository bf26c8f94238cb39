/** A file within the limits is read in a heap of 512 MB, or refused by name. */
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { InputBudget } from '../../src/release/input/input-budget.ts'
import { parseYaml } from '../../src/release/input/parse-yaml.ts'
import { CLI } from '../rig/headroom.ts'
import { runProcess } from '../rig/index.ts'

const EXAMPLE = readFileSync('examples/cloneset/web.yaml', 'utf8')
const repeat = (length, make) => Array.from({ length }, (_, index) => make(index)).join('')
const plan = (input) =>
  runProcess(process.execPath, ['--max-old-space-size=512', CLI, 'plan', '-f', '-'], { input })

const FIELDS = repeat(100, (n) => `  f${n}: {}\n`)
const object = (n) => `apiVersion: a/v1\nkind: A\nmetadata:\n  name: a${n}\nspec:\n${FIELDS}`
const item = (text) => `- ${text.trimEnd().replaceAll('\n', '\n  ')}\n`
const aliases = `a0: &a0 []\n${repeat(16, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]\n`)}`

test.for([
  ['8 MB of documents', () => repeat(8000, (n) => `${object(n)}---\n`) + EXAMPLE],
  [
    'a List of 10 MB',
    () => `items:\n${repeat(8000, (n) => item(object(n)))}${item(EXAMPLE)}kind: List\n`,
  ],
])('plan reads %s', async ([, input]) => {
  expect(await plan(input())).toMatchObject({ code: 0, stdout: expect.stringContaining('web') })
})

test.for([
  [
    '400 documents with aliases',
    () => `${aliases}---\n`.repeat(400),
    /aliases expanded: .* values/,
  ],
  ['one huge document', () => `a: 1\n---\nb: [${'1,'.repeat(4e6)}]`, /line 2: .*too large/],
  ['one huge item', () => `items:\n- a\n- [${'1,'.repeat(4e6)}]`, /line 3: .*too large/],
  ['JSON of tiny values', () => `{"a":[${'{},'.repeat(1e7)}1]}`, /more than 4,000,000 values/],
  ['JSON of tiny objects', () => `[${'{},'.repeat(1e6)}{}]`, /more than 200,000 objects/],
])('plan refuses %s', async ([, input, message]) => {
  expect(await plan(input())).toMatchObject({ code: 1, stderr: expect.stringMatching(message) })
})

test.for(['', '  '])(
  'a List read item by item keeps its fields, anchors and lines (%#)',
  (indent) => {
    const filler = `${indent}- "${','.repeat(300_000)}"\n# comment\n\n`
    const list = (last) =>
      `a: &a 1\nitems: # all\n\n${filler}${filler}${indent}- &b [*a]\nb: ${last}\n`
    const read = (text) => parseYaml(text, 'a.yaml', new InputBudget())
    const text = expect.any(String)
    expect(read(list('*b'))).toEqual([{ a: 1, items: [text, text, [1]], b: [1] }])
    expect(() => read(list('*c'))).toThrow('line 11: an alias')
  },
)
