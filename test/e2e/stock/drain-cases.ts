/** Disruption budgets that allow nothing, and nodes that will not drain. */
import { until } from '../../rig/index.ts'
import { onDeadNode } from './controller-cases.ts'

const addBudget = (here, name, spec) =>
  here.create('PodDisruptionBudget', name, {
    spec: { selector: { matchLabels: { app: 'web' } }, ...spec },
  })

/** Resolves to the status of a dry run of one of its pods' eviction: the API server's own verdict. */
async function tryEviction(here) {
  const [{ metadata }] = await here.pods()
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: metadata.name } }
  const path = `/api/v1/namespaces/${here.namespace}/pods/${metadata.name}/eviction?dryRun=All`
  return (await here.api.request('POST', path, eviction)).status
}

const budget = (kind, specs) => ({
  object: 'PodDisruptionBudget/a',
  async break(here) {
    await here.run(kind)
    for (const [name, spec] of Object.entries(specs)) await addBudget(here, name, spec)
  },
  shows: async (here, expect) => expect([429, 500]).toContain(await tryEviction(here)),
  leaves: (here) => until(async () => (await tryEviction(here)) === 201),
})

/** What `fill` starts is on the first of two nodes, which is then cordoned. */
const draining = (fill) => ({
  object: 'Node',
  async break(here) {
    await here.addNodes(1)
    await fill(here)
    await here.addNodes(1)
    await here.cordon(`${here.namespace}-1`)
  },
  mended: { reason: 'Drained' },
})

/** For a drain that a budget refuses. Once that is mended, the next way out is the drain itself. */
const refused = { shows: budget().shows, thenFollow: 'drain it, if no drain is running' }

export const DEAD_NODE_CASE = {
  'a drain of a dead node': {
    object: 'Node',
    break: onDeadNode('Deployment'),
    reason: 'NodeDown',
    says: /has stopped reporting.*Kubelet stopped posting node status/,
    follow: 'once the machine is sure to be off',
    mended: { reason: 'Drained' },
  },
}

export const DRAIN_CASES = {
  'a budget of maxUnavailable 0': {
    ...budget('Deployment', { a: { maxUnavailable: 0 } }),
    reason: 'BudgetNeverAllows',
    says: /can never allow an eviction: maxUnavailable is 0/,
    follow: 'make pdb/a let one pod go at a time',
  },
  'a budget whose percentage rounds up to every pod': {
    ...budget('StatefulSet', { a: { minAvailable: '51%' } }),
    reason: 'BudgetNeverAllows',
    says: /minAvailable is 51%, so it needs 2 of 2 pods/,
    follow: 'make pdb/a let one pod go at a time',
  },
  'a budget that needs every replica': {
    ...budget('Deployment', { a: { minAvailable: 2 } }),
    reason: 'BudgetNeverAllows',
    says: /minAvailable is 2/,
    follow: 'if web can run as 3 pods, scale it up',
  },
  'a budget that cannot count its pods': {
    ...budget('DaemonSet', { a: { maxUnavailable: 1 } }),
    reason: 'BudgetCannotCount',
    says: /cannot count its pods \(.*scale/,
    follow: 'make pdb/a let one pod go at a time',
  },
  'two budgets on one pod': {
    ...budget('Deployment', { a: { maxUnavailable: 1 }, b: { maxUnavailable: 0, selector: {} } }),
    reason: 'BudgetsOverlap',
    says: /is under the disruption budgets a and b/,
    follow: 'delete b, whose pods a covers too',
  },
  'a budget that a broken release has used up': {
    object: 'PodDisruptionBudget/a',
    async break(here) {
      await here.run('StatefulSet')
      await addBudget(here, 'a', { maxUnavailable: 1 })
      await here.release('StatefulSet', { app: { image: 'example.com/crash:v2' } })
    },
    reason: 'BudgetExhausted',
    says: /1 of 2 pods healthy \(floor 1\), so 0 may be evicted.*web-1 keeps crashing/s,
    follow: 'return to revision 1',
  },
  'a drain that a budget never allows': {
    ...draining(async (here) => {
      await here.run('Deployment', { replicas: 1 })
      await addBudget(here, 'a', { minAvailable: 1 })
    }),
    shows: refused.shows,
    reason: 'BudgetNeverAllows',
    says: /web-\S+ is under the disruption budget a, which can never allow an eviction/,
    follow: 'restart web, which starts each new pod on another node first',
  },
  'a drain under two budgets': {
    ...draining(async (here) => {
      await here.run('Deployment', { replicas: 1 })
      for (const name of ['a', 'b']) await addBudget(here, name, { maxUnavailable: 1 })
    }),
    ...refused,
    reason: 'BudgetsOverlap',
    says: /budgets a and b/,
    follow: 'delete b',
  },
  'a drain of pods that are not ready': {
    ...draining(async (here) => {
      await here.start('Deployment', { app: { image: 'example.com/crash:v1' } })
      await here.reaches('Deployment/web', {
        reason: 'CrashLoop',
        tally: [{ state: 'failed', count: 2 }],
      })
      await addBudget(here, 'a', { maxUnavailable: 1 })
    }),
    ...refused,
    reason: 'UnhealthyPodProtected',
    says: /is not ready, and is under the disruption budget a/,
    follow: 'make pdb/a let go of pods that are not ready',
  },
  'a drain of a bare pod': {
    ...draining(async (here) => {
      await here.run('DaemonSet')
      await here.create('Pod', 'debug', {
        spec: here.podSpec({ pod: { nodeName: `${here.namespace}-1` } }),
      })
    }),
    reason: 'UnmanagedPod',
    says: /1 pod left to go.*debug has no controller/s,
    follow: 'drain it, and lose the pods that have no controller',
  },
  'a drain of a pod with an emptyDir': {
    ...draining((here) =>
      here.run('Deployment', { pod: { volumes: [{ name: 'cache', emptyDir: {} }] } }),
    ),
    reason: 'LocalData',
    says: /has data in an emptyDir/,
    follow: 'drain it, and lose what is in each emptyDir',
  },
}
