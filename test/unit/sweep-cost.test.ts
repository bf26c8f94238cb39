/** What a sweep reads must grow no faster than the number of objects, even if all have work at once. */
import { expect, test } from 'vitest'
import { CROWDS, measureCrowd, NOTIFYING, nameCrowd, RELEASES, sumOf } from '../fake/crowds.ts'
import { configMap } from '../rig/fleet.ts'

const [FEW, TIMES] = [6, 4]
const IN_TURN = 'ops in one namespace'
const CASES = [
  ...Object.keys(CROWDS).map((name) => [name, '', {}]),
  ...['CloneSets', 'FleetRollouts'].map((name) => [name, ', with notify,', NOTIFYING]),
]

async function measureBoth(gather, few, many, settings = {}) {
  const [small, large] = [
    await measureCrowd(gather, few, settings),
    await measureCrowd(gather, many, settings),
  ]
  expect([small.released, large.released]).toEqual([few, many])
  return Object.keys(large.sweeps).map((stage) => [stage, small.sweeps[stage], large.sweeps[stage]])
}

test.for(CASES)(
  'four times the %s%s cost about four times the requests and bytes',
  async ([name, , settings]) => {
    const findLargest = (sweeps) => Math.max(...sweeps.map(({ bytes }) => bytes))
    for (const [stage, few, many] of await measureBoth(CROWDS[name], FEW, FEW * TIMES, settings)) {
      expect(findLargest(many) / findLargest(few), stage).toBeLessThan(TIMES * 1.2)
      expect(sumOf(many, 'requests') / sumOf(few, 'requests'), stage).toBeLessThan(TIMES * 1.2)
      // The ops of one namespace run one after another. Any other crowd moves side by side.
      if (name === IN_TURN) continue
      expect(many.length, stage).toBeLessThanOrEqual(few.length + 2)
      expect(sumOf(many, 'bytes') / sumOf(few, 'bytes'), stage).toBeLessThan(TIMES * 1.2)
    }
  },
)

test.for(Object.keys(RELEASES))(
  'ten times the %s cost at most twelve times the requests and bytes',
  async (name) => {
    for (const [stage, few, many] of await measureBoth(RELEASES[name], 20, 200))
      for (const what of ['requests', 'bytes'])
        expect(sumOf(many, what) / sumOf(few, what), `${what} of ${stage}`).toBeLessThan(12)
  },
)

test('once the lists are stale, four objects read them again, and the rest get a pass at once', async () => {
  const names = nameCrowd(12)
  const {
    clusters: [cluster],
    steps,
  } = CROWDS.CloneSets(names)
  for (const name of names) steps.create(name)
  const slow = await cluster.passUntil({ verb: 'list', kind: 'Pod' })
  cluster.wait(4)
  const { requeueAt } = await slow.finish()
  expect([cluster.all('Pod').length, requeueAt]).toEqual([4, cluster.inSeconds(0)])
  await cluster.drain()
  expect(cluster.all('Pod')).toHaveLength(12)
})

// The objects of c are listed early, when b finds that a has read the others already.
test.for(['b', 'c'])(
  'rollout %s prunes by no read of the others from before its objects were listed',
  async (slow) => {
    const {
      clusters: [hub, member],
    } = CROWDS.FleetRollouts([])
    const specOf = (namespace, name) => ({ manifests: [configMap(namespace, name, {})] })
    const add = (name, spec) =>
      hub.add({
        apiVersion: 'kube-headroom.dev/v1alpha1',
        kind: 'FleetRollout',
        metadata: { name },
        spec,
      })
    const settle = async () => {
      for (const cluster of [hub, member, hub, member]) await cluster.drain()
    }
    for (const name of ['a', 'b', 'c']) add(name, specOf(name, `old-${name}`))
    await settle()
    member.fail({ verb: 'delete' }, 403)
    for (const name of ['a', 'b', 'c'])
      hub.edit('FleetRollout', name, { spec: specOf(name, `new-${name}`) })
    await settle()
    member.heal()

    const pass = await member.passUntil({ verb: 'list', kind: 'ConfigMap', namespace: slow })
    add('heir', specOf(slow, `old-${slow}`))
    await pass.finish()
    expect(
      member
        .all('ConfigMap')
        .map(({ metadata }) => metadata.name)
        .sort(),
    ).toEqual(['new-a', 'new-b', 'new-c', `old-${slow}`])
  },
)
