/** The stock kinds that can be explained, kubectl's words for them, and the kinds that bear on them. */
import type { Resource } from '../kube/object.ts'
import {
  CONTROLLER_REVISIONS,
  EVENTS,
  NODES,
  PODS,
  STORAGE_CLASSES,
  VOLUME_CLAIMS,
} from '../kube/resources.ts'

function define(group: string, kind: string, namespaced = true): Resource {
  return { group, version: 'v1', kind, plural: `${kind.toLowerCase()}s`, namespaced }
}

export const RESOURCES = {
  deployments: define('apps', 'Deployment'),
  statefulSets: define('apps', 'StatefulSet'),
  daemonSets: define('apps', 'DaemonSet'),
  jobs: define('batch', 'Job'),
  budgets: define('policy', 'PodDisruptionBudget'),
  nodes: NODES,
  pods: PODS,
  replicaSets: define('apps', 'ReplicaSet'),
  revisions: CONTROLLER_REVISIONS,
  events: EVENTS,
  quotas: define('', 'ResourceQuota'),
  claims: VOLUME_CLAIMS,
  volumes: define('', 'PersistentVolume', false),
  storageClasses: STORAGE_CLASSES,
}
export type ListName = keyof typeof RESOURCES

const SHORT_NAMES = {
  deployments: 'deploy',
  statefulSets: 'sts',
  daemonSets: 'ds',
  jobs: 'job',
  budgets: 'pdb',
  nodes: 'no',
}
export type StockKind = keyof typeof SHORT_NAMES
export const STOCK_KINDS = Object.keys(SHORT_NAMES) as StockKind[]

/** The kind that a word such as `deploy`, `Deployments` or `deployment.v1.apps` means, if any. */
export function findStockKind(word: string): StockKind | undefined {
  const [name = '', ...rest] = word.toLowerCase().split('.')
  return STOCK_KINDS.find((key) => {
    const { kind, plural, group, version } = RESOURCES[key]
    const names = [kind.toLowerCase(), plural, SHORT_NAMES[key], `${SHORT_NAMES[key]}s`]
    return names.includes(name) && ['', group, `${version}.${group}`].includes(rest.join('.'))
  })
}
