/** Which of KubeFleet's overrides reach which bindings. */
import { describe, expect, test } from 'vitest'
import { hubWith } from '../fake/kubefleet.ts'
import { configMap, LATEST, memberCluster, overrideSnapshot } from '../rig/kubefleet-objects.ts'

const NAMESPACE = { kind: 'Namespace', name: 'web' }
const SETTINGS = { kind: 'ConfigMap', name: 'settings' }
const EU = { matchLabels: { region: 'eu' } }

function hubOfTwo(namespace = undefined) {
  const hub = hubWith({ settings: { 'max-unavailable': 1 } }, namespace)
  hub.add(memberCluster('a', { region: 'eu' }), memberCluster('b', { region: 'us' }))
  hub.bound('ab')
  return hub
}
const overridesOn = ({ spec }) => [
  ...(spec.clusterResourceOverrideSnapshots ?? []),
  ...(spec.resourceOverrideSnapshots ?? []).map(({ namespace, name }) => `${namespace}/${name}`),
]

describe('an override', () => {
  const inWeb = { namespace: 'web', selects: SETTINGS }
  const namespaced = { name: 'web', scope: 'Namespaced' }
  const rules = (...overrideRules) => ({ selects: NAMESPACE, policy: { overrideRules } })

  test.each([
    ['selects the namespace of a placed object', true, { selects: NAMESPACE }],
    ['selects another namespace', false, { selects: { ...NAMESPACE, name: 'other' } }],
    ['selects a placed object in its own namespace', true, inWeb],
    ['selects a namesake in another namespace', false, { ...inWeb, namespace: 'other' }],
    ['selects another version', false, { ...inWeb, selects: { ...SETTINGS, version: 'v2' } }],
    ['names this placement', true, { ...inWeb, placement: { name: 'web' } }],
    ['names another placement', false, { ...inWeb, placement: { name: 'api' } }],
    ['names a ResourcePlacement of the same name', false, { ...inWeb, placement: namespaced }],
    ['has a rule without a cluster selector', false, rules({})],
    [
      'has a term without a label selector',
      false,
      rules({ clusterSelector: { clusterSelectorTerms: [{}] } }),
    ],
    ['has one term that matches', true, { ...inWeb, terms: [{ matchLabels: { a: 'b' } }, EU] }],
  ])('that %s applies: %s', async (_, applies, options) => {
    const hub = hubOfTwo()
    hub.add(overrideSnapshot('tune', options))
    expect(await hub.settle()).toMatchObject({ verdict: 'Complete' })
    expect(overridesOn(hub.at('a'))).toHaveLength(Number(applies))
  })

  test('reaches a ResourcePlacement only under the scope Namespaced', async () => {
    const hub = hubOfTwo('web')
    hub.add(
      overrideSnapshot('near', { ...inWeb, placement: namespaced }),
      overrideSnapshot('far', { ...inWeb, placement: { name: 'web' } }),
    )
    await hub.settle()
    expect(overridesOn(hub.at('a'))).toEqual(['web/near-0'])
  })

  test('rolls only the clusters that it is for, within the budget, and is listed in order', async () => {
    const hub = hubOfTwo()
    hub.add(overrideSnapshot('z', { selects: NAMESPACE, terms: [EU] }))
    await hub.settle()
    expect(hub.waves).toEqual([['update a']])
    hub.add(overrideSnapshot('y', { selects: NAMESPACE }), overrideSnapshot('x', inWeb))
    await hub.settle()
    expect(overridesOn(hub.at('a'))).toEqual(['y-0', 'z-0', 'web/x-0'])
    expect(hub.trough).toBe(1)
    for (const name of ['x-0', 'y-0', 'z-0']) hub.remove(name)
    await hub.settle()
    expect(overridesOn(hub.at('a'))).toEqual([])
  })

  test('is not taken off its clusters between two of its snapshots', async () => {
    const hub = hubOfTwo()
    hub.add(overrideSnapshot('tune', inWeb))
    await hub.settle()
    hub.edit('tune-0', { metadata: { labels: { [LATEST]: 'false' } } })
    expect(await hub.settle()).toMatchObject({ verdict: 'Waiting', reason: 'OverrideChanging' })
    expect(overridesOn(hub.at('a'))).toEqual(['web/tune-0'])
    hub.add(overrideSnapshot('tune', { ...inWeb, index: 1 }))
    await hub.settle()
    expect(overridesOn(hub.at('a'))).toEqual(['web/tune-1'])
  })

  test('matches inside an envelope and in any part of a snapshot, once all parts are there', async () => {
    const hub = hubOfTwo()
    hub.add(overrideSnapshot('tune', { ...inWeb, selects: { ...SETTINGS, name: 'inner' } }))
    hub.release({ parts: 2 })
    expect(await hub.settle()).toMatchObject({ reason: 'SnapshotIncomplete' })
    expect(hub.waves).toEqual([])
    const envelope = {
      apiVersion: 'placement.kubernetes-fleet.io/v1beta1',
      kind: 'ResourceEnvelope',
      metadata: { name: 'wrapper', namespace: 'web' },
      data: { 'inner.yaml': configMap('web', 'inner') },
    }
    hub.add(hub.part(1, [envelope]))
    await hub.settle()
    expect(overridesOn(hub.at('b'))).toEqual(['web/tune-0'])
  })

  test('holds back only the cluster whose MemberCluster is missing', async () => {
    const hub = hubOfTwo()
    hub.remove('a')
    hub.add(overrideSnapshot('tune', inWeb))
    expect(await hub.settle()).toMatchObject({ verdict: 'Stalled', reason: 'NoMemberCluster' })
    expect(hub.waves).toEqual([['update b']])
  })

  test('that is malformed stops only the placements that it applies to', async () => {
    const hub = hubOfTwo()
    const terms = [{ matchExpressions: [{ key: 'region', operator: 'Near' }] }]
    hub.add(overrideSnapshot('theirs', { ...inWeb, namespace: 'other', terms }))
    expect(await hub.settle()).toMatchObject({ verdict: 'Complete' })
    hub.add(overrideSnapshot('ours', { ...inWeb, terms }))
    expect((await hub.settle()).message).toMatch(/web\/ours-0 is malformed: spec.*operator/)
  })
})
