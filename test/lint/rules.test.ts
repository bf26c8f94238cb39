/** Breaks each import rule and each purity rule in a scratch project, so that none can go blind. */
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join, relative, resolve } from 'node:path'
import { expect, test } from 'vitest'
import { runProcess, temporaryFolder } from '../rig/processes.ts'

/** A project with our lint configuration and these files, given as `[path, text]`. */
function createProject(files) {
  const folder = temporaryFolder()
  for (const name of [
    '.dependency-cruiser.js',
    '.gitignore',
    'biome.json',
    'package.json',
    'scripts',
  ])
    cpSync(name, join(folder, name), { recursive: true })
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'))
  for (const [path, text] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), text, { flag: 'a' })
  }
  return folder
}

const CONTRACT = 'src/engine/contract/index.ts'

/** The importer, what it imports, and the rule that this breaks, if any. */
const IMPORTS = [
  ['src/kube/ring-a.ts', 'src/kube/ring-b.ts', 'no-circle'],
  ['src/kube/ring-b.ts', 'src/kube/ring-a.ts'],
  ['src/cli/a.ts', 'not-installed', 'imports-of-cli'],
  ['src/budget/a.ts', 'zod', 'imports-of-budget'],
  ['src/budget/a.ts', 'src/kube/b.ts', 'imports-of-budget'],
  ['src/kube/a.ts', 'zod'],
  ['src/kube/a.ts', 'src/protocol/b.ts', 'imports-of-kube'],
  ['src/protocol/a.ts', 'hono', 'imports-of-protocol'],
  ['src/workloads/a.ts', 'src/kube/b.ts'],
  ['src/workloads/a.ts', 'src/budget/b.ts', 'imports-of-workloads'],
  ['src/fleet/a.ts', 'src/engine/contract/b.ts'],
  ['src/fleet/a.ts', 'src/engine/index.ts', 'imports-of-fleet'],
  ['src/release/a.ts', 'src/fleet/b.ts'],
  ['src/release/a.ts', 'src/controllers/two/b.ts', 'imports-of-release'],
  ['src/engine/a.ts', 'src/budget/b.ts'],
  ['src/engine/a.ts', 'src/fleet/b.ts', 'imports-of-engine'],
  ['src/controllers/index.ts', 'src/controllers/two/b.ts'],
  ['src/controllers/one/a.ts', CONTRACT],
  ['src/controllers/one/a.ts', 'src/controllers/one/b.ts'],
  ['src/controllers/one/a.ts', 'src/budget/b.ts', 'imports-of-controllers'],
  ['src/controllers/one/a.ts', 'src/engine/contract/b.ts', 'imports-of-controllers'],
  ['src/controllers/one/a.ts', 'src/controllers/two/b.ts', 'no-other-controller'],
  ['examples/controller/a.ts', CONTRACT],
  ['examples/controller/a.ts', 'src/kube/b.ts', 'example-imports-only-the-contract'],
  ['src/worker/a.ts', 'src/engine/index.ts'],
  ['src/worker/a.ts', CONTRACT, 'imports-of-worker'],
  ['src/worker/a.ts', 'node:fs', 'imports-of-worker'],
  ['src/proxy/a.ts', 'node:fs'],
  ['src/proxy/a.ts', 'src/budget/b.ts', 'imports-of-proxy'],
  ['src/cli/a.ts', 'js-yaml'],
  ['src/cli/a.ts', 'vitest', 'imports-of-cli'],
  ['src/cli/a.ts', 'src/engine/pass/b.ts', 'imports-of-cli'],
  ['src/new/a.ts', 'src/kube/b.ts', 'no-unlisted-folder'],
]

test.for(['import', 'import type'])('each import rule catches an `%s`', async (keyword) => {
  const files = IMPORTS.flatMap(([from, to], index) => {
    const isOurs = to.endsWith('.ts')
    const specifier = isOurs ? `./${relative(dirname(from), to)}` : to
    return [
      [from, `${keyword} * as m${index} from '${specifier}'\n`],
      ...(isOurs ? [[to, '']] : []),
    ]
  })
  const { stdout } = await runProcess('depcruise', ['src', 'examples', '--output-type=json'], {
    cwd: createProject(files),
  })
  const found = JSON.parse(stdout).summary.violations.map(({ from, rule }) => [from, rule.name])
  const expected = IMPORTS.filter(([, , rule]) => rule).map(([from, , rule]) => [from, rule])
  expect(found.sort()).toEqual(expected.sort())
})

/** A folder of src/, an expression in it, and whether Biome refuses that. */
const EXPRESSIONS = [
  ['worker', 'process.env', true],
  ['engine', "Buffer.from('')", true],
  ['budget', 'process.env', true],
  ['cli', 'process.env', false],
  ['proxy', "Buffer.from('')", false],
  ['budget', 'Date.now()', true],
  ['budget', 'performance.now()', true],
  ['controllers/one', 'new Date()', true],
  ['controllers/one', 'new Date(0)', false],
  ['controllers/one', 'crypto.randomUUID()', true],
  ['controllers/one', 'crypto.getRandomValues(new Uint8Array(1))', true],
  ['workloads', 'Math.random()', true],
  ['release', "fetch('')", true],
  ['engine', 'Date.now()', false],
]

test("Biome keeps out Node's globals, and the clock, chance and network of pure code", async () => {
  const files = EXPRESSIONS.map(([folder, expression], index) => [
    `src/${folder}/case-${index}.ts`,
    `export const value = ${expression}\n`,
  ])
  const { stdout } = await runProcess('biome', ['lint', '--reporter=github', 'src'], {
    cwd: createProject(files),
  })
  const errors = stdout.split('\n').filter((line) => line.startsWith('::error'))
  const found = EXPRESSIONS.map(([folder, expression], index) => [
    folder,
    expression,
    errors.some((line) => line.includes(`case-${index}.ts`)),
  ])
  expect(found).toEqual(EXPRESSIONS)
})
