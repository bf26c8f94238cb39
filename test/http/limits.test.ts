/** Large and hostile input, under a cap on memory and processor time. */
import { readFileSync } from 'node:fs'
import { describe, expect, onTestFinished, test } from 'vitest'
import { parse } from 'yaml'
import { revisionHash } from '../../src/controllers/cloneset/revisions.ts'
import { normalize } from '../../src/controllers/cloneset/template.ts'
import { configMap } from '../rig/fleet.ts'
import { CLI } from '../rig/headroom.ts'
import { runProcess } from '../rig/index.ts'
import { startProxy } from '../rig/proxy.ts'
import { OURS, opOf, sandboxOf } from '../rig/sandbox-updates.ts'
import { deriveToken, SHOP_PODS } from './proxy.ts'
import { SECRETS, serve } from './worker.ts'

const MIB = 2 ** 20
const EXAMPLE = readFileSync('examples/cloneset/web.yaml', 'utf8')

/** A Worker's heap, and seconds of the processor, which a busy machine does not use up any sooner. */
const capped = (args, { input = '', seconds = 20 } = {}) =>
  runProcess(
    'sh',
    [
      '-c',
      `ulimit -c 0; ulimit -t ${seconds}; exec "$@"`,
      'sh',
      process.execPath,
      '--max-old-space-size=128',
      ...args,
    ],
    { input },
  )
const plan = (input) =>
  capped([CLI, 'plan', '-f', '-', '-o', 'json'], {
    input: typeof input === 'string' ? input : JSON.stringify(input),
  })

const times = (length, make) => Array.from({ length }, (_, index) => make(index))
const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth)

function cloneSet(edit) {
  const set = parse(EXAMPLE)
  edit(set)
  return set
}
const revision = (name, { spec }) => ({
  apiVersion: 'apps/v1',
  kind: 'ControllerRevision',
  metadata: { name, labels: spec.selector.matchLabels },
  data: {},
})
const rollout = (spec) => ({
  apiVersion: `${OURS}/v1alpha1`,
  kind: 'FleetRollout',
  metadata: { name: 'web' },
  spec: { manifests: [configMap('shop', 'app', {})], ...spec },
})

test('the caps end a program that goes over either', async () => {
  const hoarder = 'for (const kept = []; kept.length < 1e3; ) kept.push(Array(1e5).fill(1))'
  expect((await capped(['-e', hoarder])).stderr).toContain('out of memory')
  expect((await capped(['-e', 'for (;;);'], { seconds: 1 })).code).toBeNull()
})

describe('under the caps, plan refuses by name', () => {
  test.for([
    ['replicas', () => cloneSet(({ spec }) => (spec.replicas = 2e9)), /spec\.replicas: .*50000/],
    ['a file', () => `#${' '.repeat(64 * MIB)}`, /larger than 64 MiB/],
    ['nesting in JSON', () => `{"a":${nested(500_000)}}`, /nested deeper than 64 levels/],
    ['nesting in YAML', () => `a: ${nested(20_000)}`, /nested deeper than 64 levels/],
    [
      'aliases of an empty list',
      () => `a0: &a0 []\n${times(60, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]\n`).join('')}`,
      /line \d+: its aliases expand to more than 4 MiB/,
    ],
    [
      'a count of manifests',
      () => rollout({ manifests: times(5000, (n) => configMap('shop', `m${n}`, {})) }),
      /spec\.manifests: .*200/,
    ],
    [
      'a size of manifests',
      () => rollout({ manifests: [configMap('shop', 'app', { large: 'x'.repeat(MIB) })] }),
      /spec\.manifests: .*the limit is 524288/,
    ],
  ])('%s', async ([, input, message]) => {
    expect(await plan(input())).toMatchObject({ code: 1, stderr: expect.stringMatching(message) })
  })
})

describe('under the caps, plan decides', () => {
  test.for([
    [
      'the most replicas, of a template with 500 labels',
      50_000,
      () =>
        cloneSet(({ spec }) => {
          spec.replicas = 50_000
          for (let n = 0; n < 500; n++) spec.template.metadata.labels[`label-${n}`] = 'value'
        }),
    ],
    [
      'a file with 40,000 aliases',
      10,
      () => `none: &none []\nmany: [${'*none,'.repeat(40_000)}]\n${EXAMPLE}`,
    ],
    [
      'a file with a key that is repeated among 40,000',
      10,
      () => `${times(40_000, (n) => `k${n}: 1\n`).join('')}k0: 1\n${EXAMPLE}`,
    ],
    [
      'the largest surge',
      10,
      () => cloneSet(({ spec }) => (spec.updateStrategy.maxSurge = 2 ** 31 - 1)),
    ],
    [
      'a template of 1 MiB beside 2,000 revisions',
      10,
      () => {
        const set = cloneSet(({ spec }) => (spec.template.spec.hostname = 'x'.repeat(MIB)))
        return [set, ...times(2000, (n) => revision(`other-${n}`, set))]
      },
    ],
    [
      'a collision count that adding one does not change',
      10,
      () => {
        const collisionCount = Number.MAX_SAFE_INTEGER
        const set = cloneSet((set) => (set.status = { collisionCount }))
        const data = { spec: { template: { $patch: 'replace', ...normalize(set.spec.template) } } }
        const nameAt = (step) => `web-${revisionHash(data, collisionCount + step)}`
        return [set, ...times(2, (step) => revision(nameAt(step), set))]
      },
    ],
    [
      'a patch of 3,000 variables for 300 sandboxes at once',
      300,
      () => {
        const env = times(3000, (n) => ({ name: `V${n}` }))
        const patch = { spec: { containers: [{ name: 'agent', env }] } }
        const status = { phase: 'Running' }
        return [
          opOf(OURS, 'op', { patch, updateStrategy: { maxUnavailable: '100%' } }),
          ...times(300, (n) => ({ ...sandboxOf(`box-${n}`), status })),
        ]
      },
    ],
  ])('%s', async ([, moves, input]) => {
    const { code, stdout, stderr } = await plan(input())
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' })
    expect(JSON.parse(stdout)[0].moves).toHaveLength(moves)
  })
})

test('the proxy stays under 350 MiB through 400 MiB of keyed replies, and replays the latest', async () => {
  const reply = Buffer.alloc(MIB, ' ')
  const { url } = await serve((_, response) => response.end(reply))
  const access = { name: 'a', url, token: 'own-credential' }
  const proxy = await startProxy(access, SECRETS.HEADROOM_SECRET, ['--manage', 'cloneset'])
  onTestFinished(() => proxy.stop())
  const authorization = `Bearer ${await deriveToken('a')}`
  const isReplayed = async (key) => {
    const response = await fetch(`${proxy.origin}${proxy.path}${SHOP_PODS}/p`, {
      method: 'DELETE',
      headers: { authorization, 'idempotency-key': `key-${key}` },
      body: '{}',
    })
    expect((await response.bytes()).length).toBe(MIB)
    return response.headers.has('idempotent-replayed')
  }
  for (let key = 1; key <= 400; key++) await isReplayed(key)
  expect([await isReplayed(400), await isReplayed(1)]).toEqual([true, false])
  const { stdout: kib } = await runProcess('ps', ['-o', 'rss=', '-p', String(proxy.pid)])
  expect(Number.parseInt(kib, 10)).toBeLessThan(350 * 1024)
})
