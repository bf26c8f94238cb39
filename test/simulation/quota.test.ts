import { expect, onTestFinished, test, vi } from 'vitest'
import { cloneSet } from '../../src/controllers/cloneset/index.ts'
import { V1BETA1 } from '../../src/controllers/cloneset/schema.ts'
import { runPass } from '../../src/engine/pass/pass.ts'
import { Client } from '../../src/kube/client.ts'
import { MAX_BATCH } from '../../src/kube/coalesce.ts'
import { mergePatch } from '../../src/kube/json.ts'
import { LEASES, PODS } from '../../src/kube/resources.ts'
import { templateOf } from '../rig/clonesets.ts'
import { runtimeOf } from './network.ts'
import { comeToRest } from './rest.ts'
import { simulate } from './schedule.ts'
import { addCloneSet, deployCloneSets } from './worlds/cloneset.ts'

test('a sweep that is out of bytes ends its namespace, and goes on at the next', async () => {
  const verdicts = []
  const { failure } = await simulate(1, undefined, async (sim) => {
    const store = deployCloneSets(sim, { subrequests: 10_000 })
    for (const namespace of ['first', 'second']) {
      for (const name of ['a', 'b', 'c']) {
        const selector = { matchLabels: { app: name } }
        const spec = { replicas: 0, selector, template: templateOf(name, 'v1') }
        store.create(V1BETA1, { metadata: { namespace, name }, spec })
      }
    }
    await comeToRest(sim)

    let message = { cluster: 'main', cause: 'change', expiresAt: Infinity }
    while (message) {
      const pass = runPass({
        id: `part-${verdicts.length}`,
        message,
        site: { cluster: sim.config.clusters[0], config: sim.config },
        controllers: [cloneSet],
        locate: async ({ url }) => ({ url, headers: {} }),
        runtime: runtimeOf(sim, { id: 0, skew: 0 }),
        share: { requests: 100, bytes: 1 },
      })
      await sim.clock.run()
      const { log, requeues } = await pass
      verdicts.push(log.verdicts)
      message = requeues[0]?.message
    }
  })
  expect([failure, verdicts]).toEqual([undefined, [{ Complete: 3 }, { Complete: 3 }]])
})

test('large pods are reserved about 2 MiB at a time, until all are there', async () => {
  const waves = []
  let web
  const { failure } = await simulate(1, undefined, async (sim) => {
    const store = deployCloneSets(sim, { subrequests: 10_000 })
    store.observe([LEASES], ({ after }) => {
      const claim = after.metadata.annotations?.['kube-headroom.dev/claim']
      if (claim) waves.push(JSON.parse(claim).entries.length)
    })
    web = addCloneSet(sim, store, 'web', {
      replicas: 0,
      rolling: { maxUnavailable: 1, maxSurge: 0 },
    })
    web.edit({ replicas: 10, template: { spec: { hostname: 'x'.repeat(2 ** 19) } } })
    sim.notify('main')
    await sim.clock.run(1000)
  })
  expect([failure, Math.max(...waves), web.pods().length]).toEqual([undefined, 4, 10])
})

test('within 50 subrequests, every pod whose labels admission rewrites is taken back', async () => {
  let store
  const { failure, ledgers } = await simulate(1, undefined, async (sim) => {
    store = deployCloneSets(sim, { subrequests: 50 })
    const rolling = { maxUnavailable: 1, maxSurge: 0 }
    addCloneSet(sim, store, 'web', { replicas: 0, rolling }).edit({ replicas: 30 })
    const admit = store.create.bind(store)
    store.create = (resource, object) =>
      admit(
        resource,
        mergePatch(object, resource.kind === 'Pod' ? { metadata: { labels: { app: 'x' } } } : {}),
      )
    // As behind our proxy, where a whole wave is sent before any answer comes.
    vi.spyOn(Client.prototype, 'width', 'get').mockReturnValue(MAX_BATCH)
    onTestFinished(() => vi.restoreAllMocks())
    sim.notify('main')
    await sim.clock.run(1000)
  })
  expect([failure, ledgers.get('web').reason]).toEqual([undefined, 'Refused'])
  expect(store.list(PODS).filter(({ metadata }) => !metadata.deletionTimestamp)).toEqual([])
})
