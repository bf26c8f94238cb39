/** The kinds and namespaces that a cluster accepts from its hub. */

import { rejected } from '../kube/errors.ts'
import { formatApiVersion, type Resource } from '../kube/object.ts'
import { NAMESPACES } from '../kube/resources.ts'
import { allowsNamespace, type Rule } from '../kube/rule.ts'
import { hasLabel } from '../kube/selector.ts'
import type { FleetAccess } from '../protocol/config.ts'
import { SYSTEM_NAMESPACE } from '../protocol/names.ts'
import { ROLLOUT_LABEL } from './schema.ts'

const LONG_FORM = /^([a-z0-9]+)\.(v[a-z0-9]+)(?:\.([-a-z0-9.]+))?:([A-Z][A-Za-z0-9]*)(:cluster)?$/

const ORDINARY = [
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

const KNOWN = [
  ...ORDINARY,
  ...[
    'secrets.v1:Secret',
    'resourcequotas.v1:ResourceQuota',
    'limitranges.v1:LimitRange',
    'networkpolicies.v1.networking.k8s.io:NetworkPolicy',
    'roles.v1.rbac.authorization.k8s.io:Role',
    'rolebindings.v1.rbac.authorization.k8s.io:RoleBinding',
    'clusterroles.v1.rbac.authorization.k8s.io:ClusterRole:cluster',
    'clusterrolebindings.v1.rbac.authorization.k8s.io:ClusterRoleBinding:cluster',
    'customresourcedefinitions.v1.apiextensions.k8s.io:CustomResourceDefinition:cluster',
    'clonesets.v1alpha1.apps.kruise.io:CloneSet',
    'clonesets.v1beta1.apps.kruise.io:CloneSet',
  ].map(parseLongForm),
]

/** Our own namespace holds the proxy, so whoever could write there could widen these lists. */
const ORDINARY_NAMESPACES = ['*', '!kube-*', `!${SYSTEM_NAMESPACE}`]

/** Deleting one of these destroys data or other objects, so they are only ever orphaned. */
const NEVER_REMOVED = [
  'Namespace',
  'PersistentVolumeClaim',
  'PersistentVolume',
  'CustomResourceDefinition',
]

/** What a cluster accepts from its hub. */
export interface Allowed {
  resources: Resource[]
  namespaces: string[]
}

/** Throws if a kind is neither known nor in the long form. */
export function allowedBy({ kinds, namespaces = ORDINARY_NAMESPACES }: FleetAccess): Allowed {
  const onlyExcludes = namespaces.length > 0 && namespaces.every((entry) => entry.startsWith('!'))
  return {
    resources: [...new Set(kinds?.flatMap(resourcesNamed) ?? ORDINARY)],
    namespaces: onlyExcludes ? [...ORDINARY_NAMESPACES, ...namespaces] : namespaces,
  }
}

export function findResource(
  { resources }: Allowed,
  apiVersion: string,
  kind: string,
): Resource | undefined {
  return resources.find((known) => known.kind === kind && formatApiVersion(known) === apiVersion)
}

export function acceptsNamespace({ namespaces }: Allowed, namespace: string | undefined): boolean {
  return namespace === undefined || allowsNamespace(namespaces, namespace)
}

export function isNamespace({ group, plural }: Resource): boolean {
  return group === NAMESPACES.group && plural === NAMESPACES.plural
}

export function isRemovable({ kind }: Resource): boolean {
  return !NEVER_REMOVED.includes(kind)
}

export function allowedRules({ resources, namespaces }: Allowed): Rule[] {
  return resources.flatMap((resource): Rule[] => [
    {
      resource,
      verbs: ['list', 'watch'],
      namespaces: resource.namespaced ? namespaces : undefined,
      watchOnly: hasLabel(ROLLOUT_LABEL),
    },
    {
      resource,
      verbs: isRemovable(resource) ? ['create', 'patch', 'delete'] : ['create', 'patch'],
      namespaces: resource.namespaced || isNamespace(resource) ? namespaces : undefined,
    },
  ])
}

function resourcesNamed(word: string): Resource[] {
  if (word === 'default') return ORDINARY
  if (word === 'none') return []
  const known = KNOWN.filter(({ kind, plural, group }) =>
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
