import { expect, test } from 'vitest'
import { cloneSet } from '../../src/controllers/cloneset/index.ts'
import { V1BETA1 } from '../../src/controllers/cloneset/schema.ts'
import { runPass } from '../../src/engine/pass.ts'
import { templateOf } from '../rig/clonesets.ts'
import { runtimeOf } from './network.ts'
import { comeToRest, simulate } from './schedule.ts'
import { deployCloneSets } from './worlds/cloneset.ts'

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
      const { log, wakes } = await pass
      verdicts.push(log.verdicts)
      message = wakes[0]?.message
    }
  })
  expect([failure, verdicts]).toEqual([undefined, [{ Complete: 3 }, { Complete: 3 }]])
})
