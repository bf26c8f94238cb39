/** What the dashboard makes of the API's answers. It is pure, so these hold the clock. */
import { describe, expect, test } from 'vitest'
import {
  groupEntries,
  groupHolders,
  groupTroubledClusters,
} from '../../src/worker/dashboard/browser/model/attention.ts'
import { select } from '../../src/worker/dashboard/browser/model/filter.ts'
import { buildGrid } from '../../src/worker/dashboard/browser/model/grid.ts'
import { recordAnswer } from '../../src/worker/dashboard/browser/model/records.ts'
import { judgeRollout, judgeStage } from '../../src/worker/dashboard/browser/model/rollouts.ts'
import { formatTitle } from '../../src/worker/dashboard/browser/model/summary.ts'
import { judgeWorld } from '../../src/worker/dashboard/browser/model/world.ts'

const NOW = 1_000_000

const set = (name, changes = {}) => ({
  controller: 'cloneset',
  kind: 'CloneSet',
  namespace: 'shop',
  name,
  verdict: 'Complete',
  reason: 'Complete',
  revision: `${name}-1`,
  tally: [],
  holders: [],
  stages: [],
  abandoned: [],
  ...changes,
})
const member = (name, changes = {}) => ({
  name,
  revision: 'web-1',
  standing: 'current',
  state: 'available',
  hasBeenHealthy: true,
  ...changes,
})
const fleet = (clusters, changes = {}) =>
  set('web', { controller: 'fleet', kind: 'FleetRollout', namespace: null, clusters, ...changes })
const crashing = (pod) => ({
  verdict: 'Waiting',
  reason: 'MembersDown',
  tally: [{ standing: 'current', state: 'down', count: 1 }],
  holders: [{ member: pod, state: 'down', reason: 'is down (CrashLoopBackOff)' }],
})
const FAILED = { verdict: 'Failed', reason: 'TooManyFailures' }
const DEAD = { reachable: false, problems: ['no answer in 10 s'] }

/** The page's records after each cluster has given these answers in turn. */
function record(answers) {
  const clusters = Object.entries(answers).map(([name, states]) => {
    const one = { config: { name, labels: {} }, sightings: [], took: 0, endedAt: NOW }
    for (const { rollouts = [], ...rest } of [states].flat()) {
      const own = rollouts.map((rollout) => ({ ...rollout, cluster: name }))
      const state = { reachable: true, problems: [], heartbeat: null, rollouts: own, ...rest }
      Object.assign(one, recordAnswer(one, state, NOW, NOW))
    }
    return [name, one]
  })
  return { clusters: new Map(clusters), configured: clusters.length, heardAt: NOW, skew: 0 }
}
const judge = (answers) => judgeWorld(record(answers), NOW)
const labels = ({ entries }) => entries.map(({ rollout, label }) => `${rollout.name} ${label}`)
const numbered = (count, make) => Array.from({ length: count }, (_, index) => make(index))

test('a crashing set comes before thirty healthy ones, and is in the title before any deadline', () => {
  const rollouts = [...numbered(30, (n) => set(`a${n}`)), set('zebra', crashing('zebra-x7k2p'))]
  const world = judge({ eu: { rollouts } })
  expect(labels(world)[0]).toBe('zebra 1 down')
  expect(formatTitle(world)).toBe('(1 stuck) Headroom')
})

test('so does a fleet whose canary has crashing pods beside its old ones', () => {
  const canary = member('eu', { state: 'starting', hasBeenHealthy: false, arePodsFailing: true })
  const moving = { verdict: 'Progressing', reason: 'Progressing' }
  const world = judge({ eu: { rollouts: [set('a'), fleet([canary], moving)] } })
  expect([labels(world)[0], formatTitle(world)]).toEqual(['web Pods failing', '(1 stuck) Headroom'])
})

test.for([
  [
    { verdict: 'Complete', tally: [{ state: 'failed', count: 2 }] },
    'warning',
    'Complete, 2 failed',
  ],
  [{ verdict: 'Complete', abandoned: ['a'] }, 'warning', 'Complete, 1 abandoned'],
  [{ verdict: 'Complete', reason: 'ObjectsLeft' }, 'warning', 'Objects left'],
  [{ verdict: 'Complete', reason: 'PartitionReached' }, 'complete', 'Partition reached'],
  [{ verdict: 'Waiting', reason: 'Retrying' }, 'warning', 'Retrying'],
  [{ verdict: 'Waiting', remedies: [{ action: 'Approve' }] }, 'approval', 'Needs approval'],
  [{ verdict: 'Waiting', reason: 'OutsideWindow' }, 'waiting', 'Outside window'],
  [{ verdict: 'Failed', reason: 'RolledBack' }, 'stuck', 'Rolled back'],
  [{ verdict: 'Waiting', unread: true }, 'unknown', 'Unreadable'],
])('%j is shown as %s: %s', ([changes, tone, label]) => {
  expect(judgeRollout(set('web', changes))).toEqual({ tone, label })
})

describe('a rollout that was seen', () => {
  const before = { rollouts: [set('bad', FAILED), set('good')] }
  const partly = (rollouts, controller = 'cloneset') => ({
    problems: ['500'],
    incomplete: [controller],
    rollouts,
  })
  const unread = ['bad', 'good'].map((name) => set(name, { verdict: 'Stalled', unread: true }))

  test.for([
    ['its cluster dies', DEAD],
    ['its kind cannot be listed', partly([])],
    ['its pods cannot be listed', partly(unread)],
  ])('stays as it was last seen when %s', ([, after]) => {
    const world = judge({ eu: [before, after, after] })
    expect(labels(world)).toEqual(['bad Last seen: Failed', 'good Last seen: Complete'])
    expect(world.entries.map(({ tone }) => tone)).toEqual(['stuck', 'unknown'])
  })

  test('goes once a read that would have shown it does not, whatever else fails', () => {
    expect(labels(judge({ eu: [before, DEAD, partly([], 'kubefleet')] }))).toEqual([])
  })

  test('is no longer healthy once it is old, as in a tab that was hidden', () => {
    const world = judgeWorld(record({ eu: before }), NOW + 60_000)
    expect(labels(world)[1]).toBe('good Last seen: Complete')
  })
})

test.for([
  [4000, 4000, 'ok'],
  [6000, 4000, 'hanging'],
  [6000, 0, 'stale'],
])(
  '%i ms into a read, with the Worker last heard at %i ms, a cluster is %s',
  ([late, heard, health]) => {
    const records = { ...record({ eu: {} }), heardAt: NOW + heard }
    records.clusters.get('eu').askedAt = NOW
    expect(judgeWorld(records, NOW + late).clusters.get('eu').health).toBe(health)
  },
)

describe('a finished fleet', () => {
  test.for([
    [{ state: 'unreachable' }, {}, 'Done, 1 unreachable'],
    [{ state: 'down' }, {}, 'Done, 1 down'],
    [{}, DEAD, 'Done, 1 unreachable'],
    [{}, { heartbeat: { overdue: true } }, 'Done, 1 unconfirmed'],
  ])('whose hub says %j of a cluster that answers %j is "%s"', ([reported, us, label]) => {
    const [entry] = judge({
      hub: { rollouts: [fleet([member('hub'), member('us', reported)])] },
      us,
    }).entries
    expect(entry.label).toBe(label)
    expect(judgeStage({ state: 'rolling' }, entry.cells).label).toBe(label)
    expect(judgeStage({ state: 'pending' }, entry.cells.slice(0, 1)).label).toBe('Done')
  })

  test('is not one whose cluster was lost before it was ever healthy', () => {
    const clusters = [member('us', { state: 'unreachable', hasBeenHealthy: false })]
    const rollouts = [fleet(clusters, { verdict: 'Waiting', reason: 'Unreachable' })]
    expect(labels(judge({ hub: { rollouts } }))).toEqual(['web Unreachable'])
  })
})

test.for([
  ['stuck', ['eu/checkout']],
  ['us', ['prod-us/search']],
  ['paused', ['eu/status-page']],
  ['FAILED eu', ['eu/checkout']],
  ['shop/check', ['eu/checkout']],
  ['page', ['eu/status-page']],
  ['stuck us', []],
])('the filter "%s" finds %j', ([query, found]) => {
  const paused = set('status-page', { verdict: 'Paused', reason: 'Paused' })
  const world = judge({
    eu: { rollouts: [set('checkout', FAILED), paused] },
    'prod-us': { rollouts: [set('search')] },
  })
  const { entries } = select(world, query)
  expect(entries.map(({ rollout }) => `${rollout.cluster}/${rollout.name}`)).toEqual(found)
})

describe('one cause in thirty clusters', () => {
  const inThirty = (make) => judge(Object.fromEntries(numbered(30, (n) => [`c${n}`, make(n)])))
  const sizes = (groups) => groups.map(({ length }) => length)

  test('is told once for the clusters, and apart from another cause', () => {
    const problem = (n) =>
      n === 7 ? 'Unauthorized' : `c${n}: connect ECONNREFUSED 10.0.0.${n}:${6443 + n}`
    const { clusters } = inThirty((n) => ({ reachable: false, problems: [problem(n)] }))
    expect(sizes(groupTroubledClusters([...clusters.values()]))).toEqual([29, 1])
  })

  test('is told once for a set that each of them has', () => {
    const { entries } = inThirty((n) => ({ rollouts: [set('web', crashing(`web-${n}`))] }))
    expect(sizes(groupEntries(entries))).toEqual([30])
  })

  test("is told once for a fleet's holders, whatever their pods are called", () => {
    const holders = ['7467c9bd95-2ljfd', '7467c9bd95-x7k2p'].map((pod, n) => ({
      member: `c${n}`,
      state: 'failed',
      reason: `has failed (pod web-${pod} keeps crashing)`,
    }))
    expect(sizes(groupHolders(holders))).toEqual([2])
  })
})

test('a thousand clusters make a column for each state, with the failed one first', () => {
  const names = numbered(1000, (n) => `c${n}`)
  const vary = (n) =>
    n === 999 ? { state: 'failed' } : n < 400 ? {} : { revision: 'web-0', standing: 'outdated' }
  const rollouts = [
    fleet(
      names.map((name, n) => member(name, vary(n))),
      FAILED,
    ),
  ]
  const world = judge({ ...Object.fromEntries(names.map((name) => [name, {}])), c0: { rollouts } })
  const { columns } = buildGrid(select(world, ''))
  expect(columns.map(({ length }) => length)).toEqual([1, 400, 599])
})
