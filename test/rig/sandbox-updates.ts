/** Creates Sandboxes and SandboxUpdateOps in tests, and waits for them. */
import { startAuditor } from './auditor.ts'
import { until } from './processes.ts'

export const OURS = 'kube-headroom.dev'
export const UPSTREAM = 'agents.kruise.io'

export const withImage = (image) => ({ spec: { containers: [{ name: 'agent', image }] } })

export const sandboxOf = (name, { spec = {}, ...metadata } = {}) => ({
  apiVersion: `${UPSTREAM}/v1alpha1`,
  kind: 'Sandbox',
  metadata: { name, labels: { app: 'agent' }, ...metadata },
  spec: { template: withImage('agent:v1'), ...spec },
})

export const opOf = (group, name, spec = {}, metadata = {}) => ({
  apiVersion: `${group}/v1alpha1`,
  kind: 'SandboxUpdateOps',
  metadata: { name, ...metadata },
  spec: { selector: { matchLabels: { app: 'agent' } }, patch: withImage('agent:v2'), ...spec },
})

export const upgradeOf = ({ status }) =>
  status?.conditions?.find(({ type }) => type === 'Upgrading')

/** From the write that asks for an upgrade until its controller reports an end, good or bad. */
export function isInFlight(sandbox) {
  const { metadata, spec, status } = sandbox
  if (!spec.upgradePolicy) return false
  if (status?.observedGeneration !== metadata.generation) return true
  return status.phase === 'Upgrading' && !upgradeOf(sandbox).reason.endsWith('Failed')
}

/** A handle on the sandboxes and the ops of one namespace. */
export function sandboxesIn(plane, namespace) {
  const { api } = plane
  const path = `/apis/${UPSTREAM}/v1alpha1/namespaces/${namespace}/sandboxes`
  const list = () => api.list(path)
  const settled = () =>
    until(async () =>
      (await list()).every(
        ({ metadata, spec, status }) =>
          status?.observedGeneration === metadata.generation &&
          (status.phase === 'Paused') === (spec.paused === true),
      ),
    )
  const op = (group, name) => {
    const opPath = `/apis/${group}/v1alpha1/namespaces/${namespace}/sandboxupdateops/${name}`
    return {
      path: opPath,
      /** Waits until the status is for the latest spec and its Ready condition has this reason. */
      reaches: (reason, options = {}) =>
        until(async () => {
          const { metadata, status } = await api.get(opPath)
          const ready = status?.conditions?.find(({ type }) => type === 'Ready')
          if (status?.observedGeneration === metadata.generation && ready?.reason === reason)
            return { ...status, message: ready.message }
          throw new Error(`${name} has not reached ${reason}: ${JSON.stringify(status)}`)
        }, options),
      events: (reason) =>
        api.list(
          `/api/v1/namespaces/${namespace}/events?fieldSelector=involvedObject.name%3D${name},reason%3D${reason}`,
        ),
      async remove() {
        await api.delete(opPath)
        await until(async () => (await api.request('GET', opPath)).status === 404)
      },
    }
  }
  return {
    path,
    list,
    settled,
    op,
    async create(sandboxes) {
      await api.request('POST', '/api/v1/namespaces', { metadata: { name: namespace } })
      await Promise.all(sandboxes.map((sandbox) => api.create(path, sandbox)))
      await settled()
    },
    async run(object) {
      await api.create(
        `/apis/${object.apiVersion}/namespaces/${namespace}/sandboxupdateops`,
        object,
      )
      return op(object.apiVersion.split('/')[0], object.metadata.name)
    },
    images: async () => (await list()).map(({ spec }) => spec.template?.spec.containers[0].image),
    /** Its `peak` is the most upgrades that were ever in flight, and `removed` those that ended. */
    audit: (ceiling) => startAuditor(plane, { path, floor: 0, ceiling, counts: isInFlight }),
  }
}
