import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { wrapManifests } from '../../src/cli/commands/wrap.ts'
import { headroom } from '../rig/headroom.ts'
import { temporaryFolder } from '../rig/processes.ts'

const object = (kind, name, fields = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace: 'shop' },
  ...fields,
})
const wrap = (values, base = undefined) =>
  wrapManifests(
    'web',
    values.map((value, index) => ({ origin: `document ${index + 1}`, value })),
    base,
  )

describe('wrapping manifests', () => {
  test('keeps them as they are, in order, and adds no setting of its own', () => {
    const manifests = [object('Service', 'web'), object('ConfigMap', 'web', { data: { a: 'b' } })]
    expect(wrap(manifests)).toEqual({
      apiVersion: 'kube-headroom.dev/v1alpha1',
      kind: 'FleetRollout',
      metadata: { name: 'web' },
      spec: { manifests },
    })
  })

  test('takes the settings of a base, and refuses a misspelt one', () => {
    const manifests = [object('Service', 'web')]
    const spec = { clusterSelector: { matchLabels: { tier: 'edge' } }, manifests: ['replaced'] }
    expect(wrap(manifests, { spec }).spec).toEqual({ ...spec, manifests })
    expect(() => wrap(manifests, { spec: { clusterSelecter: {} } })).toThrow('clusterSelecter')
  })

  const many = Array.from({ length: 201 }, (_, index) => object('ConfigMap', `c${index}`))
  test.each([
    ['nothing', [], 'holds no objects'],
    [
      'a Secret',
      [object('Service', 'web'), object('Secret', 'key')],
      'document 2: Secret shop/key',
    ],
    ['an object without a name', [object('Service', undefined)], 'document 1: metadata.name'],
    ['an object twice', [object('Service', 'web'), object('Service', 'web')], 'also in document 1'],
    ['a rollout', [object('FleetRollout', 'web')], '--base'],
    ['too many objects', many, '201 objects'],
    [
      'too many bytes',
      [object('ConfigMap', 'c', { data: { a: 'é'.repeat(300_000) } })],
      'split it',
    ],
  ])('refuses %s', (_, manifests, message) => {
    expect(() => wrap(manifests)).toThrow(message)
  })
})

describe.concurrent('headroom wrap', () => {
  test('reads standard input as kubectl would, and prints what kubectl reads the same way', async () => {
    const input = `---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop, labels: {a: "on", b: "0644", c: "0o7", d: 2026-01-01}}
spec: {enableServiceLinks: no, volumes: [{configMap: {defaultMode: 0644}}]}
---
`
    const base = join(temporaryFolder(), 'base.yaml')
    writeFileSync(base, 'kind: FleetRollout\nspec: {numberOfClusters: 2}')
    const args = ['wrap', 'fleetrollout/web', '-f', '-', '--base', base]
    const { code, stdout } = await headroom(args, { input })
    expect(code).toBe(0)
    for (const version of ['1.1', '1.2']) {
      expect(parse(stdout, { version }).spec).toMatchObject({
        numberOfClusters: 2,
        manifests: [
          {
            metadata: { labels: { a: 'on', b: '0644', c: '0o7', d: '2026-01-01' } },
            spec: { enableServiceLinks: false, volumes: [{ configMap: { defaultMode: 420 } }] },
          },
        ],
      })
    }
  })

  test('finds a Secret inside a list, and prints none of it', async () => {
    const items = [object('Secret', 'key', { stringData: { password: 'hunter2' } })]
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items })
    const { code, stdout, stderr } = await headroom(['wrap', 'web', '-f', '-'], { input })
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' })
    expect(stderr).toContain('Secret shop/key is refused')
    expect(stderr).not.toContain('hunter2')
  })

  test.each([
    [['web', '-f', '-'], 1, 'larger than 4 MiB'],
    [['web'], 2, '-f FILE'],
    [['Web!', '-f', '-'], 2, 'NAME: must be'],
  ])('refuses %j with a flood of input', async (args, code, message) => {
    const result = await headroom(['wrap', ...args], { input: '#'.repeat(5 * 2 ** 20) })
    expect(result).toMatchObject({ code, stderr: expect.stringContaining(message) })
  })
})
