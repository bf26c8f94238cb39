import { once } from 'node:events'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { dirname, join } from 'node:path'
import { Command } from 'commander'
import { describe, expect, test } from 'vitest'
import { describeBudgetCause } from '../../src/budget/index.ts'
import { defineCommand } from '../../src/cli/command.ts'
import { openContexts } from '../../src/cli/connect/kubeconfig.ts'
import { readDocuments } from '../../src/cli/documents.ts'
import { choosePlan } from '../../src/cli/install/cloudflare-plan.ts'
import { identifyRefuser } from '../../src/cli/install/doctor/refusal.ts'
import { DEFAULT_PROJECT, wranglerToml } from '../../src/cli/install/project.ts'
import { explainRollout, explainRollouts } from '../../src/cli/output/explanation.ts'
import { formatStatusTable } from '../../src/cli/output/status-table.ts'
import { bundleSize } from '../bench/bundle.ts'
import { CLI, headroom, runProcess, temporaryFolder, writeKubeconfig } from '../rig/index.ts'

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
    const text = 'a: &x {i: 1}\nb: *x\nc: &x {<<: *x_, m: &m 2}\nd: {<<: [*x], i: *m}'
    expect(await objectsIn(`base: &x_ {k: 0}\n${text}`)).toEqual([
      { base: { k: 0 }, a: { i: 1 }, b: { i: 1 }, c: { k: 0, m: 2 }, d: { k: 0, m: 2, i: 2 } },
    ])
  })

  test.each([
    ['a: &a [*a]', /line 1: an alias must come after the end of its anchor/],
    ['a: 1\nb: [unclosed\n', /line \d/],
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

  test.each([
    ['', 'no objects'],
    ['# nothing\n---\n', 'no objects'],
    ['{"apiVersion":"v1","kind":"List","items":[]}', 'no objects'],
    [
      '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"a"},"status":{}}',
      'Deployment (apps/v1)',
    ],
  ])('plan says that %j has nothing to explain', async (input, held) => {
    expect((await headroom(['plan', '-f', '-'], { input })).stderr).toContain(
      `found no rollouts; the files hold ${held}`,
    )
  })

  test('has help with an example for everything that it does', async () => {
    const names = Array.from(
      (await headroom(['--help'])).stdout.matchAll(/^ {2}(?!help)([a-z]+) /gm),
      ([, name]) => name,
    )
    expect(names.length).toBeGreaterThanOrEqual(22)
    const reference = readFileSync('docs/cli.md', 'utf8')
    expect((await headroom(['plan', '--help'])).stdout).toContain('-f, --filename <FILE>')
    const modules = Object.values(import.meta.glob('../../src/cli/commands/*.ts', { eager: true }))
    const commands = Object.assign({}, ...modules)
    for (const name of names) {
      let help = ''
      const command = new Command(name).configureOutput({ writeOut: (text) => (help += text) })
      commands[name](command)
      command.outputHelp()
      expect(help).toMatch(new RegExp(`Examples:\\n.*headroom ${name}`))
      expect(reference).toContain(`\`${name}`)
    }
  })

  test.each([
    [[], 'Usage: headroom [options] [command]'],
    [['help', '--help'], 'Usage: headroom [options] [command]'],
    [['-h', 'token'], 'headroom token prod --epoch 1'],
    [['explain', '--frobnicate', '-h'], 'headroom explain cloneset/web'],
    [['--version'], JSON.parse(readFileSync('package.json', 'utf8')).version],
  ])('%j prints what was asked for, and succeeds', async (args, text) => {
    expect(await headroom(args)).toEqual({
      code: 0,
      stdout: expect.stringContaining(text),
      stderr: '',
    })
  })

  test('proxy loads no other command, and no wrangler', async () => {
    const logImports = `import { registerHooks } from 'node:module'
      registerHooks({ load: (url, context, next) => (console.error(url), next(url, context)) })`
    const hook = `data:text/javascript,${encodeURIComponent(logImports)}`
    const { stderr } = await runProcess(process.execPath, ['--import', hook, CLI, 'proxy', '-h'])
    expect(stderr.match(/cli\/commands\/.*|node_modules\/wrangler/g)).toEqual([
      'cli/commands/proxy.ts',
    ])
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
    [['explain', 'deploy/a', '--url', 'http://127.0.0.1:1'], /through a kubeconfig/],
    [['explain'], /missing required argument 'KIND\/NAME'/],
    [['status', '--frobnicate'], /unknown option '--frobnicate'/],
    [['status', '--version'], /unknown option '--version'/],
    [['explain', 'cloneset/a', 'cloneset/b'], /too many arguments/],
    [['stauts', '--help'], /unknown command 'stauts'\n.*status/],
    [['help', 'stauts'], /See: headroom --help/],
    [['manifests', '--proxy', '--image', '--tunnel'], /write --image=--tunnel/],
    [['status', '--context'], /argument missing/],
    [['manifests', '--proxy', '--connect=https://w.example', '--tunnel'], /no use for .*--tunnel/],
    [['cluster', 'add'], /missing required argument 'NAME'/],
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

describe.concurrent('a stalled rollout', () => {
  const stalled = {
    cluster: 'prod',
    controller: 'cloneset',
    kind: 'CloneSet',
    namespace: 'shop',
    name: 'web',
    generation: 1,
    verdict: 'Stalled',
    reason: 'InvalidSpec',
    observed: null,
    message: 'It is stuck. Way out: edit it.',
    revision: 'web-1',
    target: 3,
    maxUnavailable: 1,
    maxSurge: 2,
    partition: 0,
    floor: 2,
    ceiling: 5,
    available: 3,
    total: 3,
    room: { down: 1, up: 2 },
    tally: [],
    holders: [],
    moves: [],
    stages: [],
    abandoned: [],
    notes: [],
    waysOut: ['edit it'],
  }

  test('is explained by its summary, or by its whole message if it has none', () => {
    const secondLine = (rollout) => explainRollout(rollout, 0).split('\n')[1]
    expect(secondLine({ ...stalled, summary: 'The pod says Way out: no.' })).toBe(
      'The pod says Way out: no.',
    )
    expect(secondLine(stalled)).toBe(stalled.message)
  })

  test.each([
    [[], ['0/3', '3 (floor 2)'], ['target of 3', 'floor 2', 'ceiling 5']],
    [['floor'], ['0/3', '3'], ['target of 3', 'ceiling 5']],
    [['available', 'total'], ['-', '- (floor 2)'], ['target of 3']],
    [['target', 'floor', 'ceiling', 'available'], ['-', '-'], []],
  ])('shows no number for the unknown figures %j', (unknownFigures, cells, phrases) => {
    const zeros = Object.fromEntries(unknownFigures.map((name) => [name, 0]))
    const rollout = { ...stalled, ...zeros, unknownFigures }
    const row = formatStatusTable([rollout]).split('\n')[1].replace(/·+ /, '')
    expect(row.split(/ {2,}/).slice(3, 5)).toEqual(cells)
    expect(explainRollout(rollout, 0).match(/(target of|floor|ceiling) \d/g) ?? []).toEqual(phrases)
  })

  test('tells a cause that many clusters share once, with the clusters', () => {
    const clusters = Array.from({ length: 30 }, (_, index) => `c${index}`)
    const detail = (index) => `pod web-5d4-x7k2${'bcd'[index % 3]} keeps crashing (exit code 1)`
    const failed = clusters.map((id, index) => ({ id, detail: detail(index) }))
    const holders = failed.map(({ id, detail }) => ({
      member: id,
      state: 'failed',
      reason: `has failed (${detail})`,
      until: null,
    }))
    for (const [type, held] of [
      ['TooManyFailures', holders],
      ['WrittenOff', holders],
      ['WrittenOff', []],
    ]) {
      const summary = describeBudgetCause({ type, failed, maxFailures: 0 })
      const text = explainRollout({ ...stalled, summary, holders: held }, 0)
      expect(text.match(/keeps crashing/g), text).toHaveLength(1)
      expect(text).toContain(held.length > 0 ? clusters.join(', ') : 'c0, c1')
    }
    const everywhere = explainRollouts(
      clusters.map((cluster) => ({ ...stalled, cluster })),
      0,
    )
    expect(everywhere).toBe(explainRollout({ ...stalled, cluster: clusters.join(', ') }, 0))
  })

  test('tells once what could not be read in several clusters', async () => {
    const contexts = ['a', 'b', 'c'].map((name) => ({
      name,
      url: 'https://127.0.0.1:1',
      token: 't',
    }))
    const flags = [
      '--kubeconfig',
      writeKubeconfig(contexts),
      ...contexts.map(({ name }) => `--context=${name}`),
    ]
    for (const args of [['status'], ['status', '--stock'], ['explain', 'node/a']])
      expect(await headroom([...args, ...flags])).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/^headroom: clusters a, b, c: [^\n]+\n$/),
      })
  })

  test.each([
    ['cloneset', '4/10'],
    ['fleet', '0/10'],
  ])("of the controller %s has kubectl's count of updated members", (controller, cell) => {
    const tally = [{ standing: 'current', state: 'failed', count: 4 }]
    expect(formatStatusTable([{ ...stalled, controller, target: 10, tally }])).toContain(
      ` ${cell} `,
    )
  })

  test.each([
    ['WriteRefused', 3],
    ['ReadFailed', 3],
    ['InvalidSpec', 1],
    ['NeverRetriedOnceRefused', 1],
  ])('with the reason %s ends status --wait with %i', async (reason, code) => {
    const worker = createServer(({ url }, response) =>
      response.end(
        JSON.stringify(url === '/api/v1/clusters' ? [{ name: 'prod' }] : [{ ...stalled, reason }]),
      ),
    )
    await once(worker.listen(0, '127.0.0.1'), 'listening')
    const env = {
      HEADROOM_URL: `http://127.0.0.1:${worker.address().port}`,
      HEADROOM_API_TOKEN: 't',
    }
    const result = await headroom(['status', '--wait', '--timeout', '0'], { env })
    worker.close()
    expect(result).toMatchObject({ code, stdout: expect.stringContaining(reason) })
  })
})

test.each([
  [{ message: 'pods is forbidden: User "a" cannot list them' }, 'proxy'],
  [{ reason: 'Forbidden', details: { causes: [{ reason: 'ProxyRule' }] } }, 'proxy'],
  [{ reason: 'Unauthorized', details: { causes: [{ reason: 'ProxyToken' }] } }, 'proxy'],
  [{ reason: 'Forbidden', details: { kind: 'pods' }, message: 'the proxy may not' }, 'API server'],
  [{ kind: 'LoginPage', message: 'Status' }, 'other'],
])('doctor goes by the fields of %j, whatever its words, and blames the %s', (fields, refuser) => {
  expect(identifyRefuser(JSON.stringify({ kind: 'Status', ...fields }))).toBe(refuser)
})

test('flags reach a command under their own names: repeated, negated, short or by default', async () => {
  let given
  const command = new Command()
  defineCommand({
    summary: '',
    examples: [],
    options: {
      'fleet-kinds': { type: 'string', multiple: true, short: 'k', value: '[A=]B,C', help: '' },
      'no-notify': { type: 'boolean', help: '' },
      'no-watch': { type: 'boolean', help: '' },
      port: { type: 'string', value: 'PORT', help: '' },
      host: { type: 'string', value: 'HOST', default: 'here', help: '' },
    },
    async run(flags) {
      given = flags
      return 0
    },
  })(command)
  const args = '-ka,b -k - --fleet-kinds=-c --no-notify --port 1 --port 2'
  await command.parseAsync(args.split(' '), { from: 'user' })
  expect(given).toEqual({
    'fleet-kinds': ['a,b', '-', '-c'],
    'no-notify': true,
    'no-watch': false,
    port: '2',
    host: 'here',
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

test('thirty clusters fit the Free plan, and forty do not', () => {
  expect([choosePlan(30, 60).free, choosePlan(40, 60).free, choosePlan(70, 300).free]).toEqual([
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

// The target is 500 KiB, and docs/performance.md says by how much it is missed.
test('the Worker bundle does not grow past 915 KiB', async () => {
  expect(await bundleSize()).toBeLessThan(915)
})
