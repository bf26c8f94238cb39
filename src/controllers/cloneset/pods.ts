/**
 * A CloneSet's pods: what is kept of each, how it is judged, and how a new one is named and made.
 */
import type { Member } from '../../engine/contract/index.ts'
import { findCondition } from '../../kube/conditions.ts'
import { fnv1 } from '../../kube/json.ts'
import {
  deletionRequestedAt,
  findController,
  type Metadata,
  type OwnerReference,
  parseTime,
  timestamp,
} from '../../kube/object.ts'
import { isFinished, type Pod, podSchema, type Readiness, readReadiness } from '../../kube/pod.ts'
import { PODS } from '../../kube/resources.ts'
import { matches, type Selector } from '../../kube/selector.ts'
import { create, patch, patchStatus, type Write, type WriteTarget } from '../../kube/write.ts'
import { revisionHashIn } from './revisions.ts'
import type { Template } from './schema.ts'

export const INSTANCE_ID = 'apps.kruise.io/cloneset-instance-id'
const SPECIFIED_DELETE = 'apps.kruise.io/specified-delete'
const REVISION = 'controller-revision-hash'
const LIFECYCLE = 'lifecycle.apps.kruise.io/state'
const TEMPLATE_HASH = 'pod-template-hash'
/** A new pod's values for these are not the template's, so a selector on one would never match it. */
export const OUR_LABELS = [INSTANCE_ID, REVISION, TEMPLATE_HASH, LIFECYCLE]
const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost'
const IN_PLACE_GATE = 'InPlaceUpdateReady'
const KRUISE_GATE = 'KruisePodReady'
/** Kruise has relabelled the pod for a new revision, and has yet to change its images. */
const IN_PLACE_PENDING = 'apps.kruise.io/inplace-update-grace'

/** What is kept of a pod once it has been read. A namespace may hold tens of thousands. */
export interface SetPod extends WriteTarget, Readiness {
  ownerUid: string
  /** Why it has finished for good. Such a pod counts nowhere, and is left for its owner to look at. */
  ended: string | undefined
  /** It no longer matches its set's selector. */
  isUnselected: boolean
  markedForDeletion: boolean
  /** Kruise's lifecycle state. */
  isNormal: boolean
  /** Any owners besides the set. */
  otherOwners: OwnerReference[] | undefined
  /** The hash of the revision that it runs. */
  hash: string
  createdAt: number
  cost: number
  deletion: { requestedAt: number; dueAt: number } | undefined
  /** Readiness gates that Kruise added, and that nobody is left to open. */
  shutGates: string[] | undefined
}

/** Undefined for a pod that no CloneSet owns. */
export function parsePod(
  item: unknown,
  selectors: ReadonlyMap<string, Selector>,
): SetPod | undefined {
  const pod = podSchema.parse(item)
  const { name, namespace, uid, resourceVersion, labels, annotations, ownerReferences } =
    pod.metadata
  const owner = findController(pod.metadata)
  if (owner?.kind !== 'CloneSet') return undefined
  const { ready, since, hasServed, fault } = readReadiness(pod)
  const requestedAt = deletionRequestedAt(pod.metadata)
  const shutGates = findShutGates(pod)
  return {
    name,
    namespace,
    uid,
    resourceVersion,
    ended: isFinished(pod) ? (pod.status?.reason ?? pod.status?.phase) : undefined,
    isUnselected: !matches(selectors.get(owner.uid) ?? {}, labels),
    markedForDeletion: labels?.[SPECIFIED_DELETE] !== undefined,
    isNormal: (labels?.[LIFECYCLE] ?? 'Normal') === 'Normal',
    ready: ready && !shutGates?.includes(IN_PLACE_GATE),
    since,
    hasServed,
    fault,
    shutGates,
    ownerUid: owner.uid,
    otherOwners:
      ownerReferences?.length === 1
        ? undefined
        : ownerReferences?.filter((other) => other !== owner),
    hash: annotations?.[IN_PLACE_PENDING] ? '' : revisionHashIn(labels?.[REVISION] ?? ''),
    createdAt: parseTime(pod.metadata.creationTimestamp) ?? 0,
    cost: Number(annotations?.[DELETION_COST]) || 0,
    deletion:
      requestedAt === undefined
        ? undefined
        : { requestedAt, dueAt: parseTime(pod.metadata.deletionTimestamp) ?? 0 },
  }
}

function findShutGates({ spec, status }: Pod): string[] | undefined {
  const shut = spec?.readinessGates
    ?.map((gate) => gate.conditionType)
    .filter((type) => {
      const condition = findCondition(status?.conditions, type)
      // A false KruisePodReady means that somebody is keeping the pod out of service.
      return type === KRUISE_GATE
        ? !condition
        : type === IN_PLACE_GATE && condition?.status !== 'True'
    })
  return shut?.length ? shut : undefined
}

export function toMember(
  pod: SetPod,
  updateHash: string,
  podsToDelete: ReadonlySet<string>,
): Member {
  const requested = podsToDelete.has(pod.name) || pod.markedForDeletion
  return {
    id: pod.name,
    standing: requested ? 'unwanted' : pod.hash === updateHash ? 'current' : 'outdated',
    health: judgeHealth(pod),
    since: pod.deletion?.requestedAt ?? pod.since,
    changedAt: pod.createdAt,
    hasServed: pod.hasServed,
    detail: pod.deletion ? undefined : pod.fault,
    cost: pod.cost,
    requested,
  }
}

function judgeHealth({ deletion, ready, fault }: SetPod): Member['health'] {
  if (deletion) return 'leaving'
  if (ready) return 'serving'
  return fault ? 'down' : 'starting'
}

/** Finishes what Kruise would have: opens its readiness gates, then moves the pod to `Normal`. */
export function takeOver(pod: SetPod, now: number): Write[] {
  if (pod.shutGates) {
    const conditions = pod.shutGates.map((type) => ({
      type,
      status: 'True',
      lastTransitionTime: timestamp(now),
    }))
    return [{ ...patchStatus(PODS, pod, { conditions }), verb: 'strategic-merge' }]
  }
  return pod.isNormal ? [] : [patch(PODS, pod, { metadata: lifecycleNormal(now) })]
}

export function orphanPod(pod: SetPod): Write {
  return patch(PODS, pod, { metadata: { ownerReferences: pod.otherOwners ?? null } })
}

function lifecycleNormal(now: number): {
  labels: Record<string, string>
  annotations: Record<string, string>
} {
  return {
    labels: { [LIFECYCLE]: 'Normal' },
    annotations: { 'lifecycle.apps.kruise.io/timestamp': timestamp(now) },
  }
}

const ID_LETTERS = 'bcdfghjklmnpqrstvwxz2456789'
const ID_LENGTH = 5

/** Names for new pods, in Kruise's form. They follow from the seed, and differ from all in `taken`. */
export function podNamer(
  setName: string,
  seed: string,
  taken: Iterable<string>,
): (index: number) => string {
  const names: string[] = []
  let used: Set<string> | undefined
  let draw = 0
  return (index) => {
    used ??= new Set(taken)
    while (names.length <= index) {
      const digits = fnv1(`${draw++} ${seed}`)
        .toString(ID_LETTERS.length)
        .padStart(ID_LENGTH, '0')
        .slice(-ID_LENGTH)
      const id = Array.from(digits, (digit) =>
        ID_LETTERS.charAt(Number.parseInt(digit, ID_LETTERS.length)),
      ).join('')
      const name = `${setName.slice(0, 247)}-${id}`
      if (!used.has(name)) names.push(name)
      used.add(name)
    }
    return names[index] as string
  }
}

/** Only labels, annotations and finalizers come from the template: it cannot name a namespace or an owner. */
export function createPod(
  name: string,
  from: { set: Metadata; owner: OwnerReference; revision: string; template: Template },
  now: number,
): Write {
  const { set, owner, revision, template } = from
  const normal = lifecycleNormal(now)
  const labels = {
    ...template.metadata?.labels,
    ...normal.labels,
    [INSTANCE_ID]: name.slice(-ID_LENGTH),
    // A label holds 63 characters, and the bare hash identifies the revision as well.
    [REVISION]: revision.length > 63 ? revisionHashIn(revision) : revision,
    [TEMPLATE_HASH]: revisionHashIn(revision),
  }
  const annotations = { ...template.metadata?.annotations, ...normal.annotations }
  const { finalizers } = template.metadata ?? {}
  const metadata = {
    name,
    namespace: set.namespace,
    labels,
    annotations,
    finalizers,
    ownerReferences: [owner],
  }
  return create(PODS, { metadata, spec: template.spec })
}
