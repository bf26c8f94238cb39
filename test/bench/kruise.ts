/** Times a CloneSet's rollout by Headroom and by Kruise's own manager, each on a control plane of its own. */
import { KRUISES, startWithKruise, startWithoutKruise } from '../interop/kruise.ts'
import { until } from '../rig/index.ts'
import { median, record, spread, takeTurns } from './measure.ts'
import { BUDGET, LONG, READY_AFTER, ROUNDS, timeRollout } from './timed-rollout.ts'

const PODS = 1000
const UNTHROTTLED = ['--rest-config-qps=100000', '--rest-config-burst=100000']
const KRUISE = { ...KRUISES.at(-1), readyAfter: READY_AFTER, flags: UNTHROTTLED }
/** An update in place needs no surge, so it gets the same fifth of the pods at a time. */
const POLICIES = { ReCreate: BUDGET, InPlaceIfPossible: { maxUnavailable: '20%' } }

export async function run() {
  const clusters = { ours: await startWithoutKruise(KRUISE), peer: await startWithKruise(KRUISE) }
  for (const cluster of Object.values(clusters)) {
    await cluster.set('web').create({ replicas: PODS })
    await until(
      async () => (await cluster.set('web').get()).status.availableReplicas === PODS,
      LONG,
    )
  }
  for (const [policy, budget] of Object.entries(POLICIES)) {
    const time = (side) => async () => {
      const { plane, set, strategy } = clusters[side]
      await set('web').edit(strategy(policy, { maxSurge: 0, ...budget }))
      const floor = policy === 'ReCreate' ? 0.9 : 0.8
      return timeRollout(plane, {
        name: 'web',
        path: set('web').path,
        pods: PODS,
        floor,
        isOurs: side === 'ours',
      })
    }
    const times = await takeTurns({ ours: time('ours'), peer: time('peer') }, ROUNDS)
    const ratio = median(times.ours) / median(times.peer)
    const against = `${spread(times.ours)} against ${spread(times.peer)}, ratio ${ratio.toFixed(2)}`
    record(`Rollout of ${PODS} pods with ${policy}, beside Kruise`, against, ratio < 1)
  }
  await Promise.all(Object.values(clusters).map((cluster) => cluster.stop()))
}
