/** Times one rollout, by the API server's own watch stream and with the auditor on. */
import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { templateOf } from '../rig/clonesets.ts'
import { isReady, startAuditor } from '../rig/index.ts'

export const READY_AFTER = 500
export const BUDGET = { maxSurge: '10%', maxUnavailable: '10%' }
export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3)
export const LONG = { timeout: 600_000, every: 500 }

let releases = 0

/** From the patch until the watch stream shows every pod ready on the new image, and no other. */
export async function timeRollout(plane, { name, path, pods, floor = 0.9, isOurs = false }) {
  const image = `app:r${++releases}`
  const [fresh, stale] = [new Set(), new Set()]
  const finished = Promise.withResolvers()
  const observe = (type, pod) => {
    const { uid, deletionTimestamp } = pod.metadata
    // A pod that is updated in place is new only once its container has restarted.
    const isNew = pod.spec.containers[0].image === image
    const runsIt = isReady(pod) && pod.status.containerStatuses[0].image.endsWith(image)
    for (const group of [fresh, stale]) group.delete(uid)
    if (type !== 'DELETED' && (isNew ? runsIt : !deletionTimestamp))
      (isNew ? fresh : stale).add(uid)
    if (fresh.size === pods && stale.size === 0) finished.resolve(performance.now())
  }
  const audit = await startAuditor(plane, {
    path: `/api/v1/namespaces/${name}/pods`,
    floor: pods * floor,
    ceiling: pods * 1.1,
    observe,
  })
  await sleep(2000)
  const start = performance.now()
  await plane.api.patch(path, { spec: { template: templateOf(name, image) } })
  const end = await finished.promise
  const { violations } = await audit.finish()
  if (isOurs) assert.deepEqual(violations, [])
  return end - start
}
