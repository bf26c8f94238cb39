/** Builds FleetRollouts and their manifests, and reads back what each cluster holds. */
import { until } from './processes.ts'

export const ROLLOUTS = '/apis/kube-headroom.dev/v1alpha1/fleetrollouts'
export const BINDINGS = '/apis/kube-headroom.dev/v1alpha1/fleetbindings'

export const namespace = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })

export const configMap = (namespace, name, data) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace, name },
  data,
})

export const deployment = (namespace, image, spec = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { namespace, name: 'app' },
  spec: {
    selector: { matchLabels: { app: 'app' } },
    template: {
      metadata: { labels: { app: 'app' } },
      spec: { containers: [{ name: 'app', image, resources: { requests: { cpu: '0.5' } } }] },
    },
    ...spec,
  },
})

export const onClusters = (...values) => ({
  matchExpressions: [{ key: 'kube-headroom.dev/cluster', operator: 'In', values }],
})

/** A FleetRollout on the first of some control planes. */
export function rolloutOn(planes, name) {
  const [{ api }] = planes
  const path = `${ROLLOUTS}/${name}`
  return {
    path,
    create: (spec) =>
      api.create(ROLLOUTS, {
        apiVersion: 'kube-headroom.dev/v1alpha1',
        kind: 'FleetRollout',
        metadata: { name },
        spec,
      }),
    edit: (spec) => api.patch(path, { spec }),
    bindings: () => api.list(`${BINDINGS}?labelSelector=kube-headroom.dev/rollout=${name}`),
    /** Waits until its status, for the present spec, has this reason and a message like this. */
    reaches: (reason, message = /./, timeout = 90_000) =>
      until(
        async () => {
          const { metadata, status } = await api.get(path)
          const ready = status.conditions.find(({ type }) => type === 'Ready')
          const isThere = ready.reason === reason && message.test(ready.message)
          if (isThere && status.observedGeneration === metadata.generation)
            return { ...status, message: ready.message }
          throw new Error(`${name} is ${ready.reason}, not ${reason}: ${ready.message}`)
        },
        { timeout },
      ),
  }
}

/** Maps each cluster's name to `pick` of its object at `path`, or to null if it has none. */
export async function across(planes, path, pick = (_object) => true) {
  const found = await Promise.all(planes.map(({ api }) => api.request('GET', path)))
  return Object.fromEntries(
    found.map(({ status, body }, index) => [
      planes[index].name,
      status === 404 ? null : pick(body),
    ]),
  )
}

export const imagesOf = (planes, namespace, name = 'app') =>
  across(
    planes,
    `/apis/apps/v1/namespaces/${namespace}/deployments/${name}`,
    ({ spec }) => spec.template.spec.containers[0].image,
  )
