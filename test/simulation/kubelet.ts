import { PODS } from '../../src/kube/resources.ts'
import { stamp } from '../fake/clock.ts'

export const readyCondition = (pod) => pod.status.conditions?.find(({ type }) => type === 'Ready')
export const isReady = (pod) =>
  !pod.metadata.deletionTimestamp && readyCondition(pod)?.status === 'True'

/** Runs `action` on the object as it is after `delay`, unless it has gone or been replaced. */
export function later({ clock }, store, resource, { metadata }, delay, action) {
  clock.after(delay, () => {
    const object = store.get(resource, metadata)
    if (object?.metadata.uid === metadata.uid) action(object)
  })
}

export function reportPod(store, pod, ready, at, waiting = undefined) {
  return store.setStatus(PODS, pod.metadata, {
    phase: 'Running',
    startTime: pod.status.startTime ?? stamp(at),
    conditions: [
      { type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: stamp(at) },
    ],
    containerStatuses: waiting ? [{ state: { waiting: { reason: waiting } } }] : null,
  })
}

/**
 * Stands in for the kubelets. As in the rig, a pod whose image has `crash` in its name crashes, one
 * with `hang` never starts, and any other turns ready. Some deleted pods never go.
 */
export function startKubelet(sim, store, pace = {}) {
  const { random, clock } = sim
  const { slowest = random.pick([300, 3000, 9000]), lingering = random.pick([0, 0, 0.3]) } = pace
  const soon = (pod, action) => later(sim, store, PODS, pod, random.between(50, slowest), action)
  const start = (pod) => {
    const { image } = pod.spec.containers[0]
    if (pod.metadata.deletionTimestamp || readyCondition(pod) || image.includes('hang')) return
    if (image.includes('crash')) reportPod(store, pod, false, clock.now, 'CrashLoopBackOff')
    else reportPod(store, pod, true, clock.now)
  }
  store.observe([PODS], ({ before, after }) => {
    if (!before) return soon(after, start)
    const isDeleted = after?.metadata.deletionTimestamp && !before.metadata.deletionTimestamp
    if (isDeleted && !random.chance(lingering))
      soon(after, ({ metadata }) => store.delete(PODS, metadata, { gracePeriodSeconds: 0 }))
  })
}
