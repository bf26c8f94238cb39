/** Releases an add-on as a user would, and compares what arrives with what kubectl makes of the same text. */
import { headroom } from './headroom.ts'
import { until } from './processes.ts'

export const ANY_ADDON = ['--fleet-kinds', 'all', '--fleet-namespaces', '*']

/** `headroom wrap | kubectl apply --server-side`. Resolves to wrap's warnings. */
export async function release(hub, name, flags, input = '') {
  const { code, stdout, stderr } = await headroom(['wrap', name, ...flags], { input })
  if (code !== 0) throw new Error(stderr)
  await hub.kubectl(['apply', '--server-side', '--force-conflicts', '-f', '-'], stdout)
  return stderr
}

/**
 * The objects that `kubectl apply --server-side` makes of a file or a folder. It is run until it
 * succeeds, since it fails on a custom resource that comes with its CRD.
 */
export async function applyWithKubectl(plane, path, namespace = undefined) {
  if (namespace) {
    await plane.api.request('POST', '/api/v1/namespaces', { metadata: { name: namespace } })
    // Unlike `-n`, this lets an object name another namespace.
    await plane.kubectl(['config', 'set-context', '--current', '--namespace', namespace])
  }
  const printed = await until(() =>
    plane.kubectl(['apply', '--server-side', '-f', path, '-o', 'json']),
  )
  const { items } = JSON.parse(printed)
  return items
}

export const describeObject = ({ kind, metadata: { namespace, name } }) =>
  `${kind} ${[namespace, name].filter(Boolean).join('/')}`

/** A cluster's own copy of an object, or undefined. */
export async function readCopy({ api }, { apiVersion, kind, metadata: { namespace, name } }) {
  const base = `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`
  const { resources } = await api.get(base)
  const { name: plural } = resources.find((one) => one.kind === kind && !one.name.includes('/'))
  const scope = namespace ? `/namespaces/${namespace}` : ''
  const { status, body } = await api.request('GET', `${base}${scope}/${plural}/${name}`)
  return status === 404 ? undefined : body
}

/** What each cluster allots for itself, at any depth, and the marks of Headroom and of controllers. */
const LOCAL_KEYS =
  /^(clusterIPs?|nodePort|healthCheckNodePort|(batch\.kubernetes\.io\/)?(controller-uid|job-name)|kube-headroom\.dev\/(rollout|placed)|deployment\.kubernetes\.io\/revision|deprecated\.daemonset\.template\.generation)$/

/** The part of an object that must be the same in any cluster, whoever applied it. */
export function toComparable({ status: _, metadata, ...rest }) {
  const { name, namespace, labels = {}, annotations = {} } = metadata
  const text = JSON.stringify({ ...rest, metadata: { name, namespace, labels, annotations } })
  return JSON.parse(text, (key, value) => (LOCAL_KEYS.test(key) ? undefined : value))
}

/** Remembers every Job and Pod that a cluster has had, in order of creation, each as it last was. */
export async function recordRuns({ api }) {
  const seen = new Map()
  const watches = await Promise.all(
    ['/apis/batch/v1/jobs', '/api/v1/pods'].map((path) =>
      api.watch(path, (_, object) => seen.set(object.metadata.uid, object)),
    ),
  )
  return {
    list: (kind, namespace) =>
      [...seen.values()].filter((one) => one.kind === kind && one.metadata.namespace === namespace),
    stop() {
      for (const watch of watches) watch.stop()
    },
  }
}
