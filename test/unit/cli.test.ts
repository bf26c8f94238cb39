import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { openContexts } from '../../src/cli/connect/kubeconfig.ts'
import { readDocuments } from '../../src/cli/documents.ts'
import { choosePlan } from '../../src/cli/install/cloudflare-plan.ts'
import { DEFAULT_PROJECT, wranglerToml } from '../../src/cli/install/project.ts'
import { bundleSize } from '../bench/bundle.ts'
import { headroom, runProcess, temporaryFolder, writeKubeconfig } from '../rig/index.ts'

const folder = temporaryFolder()
const EXAMPLE = readFileSync('examples/cloneset/web.yaml', 'utf8')

function save(name, text) {
  const path = join(folder, name)
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, text)
  return path
}
const objectsIn = async (text) =>
  (await readDocuments(save(crypto.randomUUID(), text))).map(({ value }) => value)

describe('a file', () => {
  test('gives the same objects however it was saved', async () => {
    const [set] = await objectsIn(EXAMPLE)
    const forms = [
      `\uFEFF${EXAMPLE.replaceAll('\n', '\r\n')}`,
      `---\n# nothing here\n---\n${EXAMPLE}\n---\n`,
      `\uFEFF${JSON.stringify(set, null, '\t')}`,
      JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [set] }),
      JSON.stringify({
        apiVersion: set.apiVersion,
        kind: 'CloneSetList',
        items: [{ metadata: set.metadata, spec: set.spec }],
      }),
    ]
    for (const text of forms) expect(await objectsIn(text)).toEqual([set])
  })

  test('has its aliases and merge keys resolved, each to the latest anchor of its name', async () => {
    const text = 'a: &x {n: 1}\nb: *x\nc: &x {<<: *x_, m: &m 2}\nd: {<<: [*x], n: *m}'
    expect(await objectsIn(`base: &x_ {k: 0}\n${text}`)).toEqual([
      { base: { k: 0 }, a: { n: 1 }, b: { n: 1 }, c: { k: 0, m: 2 }, d: { k: 0, m: 2, n: 2 } },
    ])
  })

  test.each([
    ['a: &a [*a]', /line 1: an alias must come after the end of its anchor/],
    ['a: 1\nb: [unclosed\n', /line \d/],
    ['a: 1\na: 2\n', /line 2: Map keys must be unique/],
    ['just some words', /expected an object, but found plain text/],
    [`{"a":${'['.repeat(5000)}${']'.repeat(5000)}}`, /nested deeper than 64 levels/],
    [Buffer.from('\uFEFFa: 1', 'utf16le'), /not valid for encoding utf-8/],
    [
      `a: &a [x,x,x,x,x,x,x,x,x]\n${[...'bcdefghi'].map((name, index) => `${name}: &${name} [${Array(9).fill(`*${'abcdefgh'[index]}`)}]`).join('\n')}`,
      /alias/,
    ],
  ])('that cannot be read is refused with the cause (%#)', async (text, message) => {
    await expect(objectsIn(text)).rejects.toThrow(message)
  })

  test('past its size limit is refused', async () => {
    await expect(readDocuments(save('large.yaml', '#'.repeat(2 ** 20 + 1)), 1)).rejects.toThrow(
      'larger than 1 MiB',
    )
  })
})

describe.concurrent('the command', () => {
  test('plan names the file, object and field of a mistake, and still plans the rest', async () => {
    const file = save(
      'two.yaml',
      `${EXAMPLE}---\n${EXAMPLE.replace('name: web', 'name: bad').replace('maxSurge: 20%', 'maxSurge: lots')}`,
    )
    const { code, stdout, stderr } = await headroom(['plan', '-f', file, '-o', 'json'])
    expect(stderr).toContain(
      `${file}, document 2: CloneSet bad: spec.updateStrategy.maxSurge: must be a whole number`,
    )
    expect([code, JSON.parse(stdout).map(({ name, moves }) => [name, moves.length])]).toEqual([
      1,
      [
        ['bad', 0],
        ['web', 10],
      ],
    ])
  })

  test('plan says what it found when that is no rollout', async () => {
    const input = EXAMPLE.replace('kind: CloneSet', 'kind: Cloneset')
    expect((await headroom(['plan', '-f', '-'], { input })).stderr).toContain(
      'found no rollouts; the files hold Cloneset (apps.kruise.io/v1alpha1)',
    )
  })

  test('has help with an example for everything that it does', async () => {
    const names = Array.from(
      (await headroom(['--help'])).stdout.matchAll(/^ {2}([a-z]+) /gm),
      ([, name]) => name,
    )
    expect(names).toHaveLength(16)
    const reference = readFileSync('docs/cli.md', 'utf8')
    expect((await headroom(['plan', '--help'])).stdout).toContain('-f, --filename FILE')
    const modules = Object.values(import.meta.glob('../../src/cli/commands/*.ts', { eager: true }))
    const commands = Object.assign({}, ...modules)
    for (const name of names) {
      expect(commands[name].help(name)).toMatch(new RegExp(`Examples:\\n.*headroom ${name}`))
      expect(reference).toContain(`\`${name}`)
    }
  })

  test.each([
    [['run', '--manage', 'clonesets', '--kubeconfig', 'KUBECONFIG'], /--manage: .*"cloneset"/],
    [
      ['run', '--context', 'nope', '--kubeconfig', 'KUBECONFIG'],
      /no context "nope"; use --context with one of: a/,
    ],
    [
      ['proxy', '--kubeconfig', 'KUBECONFIG'],
      /set HEADROOM_TOKEN to the output of: headroom token a/,
    ],
    [['explain'], /KIND\/NAME is missing/],
    [['status', '--frobnicate'], /Unknown option '--frobnicate'/],
    [['token', 'prod'], /HEADROOM_SECRET: is not set; make one with/],
  ])('%j says what to fix', async (args, message) => {
    const kubeconfig = writeKubeconfig([{ name: 'a', url: 'https://127.0.0.1:1', token: 't' }])
    expect(await headroom(args.map((arg) => arg.replace('KUBECONFIG', kubeconfig)))).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    })
  })

  test('run does not start with a weak secret, and does not repeat it', async () => {
    const kubeconfig = writeKubeconfig([{ name: 'a', url: 'https://127.0.0.1:1', token: 't' }])
    const { code, stderr } = await headroom(['run', '--kubeconfig', kubeconfig], {
      env: { HEADROOM_SECRET: 'hunter2' },
    })
    expect([
      code,
      stderr.includes('HEADROOM_SECRET: is too weak'),
      stderr.includes('hunter2'),
    ]).toEqual([1, true, false])
  })

  test('token follows the epoch in the configuration, and a typo in that file is named', async () => {
    const env = { HEADROOM_SECRET: '0123456789abcdef'.repeat(4) }
    const token = (...args) => headroom(['token', 'prod', ...args], { env })
    const revoked = await token(
      '--config',
      save('epoch.yaml', 'clusters: [{name: prod, epoch: 1}]'),
    )
    expect(revoked.stdout).toBe((await token('--epoch', '1')).stdout)
    expect(revoked.stdout).not.toBe((await token()).stdout)
    expect(
      (await token('--config', save('typo.yaml', 'clusters: [{name: prod, epcoh: 1}]'))).stderr,
    ).toMatch(/typo.yaml: clusters\[0\]: .*epcoh/)
  })

  test('says in one line when Node is too old', async () => {
    const older =
      'data:text/javascript,Object.defineProperty(process.versions,"node",{value:"20.11.0"})'
    expect(
      await runProcess(process.execPath, ['--import', older, 'bin/headroom.js']),
    ).toMatchObject({
      code: 1,
      stderr: 'headroom needs Node 22.19 or newer, and this is Node 20.11.0.\n',
    })
  })
})

test('contexts as EKS and k3s name them become clusters', () => {
  const eks = 'arn:aws:eks:eu-west-1:123456789012:cluster/Prod_1'
  const kubeconfig = writeKubeconfig(
    [eks, 'default'].map((name) => ({ name, url: 'https://127.0.0.1:1', token: 't' })),
  )
  const names = (context) => openContexts({ kubeconfig, context }).map(({ name }) => name)
  expect([names(undefined), names([`eu=${eks}`, 'edge=default']), names(['here='])]).toEqual([
    ['prod-1'],
    ['eu', 'edge'],
    ['here'],
  ])
})

test('two clusters fit the Free plan at rest, and three do not', () => {
  expect([choosePlan(2, 60).free, choosePlan(3, 60).free, choosePlan(11, 300).free]).toEqual([
    true,
    false,
    true,
  ])
})

test("this repository's wrangler.toml is the one that init writes", () => {
  expect(readFileSync('wrangler.toml', 'utf8')).toBe(
    wranglerToml({ ...DEFAULT_PROJECT, main: 'examples/worker/index.js' }),
  )
})

test('the Worker bundle is under 500 KiB', async () => {
  expect(await bundleSize()).toBeLessThan(500)
})

test('the import check catches each kind of breach', async () => {
  save('src/budget/a.ts', "import { b } from '../kube/b.ts'\nconst now = Date.now()\n")
  save('src/controllers/one/a.ts', "import {\n  b,\n} from '../two/b.ts'\n")
  save('src/worker/a.ts', "import { readFile } from 'node:fs'\n")
  const { code, stdout } = await runProcess(process.execPath, [
    'scripts/check-imports.js',
    join(folder, 'src'),
  ])
  expect([code, stdout.trim().split('\n').sort()]).toEqual([
    1,
    [
      'budget/a.ts may not import ../kube/b.ts',
      'budget/a.ts may not read the clock, chance or the network',
      'controllers/one/a.ts may not import ../two/b.ts',
      'worker/a.ts may not import node:fs',
    ],
  ])
})
