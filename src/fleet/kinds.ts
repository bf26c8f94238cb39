/** The kinds that `--fleet-kinds` knows by name, and the long form that names any other. */
import { rejected } from '../kube/errors.ts'
import type { Resource } from '../kube/object.ts'

const LONG_FORM = /^([a-z0-9]+)\.(v[a-z0-9]+)(?:\.([-a-z0-9.]+))?:([A-Z][A-Za-z0-9]*)(:cluster)?$/

/** What a cluster accepts by default. */
export const ORDINARY = [
  'namespaces.v1:Namespace:cluster',
  'serviceaccounts.v1:ServiceAccount',
  'configmaps.v1:ConfigMap',
  'persistentvolumeclaims.v1:PersistentVolumeClaim',
  'services.v1:Service',
  'deployments.v1.apps:Deployment',
  'statefulsets.v1.apps:StatefulSet',
  'daemonsets.v1.apps:DaemonSet',
  'jobs.v1.batch:Job',
  'cronjobs.v1.batch:CronJob',
  'ingresses.v1.networking.k8s.io:Ingress',
  'horizontalpodautoscalers.v2.autoscaling:HorizontalPodAutoscaler',
  'poddisruptionbudgets.v1.policy:PodDisruptionBudget',
].map(parseLongForm)

export const BUILT_IN = [
  ...ORDINARY,
  ...[
    'secrets.v1:Secret',
    'resourcequotas.v1:ResourceQuota',
    'limitranges.v1:LimitRange',
    'pods.v1:Pod',
    'podtemplates.v1:PodTemplate',
    'replicationcontrollers.v1:ReplicationController',
    'endpoints.v1:Endpoints',
    'persistentvolumes.v1:PersistentVolume:cluster',
    'replicasets.v1.apps:ReplicaSet',
    'controllerrevisions.v1.apps:ControllerRevision',
    'leases.v1.coordination.k8s.io:Lease',
    'endpointslices.v1.discovery.k8s.io:EndpointSlice',
    'networkpolicies.v1.networking.k8s.io:NetworkPolicy',
    'ingressclasses.v1.networking.k8s.io:IngressClass:cluster',
    'roles.v1.rbac.authorization.k8s.io:Role',
    'rolebindings.v1.rbac.authorization.k8s.io:RoleBinding',
    'clusterroles.v1.rbac.authorization.k8s.io:ClusterRole:cluster',
    'clusterrolebindings.v1.rbac.authorization.k8s.io:ClusterRoleBinding:cluster',
    'customresourcedefinitions.v1.apiextensions.k8s.io:CustomResourceDefinition:cluster',
    'apiservices.v1.apiregistration.k8s.io:APIService:cluster',
    'mutatingwebhookconfigurations.v1.admissionregistration.k8s.io:MutatingWebhookConfiguration:cluster',
    'validatingwebhookconfigurations.v1.admissionregistration.k8s.io:ValidatingWebhookConfiguration:cluster',
    'validatingadmissionpolicies.v1.admissionregistration.k8s.io:ValidatingAdmissionPolicy:cluster',
    'validatingadmissionpolicybindings.v1.admissionregistration.k8s.io:ValidatingAdmissionPolicyBinding:cluster',
    'flowschemas.v1.flowcontrol.apiserver.k8s.io:FlowSchema:cluster',
    'prioritylevelconfigurations.v1.flowcontrol.apiserver.k8s.io:PriorityLevelConfiguration:cluster',
    'priorityclasses.v1.scheduling.k8s.io:PriorityClass:cluster',
    'runtimeclasses.v1.node.k8s.io:RuntimeClass:cluster',
    'storageclasses.v1.storage.k8s.io:StorageClass:cluster',
    'csidrivers.v1.storage.k8s.io:CSIDriver:cluster',
  ].map(parseLongForm),
]

/** `all` leaves these to discovery, since a cluster may serve either version or neither. */
const CLONE_SETS = [
  'clonesets.v1alpha1.apps.kruise.io:CloneSet',
  'clonesets.v1beta1.apps.kruise.io:CloneSet',
].map(parseLongForm)

/** The kinds that one word of `--fleet-kinds` names. Throws if it is neither known nor in the long form. */
export function resourcesNamed(word: string): Resource[] {
  if (word === 'default') return ORDINARY
  if (word === 'all') return BUILT_IN
  if (word === 'none') return []
  const known = [...BUILT_IN, ...CLONE_SETS].filter(({ kind, plural, group }) =>
    [kind.toLowerCase(), plural].some((name) =>
      [name, `${name}.${group}`].includes(word.toLowerCase()),
    ),
  )
  return known.length > 0 ? known : [parseLongForm(word)]
}

function parseLongForm(word: string): Resource {
  const [, plural, version, group = '', kind, cluster] = LONG_FORM.exec(word) ?? []
  if (plural && version && kind) return { group, version, kind, plural, namespaced: !cluster }
  throw rejected(
    `--fleet-kinds: "${word}" is not a kind that Headroom knows. Write it as PLURAL.VERSION.GROUP:Kind, with :cluster at the end if it has no namespace`,
  )
}
