/** What a release would change, from a hub alone. The real hub and members then show whether that was true. */
import { applyPatch } from 'diff'
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { specSchema } from '../../src/fleet/schema.ts'
import { Client } from '../../src/kube/client.ts'
import { longInteger } from '../../src/kube/json.ts'
import { pack } from '../../src/release/chunks.ts'
import { diffRollout, WORKER_LIMITS } from '../../src/release/diff/index.ts'
import { maskRefusal } from '../../src/release/diff/mask.ts'
import { writePatch } from '../../src/release/diff/patch.ts'
import { Renderer } from '../../src/release/diff/renderer.ts'
import { normalize } from '../../src/release/manifest.ts'
import { Fleet, release } from '../fake/fleet.ts'
import { createRuntime } from '../fake/network.ts'
import { configMap, namespace, onClusters } from '../rig/fleet.ts'

const TIERS = { a: { tier: 'canary' }, b: { tier: 'prod' }, c: { tier: 'prod' } }
const inTier = (tier) => ({ matchLabels: { tier } })
const STAGES = [
  { name: 'canary', clusterSelector: inTier('canary') },
  { name: 'prod', clusterSelector: inTier('prod'), approval: true },
]
const map = (name, data = { k: 'v' }, annotations = undefined) => {
  const object = configMap('default', name, data)
  return { ...object, metadata: { ...object.metadata, annotations } }
}

async function settled(spec = {}) {
  const fleet = new Fleet(TIERS, spec)
  await fleet.settle()
  return fleet
}

function diff({ hub }, request = {}, name = 'web') {
  const runtime = createRuntime({ hub }, hub.clock, { requests: [] })
  return diffRollout(new Client({ url: 'http://hub.invalid', headers: {}, runtime }), name, request)
}
const proposing = (spec) => ({
  proposal: { spec: specSchema.parse(spec), manifests: spec.manifests },
})
const configured = ({ hub }) => ({ clusters: hub.site.config.clusters.slice(1) })
const edits = (patch) => patch.split('\n').filter((line) => /^[-+]/.test(line))

describe('the release that is waiting', () => {
  test('is shown for the clusters that lack it, which are grouped', async () => {
    const fleet = await settled()
    fleet.edit({ ...release('v2'), strategy: { stages: STAGES } })
    await fleet.settle()
    const { groups, summary, notes, revision } = await diff(fleet)
    expect(revision).toBe(fleet.rollout.status.revision)
    expect(summary).toEqual(['a: no changes', 'b, c: update ConfigMap default/app'])
    expect(groups.map(({ clusters }) => clusters)).toEqual([['b', 'c'], ['a']])
    expect(edits(groups[0].objects[0].patch)).toEqual(['-  value: v1', '+  value: v2'])
    expect(notes).toEqual([])
    expect((await diff(fleet, { stage: 'prod' })).groups).toHaveLength(1)
  })

  test('counts the clusters that have no binding yet, and names them given the configuration', async () => {
    const fleet = await settled({ strategy: { stages: STAGES } })
    const created = 'added to the rollout; create ConfigMap default/app'
    const guessed = await diff(fleet, { stage: 'prod' })
    expect(guessed.summary).toEqual([`(2 new clusters of stage prod): ${created}`])
    expect(guessed.notes).toEqual([expect.stringContaining('--config')])
    const known = await diff(fleet, { stage: 'prod', ...configured(fleet) })
    expect(known).toMatchObject({ summary: [`b, c: ${created}`], notes: [] })
    const told = await diff(fleet, { stage: 'prod', members: ['a', 'b'] })
    expect(told.summary).toEqual([`b, (1 new cluster of stage prod): ${created}`])
    expect((await diff(fleet, { cluster: 'c' })).summary).toEqual([`c: ${created}`])
  })

  test('is the spec before the hub has seen it, and none if the hub has refused it', async () => {
    const fleet = await settled()
    fleet.edit(release('v2'))
    expect((await diff(fleet)).summary).toEqual(['a, b, c: update ConfigMap default/app'])
    fleet.edit({ overrides: [{ target: { kind: 'Service', name: 'gone' }, merge: {} }] })
    await fleet.settle()
    await expect(diff(fleet)).rejects.toThrow(/no release that is waiting.*matches no manifest/)
  })

  test('is the revision that a rollback returns to', async () => {
    const fleet = await settled()
    const good = fleet.rollout.status.revision
    fleet.edit({ ...release('v2'), strategy: { stages: STAGES } })
    await fleet.settle()
    const [latest, ...earlier] = fleet.rollout.status.history
    const history = [{ ...latest, outcome: 'RolledBack', returnedTo: good }, ...earlier]
    fleet.hub.edit('FleetRollout', 'web', { status: { history } })
    const { revision, groups } = await diff(fleet)
    expect([revision, groups[0].clusters]).toEqual([good, ['a']])
    expect(edits(groups[0].objects[0].patch)).toEqual(['-  value: v2', '+  value: v1'])
    await fleet.settle()
    expect((await diff(fleet)).summary).toEqual(['a, b, c: no changes'])
    const again = await diff(fleet, proposing(fleet.rollout.spec))
    expect(again.summary).toEqual(['a, b, c: update ConfigMap default/app'])
  })

  test('is the last pull of a registry, which a release of files would replace', async () => {
    const fleet = await settled()
    const { digest, chunks } = await pack(release('v2').manifests, { isSecret: false })
    const url = 'oci://registry.example.com/web:prod'
    fleet.hub.add(...chunks)
    fleet.edit({ manifests: null, source: { oci: { url } } })
    await expect(diff(fleet)).rejects.toThrow('nothing has been pulled')
    fleet.hub.edit('FleetRollout', 'web', { status: { source: { url, digest } } })
    expect((await diff(fleet)).summary).toEqual(['a, b, c: update ConfigMap default/app'])
    expect((await diff(fleet, proposing(release('v1')))).settings).toEqual(['spec.source.oci'])
  })

  test('still shows a prune that waits for the cluster to be healthy', async () => {
    const fleet = await settled({ manifests: [map('app'), map('old')] })
    fleet.edit(release('v2'))
    await fleet.hub.drain()
    const { summary, notes } = await diff(fleet)
    expect(summary[0]).toBe('a: delete ConfigMap default/old')
    expect(notes).toEqual([expect.stringMatching(/^a: compared with web-\w+, which it was given/)])
  })
})

describe('a proposal', () => {
  test('tells what is deleted from what is kept, as the members then do', async () => {
    const kept = map('kept', undefined, { 'kube-headroom.dev/prune': 'false' })
    const fleet = await settled({ manifests: [namespace('shop'), map('app'), map('old'), kept] })
    const manifests = [map('app'), map('new')]
    expect((await diff(fleet, proposing({ manifests }))).summary).toEqual([
      'a, b, c: create ConfigMap default/new; delete ConfigMap default/old; keep Namespace shop, ConfigMap default/kept',
    ])
    fleet.edit({ manifests })
    await fleet.settle()
    const names = ['app', 'old', 'kept', 'new'].filter((one) =>
      fleet.members.a.get('ConfigMap', one),
    )
    expect(names).toEqual(['app', 'kept', 'new'])
    expect((await diff(fleet)).summary).toEqual(['a, b, c: no changes'])
  })

  test('does not show as deleted what another rollout is waiting for', async () => {
    const fleet = await settled({ manifests: [map('app'), map('moved')] })
    fleet.create({ manifests: [map('moved')], clusterSelector: onClusters('a') }, 'heir')
    await fleet.settle()
    expect((await diff(fleet, proposing({ manifests: [map('app')] }))).summary).toEqual([
      'a: keep ConfigMap default/moved',
      'b, c: delete ConfigMap default/moved',
    ])
  })

  test('adds and removes the very clusters that the hub then picks', async () => {
    const fleet = await settled({ clusterSelector: inTier('canary') })
    const spec = { ...release('v1'), clusterSelector: inTier('prod'), numberOfClusters: 1 }
    const { groups } = await diff(fleet, { ...proposing(spec), ...configured(fleet) })
    fleet.edit(spec)
    await fleet.settle()
    expect(groups.map(({ effect, clusters }) => [effect, clusters])).toEqual([
      ['remove', ['a']],
      ['add', fleet.bound()],
    ])
  })

  test('for a new rollout takes the clusters from the bindings of others', async () => {
    const spec = { manifests: [map('other')], clusterSelector: inTier('prod') }
    expect((await diff(await settled(), proposing(spec), 'other')).summary).toEqual([
      'b, c: added to the rollout; create ConfigMap default/other',
    ])
    const { summary } = await diff(new Fleet(TIERS), proposing(spec), 'other')
    expect(summary).toEqual([expect.stringMatching(/^\(each selected cluster\): added/)])
    const told = await diff(new Fleet(TIERS), { ...proposing(spec), members: ['b'] }, 'other')
    expect(told.groups.map(({ clusters }) => clusters)).toEqual([['b']])
  })

  test('applies overrides and variables, and leaves a value that it cannot know standing', async () => {
    const fleet = await settled()
    const target = { kind: 'ConfigMap', name: 'app' }
    const merge = { data: { value: '${cluster.name} ${cluster.vars.region}' } }
    const overrides = [{ clusterSelector: inTier('canary'), target, merge }]
    const request = proposing({ ...release('v1'), substitute: true, overrides })
    const { groups, summary, notes } = await diff(fleet, request)
    expect(summary).toEqual(['a: update ConfigMap default/app', 'b, c: no changes'])
    expect(groups[0].objects[0].patch).toContain('+  value: a ${cluster.vars.region}')
    expect(notes).toEqual([expect.stringContaining('a: the hub has no value for')])
    const known = await diff(fleet, { ...request, ...configured(fleet), cluster: 'a' })
    expect(known.groups[0].problems).toEqual(['${cluster.vars.region} is not set for this cluster'])
  })

  test('sees no change in order, in a namespace that is spelt out, or in an ignored field', async () => {
    const ignoreFields = [{ kind: 'ConfigMap', paths: ['/data/scale', '/data/absent'] }]
    const fleet = await settled({ manifests: [map('app', { scale: '1' }), map('b')], ignoreFields })
    const manifests = [{ ...map('b'), metadata: { name: 'b' } }, map('app', { scale: '2' })]
    const { summary } = await diff(fleet, proposing({ manifests, ignoreFields }))
    expect(summary).toEqual(['a, b, c: no changes'])
  })

  test('names the hooks that would run again, and no hook that is only for an install', async () => {
    const hooks = ['pre-upgrade', 'post-install'].map((at) => map(at, {}, { 'helm.sh/hook': at }))
    const fleet = await settled({ manifests: [map('app'), ...hooks] })
    const { summary } = await diff(fleet, proposing({ manifests: [map('app', {}), ...hooks] }))
    expect(summary).toEqual([
      'a, b, c: update ConfigMap default/app; run ConfigMap default/pre-upgrade',
    ])
  })

  test('says what the allow-lists refuse, and refuses a cluster that there is not', async () => {
    const fleet = await settled()
    const request = proposing({ manifests: [configMap('kube-system', 'app', {})] })
    const { groups } = await diff(fleet, { ...request, ...configured(fleet) })
    expect(groups[0].problems).toEqual([expect.stringContaining('see --fleet-namespaces')])
    await expect(diff(fleet, { cluster: 'd' })).rejects.toThrow('no cluster "d" among: a, b, c')
  })

  test('stays within its limits, and its summary still counts everything', async () => {
    const fleet = await settled()
    const manifests = Array.from({ length: 50 }, (_, n) => map(`m${n}`, { k: 'x'.repeat(500) }))
    const within = (limits) =>
      diff(fleet, { ...proposing({ manifests }), limits: { ...WORKER_LIMITS, ...limits } })
    const { groups, summary, isCut } = await within({ patchLength: 2000, objects: 10 })
    expect([isCut, groups.length, groups[0].objects.length]).toEqual([true, 1, 10])
    expect(groups[0].objects.filter(({ patch }) => patch)).toHaveLength(3)
    expect(summary[0]).toContain('and 45 more; delete ConfigMap default/app')
    expect((await within({})).isCut).toBe(false)
    await expect(within({ contentBytes: 10_000 })).rejects.toThrow('too large to compare here')
  })
})

describe('a patch', () => {
  function patchOf(before, after, steps = 1e6) {
    const renderer = new Renderer(undefined, Infinity)
    const [old, next] = [before, after].map((one) => one && renderer.hold(normalize(one)))
    return writePatch({ before: old, after: next }, { steps })
  }

  test("shows which of a Secret's keys change, and none of its values", () => {
    const secret = (stringData, password) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: {
        name: 'login',
        annotations: {
          'kubectl.kubernetes.io/last-applied-configuration': password,
          'example.com/copy': JSON.stringify({ stringData: { password } }),
        },
      },
      stringData: { ...stringData, password, same: 'hunter0' },
      stringdata: { misspelt: password },
    })
    const [before, after] = [
      secret({ old: 'hunter3' }, 'hunter1'),
      secret({ new: 'hunter4' }, 'hunter2'),
    ]
    const patch = patchOf(before, after)
    expect(edits(patch).slice(0, 4).sort()).toEqual([
      '+  new: "***"',
      '+  password: "*** (after)"',
      '-  old: "***"',
      '-  password: "*** (before)"',
    ])
    expect(patch + patchOf(before) + patchOf(undefined, after)).not.toMatch(/hunter|aHVudGVy/)
    const refusal = 'policy "p" denied request: hunter1'
    expect(maskRefusal(before, refusal)).toMatch(/^policy "p" denied request, in words/)
    expect(maskRefusal(map('app'), refusal)).toBe(refusal)
  })

  test('keeps control characters as text, and long integers whole', () => {
    const data = { text: 'a\u001b[2J\rb\u009b', turned: 'a\u202eb', 'k\u0007': 'v' }
    const patch = patchOf(undefined, { ...map('app', data), size: longInteger('9007199254740993') })
    expect(patch).not.toMatch(/[^\P{Cc}\n]|\u202e/u)
    expect(patch).toContain('+size: 9007199254740993')
  })

  test('turns the old object into the new one, even with no effort left to shorten it', () => {
    const word = fc.stringMatching(/^x[a-c]{1,5}$/)
    const data = fc.dictionary(word, word, { minKeys: 1, maxKeys: 200, size: 'max' })
    const property = fc.property(data, data, fc.constantFrom(0, 1e6), (old, next, steps) => {
      const text = stringify(map('app', old), { sortMapEntries: true })
      const patched = applyPatch(text, patchOf(map('app', old), map('app', next), steps))
      expect(parse(patched)).toEqual(map('app', { ...next }))
    })
    fc.assert(property, { seed: 1, numRuns: 30 })
  })
})
