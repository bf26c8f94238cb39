/** A stand-in for the kubelets. It runs no container. */
import { setTimeout as sleep } from 'node:timers/promises'

const now = () => `${new Date().toISOString().slice(0, 19)}Z`
const isOfJob = ({ metadata }) => metadata.ownerReferences?.some(({ kind }) => kind === 'Job')

/**
 * Reports the status of every pod in the cluster, and ends their graceful deletions. A pod's
 * first image decides what becomes of it. One with `crash` in its name ends in CrashLoopBackOff,
 * one with `hang` never starts, and any other turns ready once its readiness gates are open.
 * A Job's pod ends instead: it fails with `crash`, and otherwise succeeds.
 */
export async function startKubelet(plane, { readyAfter = 100, goneAfter = 50 } = {}) {
  const pods = new Map()
  let isStopped = false
  const buildPath = ({ metadata }) =>
    `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`

  /** Keeps trying through an API server restart. A pod that has gone or been replaced ends it. */
  const persist = async (send) => {
    while (!isStopped) {
      const reply = await send().catch(() => undefined)
      if (reply && reply.status < 500 && reply.status !== 429) return
      await sleep(200)
    }
  }
  const report = (pod, status) =>
    persist(() =>
      plane.api.request(
        'PATCH',
        `${buildPath(pod)}/status`,
        { metadata: { uid: pod.metadata.uid }, status },
        'application/strategic-merge-patch+json',
      ),
    )
  const running = (pod, isReady, state = { running: {} }) => ({
    phase: 'Running',
    startTime: pod.status.startTime ?? now(),
    conditions: [{ type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime: now() }],
    containerStatuses: pod.spec.containers.map(({ name, image }) => ({
      name,
      image,
      imageID: '',
      ready: isReady,
      restartCount: 0,
      state,
    })),
  })
  const ended = (pod, exitCode) => ({
    ...running(pod, false, { terminated: { exitCode, reason: exitCode ? 'Error' : 'Completed' } }),
    phase: exitCode ? 'Failed' : 'Succeeded',
  })
  const once = (known, step, delay, action) => {
    if (known[step]) return
    known[step] = true
    setTimeout(action, delay).unref()
  }

  const watch = await plane.api.watch('/api/v1/pods', (type, pod) => {
    const { uid, deletionTimestamp } = pod.metadata
    if (type === 'DELETED') return pods.delete(uid)
    if (!pods.has(uid))
      pods.set(uid, {
        started: pod.status.conditions?.some((c) => c.type === 'Ready' && c.status === 'True'),
      })
    const known = pods.get(uid)
    const { image } = pod.spec.containers[0]
    const isOpen = ({ conditionType }) =>
      pod.status.conditions?.some((c) => c.type === conditionType && c.status === 'True')

    if (deletionTimestamp) {
      const options = { gracePeriodSeconds: 0, preconditions: { uid } }
      once(known, 'ended', goneAfter, () =>
        persist(() => plane.api.request('DELETE', buildPath(pod), options)),
      )
    } else if (isOfJob(pod) && !image.includes('hang')) {
      once(known, 'started', readyAfter, () =>
        report(pod, ended(pod, Number(image.includes('crash')))),
      )
    } else if (image.includes('crash')) {
      once(known, 'started', readyAfter, () =>
        report(pod, running(pod, false, { waiting: { reason: 'CrashLoopBackOff' } })),
      )
    } else if (!image.includes('hang') && (pod.spec.readinessGates ?? []).every(isOpen)) {
      once(known, 'started', readyAfter, () => report(pod, running(pod, true)))
    }
  })

  return {
    /** Changes a running pod's readiness, as a probe would. */
    setReady: (pod, isReady) => report(pod, running(pod, isReady)),
    stop() {
      isStopped = true
      watch.stop()
    },
  }
}

/** Registers a Node that takes pods, so that a DaemonSet has somewhere to run. */
export async function addNode({ api }, name = 'node') {
  const labels = { 'kubernetes.io/os': 'linux', 'kubernetes.io/hostname': name }
  await api.create('/api/v1/nodes', { metadata: { name, labels } })
  // Admission taints every new Node as not ready.
  await api.patch(`/api/v1/nodes/${name}`, { spec: { taints: null } })
}
