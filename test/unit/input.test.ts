/** Files and folders are read as kubectl reads them. The expected values are those of kubectl 1.32. */
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { readDocuments, readManifests } from '../../src/cli/documents.ts'
import { toYaml } from '../../src/cli/output/yaml.ts'
import { DumpReader } from '../../src/kube/dump.ts'
import { longInteger } from '../../src/kube/json.ts'
import { PODS } from '../../src/kube/resources.ts'
import { InputBudget } from '../../src/release/input/input-budget.ts'
import { parseYaml } from '../../src/release/input/parse-yaml.ts'
import { headroom, temporaryFolder } from '../rig/index.ts'

const root = temporaryFolder()
function folderOf(files) {
  const folder = join(root, crypto.randomUUID())
  mkdirSync(folder)
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), text)
  }
  return folder
}
const fileOf = (text) => join(folderOf({ 'a.yaml': text }), 'a.yaml')
const jsonIn = async (text) =>
  JSON.stringify((await readDocuments(fileOf(text))).map(({ value }) => value))
const read = (text) => parseYaml(text, 'a.yaml', new InputBudget())

describe('YAML', () => {
  test.each([
    ['[y, Y, yes, On, n, N, NO, off]', '[true,true,true,true,false,false,false,false]'],
    ['[~, Null, yEs, nULL, "y"]', '[null,null,"yEs","nULL","y"]'],
    ['[1_000, 0b11, -0b11, 0x1F, 0X1f, 0o17, 0644, 08]', '[1000,3,-3,31,31,15,420,8]'],
    ['[1e3, .5, 5., +.5, 1_0.5, ._5, 1e999]', '[1000,0.5,5,0.5,10.5,"._5","1e999"]'],
    ['[2001-01-01, 1:30, =, <<, 0x, _1]', '["2001-01-01","1:30","=","<<","0x","_1"]'],
    ['[9007199254740993, -0x8000000000000000]', '[9007199254740993,-9223372036854775808]'],
    ['[9223372036854775809, 0x1FFFFFFFFFFFFFFFF]', '[9223372036854776000,"0x1FFFFFFFFFFFFFFFF"]'],
    [
      '{0x10: a, on: b, n: c, 1.50: d, 1e6: e}',
      '{"16":"a","true":"b","false":"c","1.5":"d","1e+06":"e"}',
    ],
    ['[!!binary aGk=, !!str 1, !!int "1", !!float 1, !own 1]', '["hi","1",1,1,"1"]'],
    ['{a: {b: 1}, a: {c: 2}}', '{"a":{"c":2}}'],
    ['[{a: 1, <<: {a: 2}}, {<<: {a: 2}, a: 1}]', '[{"a":2},{"a":1}]'],
    ['[{<<: [{a: 1}, {a: 2}]}, {"<<": {a: 1}}]', '[{"a":1},{"<<":{"a":1}}]'],
    ['{__proto__: {a: 1}}', '{"__proto__":{"a":1}}'],
    ['[-, -f, -]', '["-","-f","-"]'],
    ['\t["a\tb",\t\tc]', '["a\\tb","c"]'],
    ['"1.0"# pinned', '"1.0"'],
    ['|\n  no line feed', '"no line feed\\n"'],
    ['\n  a: [\n  1,\n2\n  ]\n  b: "c\nd"', '{"a":[1,2],"b":"c d"}'],
  ])('%j is %s', (yaml, json) => {
    expect(JSON.stringify(read(`v: ${yaml}`)[0].v)).toBe(json)
  })

  test.each([
    ['v: .inf', 'JSON has no .inf'],
    ['~: 1', 'a key must be text'],
    ['v: {{ .Values.image }}', 'a key must be text'],
    ['v: !!int secret', 'the value is not of the type in its tag'],
    ['v: !!binary a', 'the value is not of the type in its tag'],
    ['<<: 1', '<< must be followed by a map'],
    ['v: *earlier', 'an alias must come after'],
    ['v: a: b', 'bad indentation'],
  ])('%j is refused with its line', (yaml, problem) => {
    expect(() => read(`a: &earlier 1\n---\n${yaml}`)).toThrow(`a.yaml, line 3: ${problem}`)
  })

  test('gives each alias a copy', () => {
    const [{ a, b }] = read('a: &a {list: []}\nb: *a')
    expect(b.list).not.toBe(a.list)
  })

  test('may be joined from files that each have a byte order mark', () => {
    expect(read('a: 1\r\n---\r\n\uFEFFb: 2\n\uFEFF---\nc: 3')).toEqual([
      { a: 1 },
      { b: 2 },
      { c: 3 },
    ])
  })

  test('may have directives and end markers', () => {
    const text = '%YAML 1.1\n---\na: 1\n...\n%YAML 1.1\n--- # next\nb: 2'
    expect(read(text)).toEqual([{ a: 1 }, { b: 2 }])
  })
})

describe('printed YAML', () => {
  test.each(['y', 'N', '1_000', '0b11', '0X1F', '0o17', '1e3', '1_e3', '=', '<<', '~', '1:30'])(
    'has %s in quotes',
    (text) => expect(toYaml([{ [text]: text }])).toBe(`"${text}": "${text}"\n`),
  )

  test('escapes what kubectl would refuse, or take for the end of a line', () => {
    const text = toYaml([{ v: [...'\0\x1b\x7f\x85\x9f\u2028\u2029\uffff'].map((c) => `a\n${c}`) }])
    expect(text).toMatch(/^[ -~\n]*$/)
  })

  test('has a long integer as digits, and a long string on one line', () => {
    const data = 'QUJD '.repeat(100).trim()
    const text = toYaml([{ id: longInteger('9007199254740993'), data, absent: undefined }])
    expect(text).toBe(`id: 9007199254740993\ndata: ${data}\n`)
  })

  test('is read back to the same value', () => {
    const odd = fc.string({
      unit: fc.constantFrom(...' \n\t\r\x85#:-"\'|>y01_.ebx<'),
      maxLength: 6,
    })
    fc.assert(
      fc.property(fc.dictionary(odd, fc.oneof(odd, fc.jsonValue({ maxDepth: 3 }))), (v) => {
        expect(JSON.stringify(read(toYaml([{ v }])))).toBe(JSON.stringify([{ v }]))
      }),
    )
  })
})

describe('JSON', () => {
  test('may be several objects in a row, and keeps long integers', async () => {
    expect(await jsonIn('{"a":"}\\"\\\\"}\n{"b":9007199254740993}{"c":[]}')).toBe(
      '[{"a":"}\\"\\\\"},{"b":9007199254740993},{"c":[]}]',
    )
  })

  test.each(['{"a":1}\n---\n{"b":2}', '{a: 1}\n---\n{b: 2}', '[{a: 1}, {b: 2}]'])(
    'gives way to YAML in %j',
    async (text) => expect(await jsonIn(text)).toBe('[{"a":1},{"b":2}]'),
  )
})

describe('a long integer in a dump', () => {
  test('does not stop plan', async () => {
    const text = readFileSync('examples/cloneset/web.yaml', 'utf8').replace(
      /^( +)containers:/m,
      '$1terminationGracePeriodSeconds: 9007199254740993\n$&',
    )
    expect(text).toContain('9007199254740993')
    expect(await headroom(['plan', '-f', fileOf(text)])).toMatchObject({ code: 0, stderr: '' })
  })

  test('is exact only for a query that asks, as in a cluster', async () => {
    const metadata = 'metadata: {name: a, deletionGracePeriodSeconds: 9007199254740993}'
    const file = fileOf(`apiVersion: v1\nkind: Pod\n${metadata}\nid: 9007199254740993`)
    const dump = new DumpReader(await readDocuments(file))
    const list = (query) => dump.list(PODS, query, ({ id }) => JSON.stringify(id))
    expect(await list({})).toEqual(['9007199254740992'])
    expect(await list({ exact: true })).toEqual(['9007199254740993'])
  })
})

describe('a folder', () => {
  test('gives each manifest once, by name, without hidden entries', async () => {
    const folder = folderOf({
      'c.json': '{"id": 3}',
      'b/deep/x.yml': 'id: 2',
      'a.yaml': 'id: 1',
      'README.md': 'words',
      '.hidden.yaml': 'id: 0',
      '.git/x.yaml': 'id: 0',
    })
    symlinkSync(folder, join(folder, 'b/loop'))
    symlinkSync('a.yaml', join(folder, 'd.yaml'))
    symlinkSync(folderOf({ 'x.yaml': 'id: 4' }), join(folder, 'e'))
    expect(await readManifests(folder, 1)).toEqual(
      ['a.yaml', 'b/deep/x.yml', 'c.json', 'e/x.yaml'].map((name, index) => ({
        origin: join(folder, name),
        value: { id: index + 1 },
      })),
    )
  })

  const half = '#'.repeat(600_000)
  const aliases = `a: &a ${'x'.repeat(50_000)}\nb: [${'*a,'.repeat(60)}]\n---\n`.repeat(6)
  test.each([
    [{ 'notes.txt': '' }, /holds no \.yaml, \.yml or \.json files/],
    [{ 'kustomization.yaml': '' }, /run: kustomize build \S+ \| headroom wrap/],
    [{ 'a.yaml': '', 'web/Chart.yaml': '' }, /run: helm template RELEASE \S+web \| headroom wrap/],
    [{ 'a.yaml': half, 'b.yaml': half }, /b\.yaml: with the files before it, .* than 1 MiB/],
    [{ 'a.yaml': aliases, 'b.yaml': aliases }, /b\.yaml, with its aliases expanded: .* values/],
  ])('is refused with the cause (%#)', async (files, message) => {
    await expect(readManifests(folderOf(files), 1)).rejects.toThrow(message)
  })

  test('may be a file, or missing', async () => {
    expect(await readManifests(fileOf('id: 1'), 1)).toHaveLength(1)
    await expect(readManifests(join(root, 'missing'), 1)).rejects.toThrow(/cannot read .*missing/)
  })
})
