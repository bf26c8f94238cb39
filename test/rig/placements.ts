/** Creates, releases and waits for KubeFleet placements in tests. */
import { startAuditor } from './auditor.ts'
import { LATEST, objectsOf, PARENT } from './kubefleet-objects.ts'
import { until } from './processes.ts'
import { isServing } from './work-generator.ts'

const buildCollectionPath = ({ apiVersion, kind, metadata: { namespace } }) =>
  `/apis/${apiVersion}/${namespace ? `namespaces/${namespace}/` : ''}${kind.toLowerCase()}s`
const buildPath = (object) => `${buildCollectionPath(object)}/${object.metadata.name}`

export const createObject = (plane, object) => plane.api.create(buildCollectionPath(object), object)

/** A handle on one placement. It does by hand what KubeFleet's scheduler and snapshotter would. */
export function placementIn(plane, name, namespace = undefined) {
  const { api } = plane
  const make = objectsOf(name, namespace)
  const path = buildPath(make.placement())
  const bindingsPath = `${buildCollectionPath(make.binding('any'))}?labelSelector=${PARENT}%3D${name}`
  const bindingPath = (cluster, suffix) => buildPath(make.binding(cluster, { suffix }))
  let latest = -1

  const placement = {
    ...make,
    path,
    bindingPath,
    /** Makes the first snapshot, a Scheduled binding for each cluster, and last the placement. */
    async create(clusters, options = {}) {
      if (namespace)
        await api.request('POST', '/api/v1/namespaces', { metadata: { name: namespace } })
      await placement.release()
      for (const cluster of clusters) await placement.schedule(cluster, options.binding)
      return createObject(plane, make.placement(options))
    },
    /** Cuts the next snapshot. As in KubeFleet, no snapshot is the latest for a moment. */
    async release() {
      if (latest >= 0)
        await api.patch(buildPath(make.snapshot(latest)), {
          metadata: { labels: { [LATEST]: 'false' } },
        })
      await createObject(plane, make.snapshot(++latest))
    },
    schedule: (cluster, options = {}) => createObject(plane, make.binding(cluster, options)),
    unschedule: (cluster) => api.patch(bindingPath(cluster), { spec: { state: 'Unscheduled' } }),
    edit: (spec) => api.patch(path, { spec }),
    set: (setting, value) =>
      api.patch(path, {
        metadata: { annotations: { [`kube-headroom.dev/${setting}`]: `${value}` } },
      }),
    bindings: () => api.list(bindingsPath),
    /** The index of the snapshot that each cluster is pointed at, or null for one that is not bound. */
    async indexes() {
      const live = (await placement.bindings()).filter((one) => !one.metadata.deletionTimestamp)
      return Object.fromEntries(
        live.map(({ spec }) => [
          spec.targetCluster,
          spec.resourceSnapshotName ? Number(spec.resourceSnapshotName.split('-').at(-2)) : null,
        ]),
      )
    },
    events: () =>
      api.list(
        `/api/v1/namespaces/${namespace ?? 'default'}/events?fieldSelector=involvedObject.name%3D${name}`,
      ),
    /** Waits until the recorded ledger is about the latest snapshot and has this reason. */
    reaches: (reason, message = /./) =>
      until(async () => {
        const text = (await api.get(path)).metadata.annotations['kube-headroom.dev/ledger']
        const ledger = JSON.parse(text ?? '{}')
        const isLatest = ledger.message?.includes(make.snapshotName(latest))
        if (ledger.reason === reason && isLatest && message.test(ledger.message)) return ledger
        throw new Error(`${name} has not reached ${reason} ${message}: ${text}`)
      }),
    /** Every binding that was ever bound counts against the ceiling until it is gone. */
    audit: (floor, ceiling) =>
      startAuditor(plane, {
        path: bindingsPath,
        floor,
        ceiling,
        serves: isServing,
        counts: ({ spec }) => Boolean(spec.resourceSnapshotName),
      }),
  }
  return placement
}
