/** KubeFleet's objects as its own controllers would make them. All pass its real CRDs. */

const apiVersion = 'placement.kubernetes-fleet.io/v1beta1'
const key = (name) => `kubernetes-fleet.io/${name}`
export const LATEST = key('is-latest-snapshot')
export const PARENT = key('parent-CRP')

const prefixed = (settings) =>
  Object.fromEntries(
    Object.entries(settings).map(([name, value]) => [`kube-headroom.dev/${name}`, String(value)]),
  )

export const configMap = (namespace, name = 'settings') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
})

/** Builders for one placement and what belongs to it. With a namespace it is a ResourcePlacement. */
export function objectsOf(name, namespace = undefined) {
  const typed = (kind) => ({ apiVersion, kind: namespace ? kind : `Cluster${kind}` })
  const snapshotName = (index) => `${name}-${index}-snapshot`
  const bindingName = (cluster, suffix = 'a') => `${name}-${cluster}-${suffix}`
  return {
    snapshotName,
    bindingName,
    /** `settings` are our annotations, without their prefix. */
    placement: ({ policy = undefined, strategy = { type: 'External' }, settings = {} } = {}) => ({
      ...typed('ResourcePlacement'),
      metadata: { name, namespace, annotations: prefixed({ managed: true, ...settings }) },
      spec: {
        resourceSelectors: [{ group: '', version: 'v1', kind: 'ConfigMap', name: 'settings' }],
        policy,
        strategy,
      },
    }),
    snapshot: (index, { resources = [configMap(name)], parts = 1, isLatest = true } = {}) => ({
      ...typed('ResourceSnapshot'),
      metadata: {
        name: snapshotName(index),
        namespace,
        labels: { [PARENT]: name, [key('resource-index')]: `${index}`, [LATEST]: `${isLatest}` },
        annotations: {
          [key('resource-hash')]: `hash${index}`,
          [key('number-of-resource-snapshots')]: `${parts}`,
        },
      },
      spec: { selectedResources: resources },
    }),
    part: (index, resources) => ({
      ...typed('ResourceSnapshot'),
      metadata: {
        name: `${name}-${index}-0`,
        namespace,
        labels: { [PARENT]: name, [key('resource-index')]: `${index}` },
      },
      spec: { selectedResources: resources },
    }),
    /** Scheduled, or Bound if it is given the index of a snapshot. */
    binding: (cluster, { index = undefined, suffix = 'a', metadata = {}, ...spec } = {}) => ({
      ...typed('ResourceBinding'),
      metadata: {
        name: bindingName(cluster, suffix),
        namespace,
        labels: { [PARENT]: name },
        ...metadata,
      },
      spec: {
        state: index === undefined ? 'Scheduled' : 'Bound',
        targetCluster: cluster,
        resourceSnapshotName: index === undefined ? '' : snapshotName(index),
        schedulingPolicySnapshotName: `${name}-0`,
        clusterDecision: { clusterName: cluster, selected: true, reason: 'picked' },
        ...spec,
      },
    }),
  }
}

export const pickN = (numberOfClusters) => ({ placementType: 'PickN', numberOfClusters })

export const memberCluster = (name, labels = {}) => ({
  apiVersion: 'cluster.kubernetes-fleet.io/v1beta1',
  kind: 'MemberCluster',
  metadata: { name, labels },
  spec: { identity: { kind: 'ServiceAccount', name } },
})

/** An override's snapshot. `terms` are label selectors for clusters, and none means every cluster. */
export function overrideSnapshot(
  name,
  { namespace = undefined, index = 0, isLatest = true, selects, terms = [], ...spec },
) {
  const clusterSelectorTerms = terms.map((labelSelector) => ({ labelSelector }))
  return {
    apiVersion,
    kind: namespace ? 'ResourceOverrideSnapshot' : 'ClusterResourceOverrideSnapshot',
    metadata: {
      name: `${name}-${index}`,
      namespace,
      labels: { [key('parent-resource-override')]: name, [LATEST]: `${isLatest}` },
    },
    spec: {
      overrideHash: btoa(name),
      overrideSpec: {
        [namespace ? 'resourceSelectors' : 'clusterResourceSelectors']: [
          { group: '', version: 'v1', ...selects },
        ],
        policy: { overrideRules: [{ clusterSelector: { clusterSelectorTerms } }] },
        ...spec,
      },
    },
  }
}
