/** Sorts a set's pods, and describes them to the budget as members under a policy. */
import {
  type Blocked,
  Failure,
  invalidSpec,
  milliseconds,
  type Observation,
  type ObserveContext,
  type Observed,
  rejected,
} from '../../engine/contract/index.ts'
import { findCondition } from '../../kube/conditions.ts'
import { ownedBy } from '../../kube/object.ts'
import type { Write } from '../../kube/write.ts'
import { failedAtStartBackoff } from './failed-at-start.ts'
import { podNamer, type SetPod, toMember } from './pods.ts'
import type { CloneSet } from './read.ts'
import {
  ensureRevision,
  type History,
  ownRevisions,
  readTemplate,
  revisionHashIn,
} from './revisions.ts'
import { type StoredStatus, statusSchema, type Template } from './schema.ts'
import type { SetSpec } from './spec.ts'
import { normalize } from './template.ts'

/** How long past its grace period a pod may linger before the ledger calls it abandoned. */
const LINGERING = 30_000

export interface SetObservation extends Observation {
  before: StoredStatus
  history: History
  /** The revision of the spec, with the write that stores it if it is new. */
  update: { name: string; template: Template; collisionCount: number; write?: Write }
  /** The revision on which capacity comes back. It is the spec's if no other is known to work. */
  lastGood: { name: string; template: Template }
  /** The set's pods that are neither finished nor being deleted. */
  active: SetPod[]
  /** Its pods that no longer match its selector. */
  unselected: SetPod[]
  /** How many are being deleted and hold no place under the ceiling. */
  terminating: number
}

export type ObservedSet = Observed<CloneSet, SetSpec, SetObservation>

export function parse({ owner, spec, pods }: CloneSet): SetSpec | Blocked {
  if (!(spec instanceof Failure) && spec.unsupported.length === 0) return spec
  const active = pods.filter(({ ended, deletion }) => !ended && !deletion)
  const details = {
    noun: 'pods',
    figures: { total: active.length, available: active.filter(({ ready }) => ready).length },
  }
  if (spec instanceof Failure) return invalidSpec(owner, spec, details)
  const failure = rejected(`Headroom does not support ${spec.unsupported.join(', ')}`)
  return invalidSpec(owner, failure, { ...details, reason: 'UnsupportedField' })
}

export function observe(
  set: CloneSet,
  spec: SetSpec,
  { now, reserved, seed }: ObserveContext,
): SetObservation {
  const before = statusSchema.safeParse(set.owner.status).data ?? {}
  const history = readHistory(set, spec, before)
  const template = normalize(spec.template)
  const update = { ...ensureRevision(history, template), template }
  const lastGood = findLastGood(history, before, update) ?? update

  const {
    own = [],
    unselected = [],
    ended = [],
  } = Object.groupBy(set.pods, (pod) =>
    pod.ended ? 'ended' : pod.isUnselected ? 'unselected' : 'own',
  )
  const counted = own.filter(
    ({ deletion }) =>
      !deletion || spec.limits.deletionTimeout > 0 || now > deletion.dueAt + LINGERING,
  )
  const podsToDelete = new Set(spec.scaleStrategy?.podsToDelete)
  const updateHash = revisionHashIn(update.name)
  const taken = [...set.versions.keys(), ...reserved.map(({ member }) => member)]
  return {
    members: counted.map((pod) => toMember(pod, updateHash, podsToDelete)),
    policy: {
      ...spec.limits,
      target: spec.replicas,
      maxStarting: spec.scaleStrategy?.maxUnavailable,
      minReady: milliseconds(spec.minReadySeconds),
      rounding: 'down-when-surging',
      update: spec.updateStrategy?.type === 'OnDelete' ? 'on-delete' : 'replace',
      revision: update.name,
      lastGood: lastGood.name,
      spares: podNamer(set.name, seed, taken),
      noun: 'pod',
    },
    backoffs: [update.name, lastGood.name].flatMap((name) =>
      failedAtStartBackoff(ended, name, now),
    ),
    before,
    history,
    update,
    lastGood,
    active: own.filter((pod) => !pod.deletion),
    unselected,
    terminating: own.length - counted.length,
  }
}

function readHistory(
  { owner: { resource, metadata }, revisions }: CloneSet,
  { selector }: SetSpec,
  before: StoredStatus,
): History {
  // Kruise writes no Ready condition. Our own status can be current and name an older revision,
  // when it refuses a set.
  const isKruises =
    !findCondition(before.conditions, 'Ready') && before.observedGeneration === metadata.generation
  return {
    set: metadata,
    owner: { ...ownedBy(resource, metadata), controller: true, blockOwnerDeletion: true },
    selector,
    revisions,
    collisionCount: before.collisionCount ?? 0,
    recorded: isKruises ? before.updateRevision : undefined,
  }
}

function findLastGood(
  history: History,
  { currentRevision: name }: StoredStatus,
  update: SetObservation['update'],
): SetObservation['lastGood'] | undefined {
  if (name === undefined || name === update.name) return undefined
  const template = readTemplate(
    ownRevisions(history).find(({ metadata }) => metadata.name === name),
  )
  return template && { name, template }
}
