/**
 * Stand-ins for the kubelets of a control plane with `realNodes`. Each registers its node, renews
 * its Lease, reports on the pods that the scheduler gives it, and can be switched off.
 */
import { reportPod } from './pod-reports.ts'

const LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases'
const MERGE = 'application/strategic-merge-patch+json'
const now = () => `${new Date().toISOString().slice(0, 19)}Z`
const microNow = () => new Date().toISOString().replace('Z', '000Z')

export async function startNodes({ api }) {
  const alive = new Set()
  const pods = new Map()
  const firstJobs = new Map()

  async function sync(known) {
    const { pod } = known
    const { name, namespace, uid, deletionTimestamp, ownerReferences: [owner] = [] } = pod.metadata
    const inNamespace = `/api/v1/namespaces/${namespace}`
    const path = `${inNamespace}/pods/${name}`
    if (deletionTimestamp) {
      if (known.isStopped || pod.spec.containers[0].image.includes('unkillable')) return
      const phase = pod.status.phase === 'Succeeded' ? 'Succeeded' : 'Failed'
      const conditions = ['Ready', 'ContainersReady'].map((type) => ({ type, status: 'False' }))
      await api.request(
        'PATCH',
        `${path}/status`,
        { metadata: { uid }, status: { phase, conditions } },
        MERGE,
      )
      await api.request('DELETE', path, { gracePeriodSeconds: 0, preconditions: { uid } })
      known.isStopped = true
      return
    }
    if (/Succeeded|Failed/.test(pod.status.phase)) return

    const job = `${namespace}/${owner?.name}`
    if (!firstJobs.has(job)) firstJobs.set(job, owner?.uid)
    const find = async (type, wanted) => {
      const { status, body } = await api.request('GET', `${inNamespace}/${type}s/${wanted}`)
      return status === 200 ? (body.data ?? {}) : undefined
    }
    const context = { find, at: now(), isFirstRun: firstJobs.get(job) === owner?.uid }
    const { status, events } = await reportPod(pod, context)
    const gist = JSON.stringify([status, events]).replaceAll(context.at, '')
    if (gist === known.gist) return

    for (const { fieldPath, ...event } of events) {
      await api.request('POST', `${inNamespace}/events`, {
        metadata: { generateName: `${name}.` },
        involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid, fieldPath },
        source: { component: 'kubelet', host: pod.spec.nodeName },
        ...{ type: 'Warning', count: 1, firstTimestamp: now(), lastTimestamp: now(), ...event },
      })
    }
    for (const condition of status.conditions) {
      const before = pod.status.conditions?.find(({ type }) => type === condition.type)
      condition.lastTransitionTime =
        before?.status === condition.status ? before.lastTransitionTime : context.at
    }
    const changes = {
      metadata: { uid },
      status: { ...status, startTime: pod.status.startTime ?? context.at },
    }
    const reply = await api.request('PATCH', `${path}/status`, changes, MERGE)
    if (reply.status === 200) known.gist = gist
  }

  function visit(known) {
    if (known.isBusy || !alive.has(known.pod.spec.nodeName)) return
    known.isBusy = true
    // What fails is tried again at the next round.
    sync(known)
      .catch(() => {})
      .finally(() => Object.assign(known, { isBusy: false }))
  }
  const watch = await api.watch('/api/v1/pods', (type, pod) => {
    const { uid } = pod.metadata
    if (type === 'DELETED') return pods.delete(uid)
    pods.set(uid, Object.assign(pods.get(uid) ?? {}, { pod }))
    visit(pods.get(uid))
  })
  const timers = [
    setInterval(() => {
      for (const known of pods.values())
        if (known.pod.status.phase === 'Pending' || known.pod.metadata.deletionTimestamp)
          visit(known)
    }, 500),
    setInterval(() => {
      for (const name of alive)
        api.patch(`${LEASES}/${name}`, { spec: { renewTime: microNow() } }).catch(() => {})
    }, 4000),
  ]

  return {
    /** The node controller lifts the taint that admission gives every new node. */
    async add(name, { labels = {}, taints = [], cpu = '16' } = {}) {
      const capacity = { cpu, memory: '64Gi', pods: '250' }
      const ready = {
        type: 'Ready',
        status: 'True',
        reason: 'KubeletReady',
        lastHeartbeatTime: now(),
        lastTransitionTime: now(),
      }
      await api.create('/api/v1/nodes', {
        metadata: {
          name,
          labels: { 'kubernetes.io/os': 'linux', 'kubernetes.io/hostname': name, ...labels },
        },
        spec: { taints },
        status: { capacity, allocatable: capacity, conditions: [ready] },
      })
      const spec = { holderIdentity: name, leaseDurationSeconds: 40, renewTime: microNow() }
      await api.create(LEASES, { metadata: { name }, spec })
      alive.add(name)
    },
    switchOff: (name) => alive.delete(name),
    stop() {
      watch.stop()
      for (const timer of timers) clearInterval(timer)
    },
  }
}
