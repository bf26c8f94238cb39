/** The kinds and namespaces that a cluster accepts from its hub. */

import { formatApiVersion, type Resource } from '../kube/object.ts'
import { ACCESS_REVIEWS, listEscalations } from '../kube/rbac.ts'
import { EVENTS, NAMESPACES, PODS, STORAGE_CLASSES } from '../kube/resources.ts'
import { ANY_CLUSTER_SCOPED, ANY_NAMESPACED, allowsNamespace, type Rule } from '../kube/rule.ts'
import { hasLabel } from '../kube/selector.ts'
import type { FleetAccess } from '../protocol/config.ts'
import { GROUP, RELEASES_NAMESPACE, SYSTEM_NAMESPACE } from '../protocol/names.ts'
import { BUILT_IN, ORDINARY, resourcesNamed } from './kinds.ts'
import { type Manifest, ROLLOUT_LABEL } from './schema.ts'

/**
 * Whoever could write in our own namespaces could widen these lists, since one holds the proxy, or
 * remove the content of other releases, which the other holds.
 */
const ORDINARY_NAMESPACES = ['*', '!kube-*', `!${SYSTEM_NAMESPACE}`, `!${RELEASES_NAMESPACE}`]

/** Deleting one of these destroys data or other objects, so they are only ever orphaned. */
const NEVER_REMOVED = [
  'Namespace',
  'PersistentVolumeClaim',
  'PersistentVolume',
  'CustomResourceDefinition',
].flatMap(resourcesNamed)

/** Each watch holds a connection open, so `all` leaves the rarer built-in kinds to the next tick. */
const WATCHED_UNDER_ALL = ['default', 'Secret', 'CustomResourceDefinition'].flatMap(resourcesNamed)

/** What a cluster accepts from its hub. */
export interface Allowed {
  /** The kinds that are known without asking the cluster. */
  resources: Resource[]
  /** Any other kind that the cluster serves is accepted too, and is found by discovery. */
  anyKind: boolean
  namespaces: string[]
}

/** Throws if a kind is neither known nor in the long form. */
export function allowedBy({ kinds, namespaces = ORDINARY_NAMESPACES }: FleetAccess): Allowed {
  const onlyExcludes = namespaces.length > 0 && namespaces.every((entry) => entry.startsWith('!'))
  return {
    resources: [...new Set(kinds?.flatMap(resourcesNamed) ?? ORDINARY)],
    anyKind: kinds?.includes('all') ?? false,
    namespaces: onlyExcludes ? [...ORDINARY_NAMESPACES, ...namespaces] : namespaces,
  }
}

export function findResource(
  { resources }: Pick<Allowed, 'resources'>,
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

export function isDefinition({ group, kind }: Pick<Resource, 'group' | 'kind'>): boolean {
  return group === 'apiextensions.k8s.io' && kind === 'CustomResourceDefinition'
}

export function isRemovable({ group, kind }: Pick<Resource, 'group' | 'kind'>): boolean {
  return !NEVER_REMOVED.some((kept) => kept.group === group && kept.kind === kind)
}

/** Whether an annotation asks that the object be orphaned, and never deleted. */
export function isMarkedToKeep({
  annotations,
}: Pick<Manifest['metadata'], 'annotations'>): boolean {
  return (
    annotations?.[`${GROUP}/prune`] === 'false' ||
    annotations?.['helm.sh/resource-policy'] === 'keep'
  )
}

/** What it takes to place the accepted kinds, and to say why a workload among them is unhealthy. */
export function allowedRules(allowed: Allowed): Rule[] {
  const { resources, anyKind, namespaces } = allowed
  if (resources.length === 0) return []
  const rules: Rule[] = [
    ...resources.flatMap((resource) => rulesForKind(allowed, resource)),
    ...(anyKind ? rulesForAnyKind(namespaces) : []),
    { resource: PODS, verbs: ['list'], namespaces },
    { resource: EVENTS, verbs: ['list'], namespaces },
    { resource: STORAGE_CLASSES, verbs: ['list'] },
  ]
  // `headroom doctor` asks whether the proxy's account may escalate and bind.
  if (resources.flatMap(listEscalations).length > 0)
    rules.push({ resource: ACCESS_REVIEWS, verbs: ['create'] })
  return rules
}

function rulesForKind({ anyKind, namespaces }: Allowed, resource: Resource): Rule[] {
  const isWatched = !anyKind || WATCHED_UNDER_ALL.includes(resource) || !BUILT_IN.includes(resource)
  return [
    {
      resource,
      verbs: isWatched ? ['list', 'watch'] : ['list'],
      namespaces: resource.namespaced ? namespaces : undefined,
      watchOnly: hasLabel(ROLLOUT_LABEL),
    },
    {
      resource,
      verbs: isRemovable(resource) ? ['create', 'patch', 'delete'] : ['create', 'patch'],
      namespaces: resource.namespaced || isNamespace(resource) ? namespaces : undefined,
    },
  ]
}

/** Namespaces are left to their own rule, which limits their names. */
function rulesForAnyKind(namespaces: string[]): Rule[] {
  return [
    { resource: ANY_NAMESPACED, verbs: ['list', 'create', 'patch'], namespaces },
    { resource: ANY_NAMESPACED, verbs: ['delete'], namespaces, except: NEVER_REMOVED },
    { resource: ANY_CLUSTER_SCOPED, verbs: ['list', 'create', 'patch'], except: [NAMESPACES] },
    { resource: ANY_CLUSTER_SCOPED, verbs: ['delete'], except: NEVER_REMOVED },
  ]
}
