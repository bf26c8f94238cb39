import { bareLedger, decide, type Move, type Policy } from '../../budget/index.ts'
import type { Plan, Turn } from '../../engine/contract/controller.ts'
import { milliseconds } from '../../engine/contract/settings.ts'
import { withRejections } from '../../engine/status/conditions.ts'
import { findCondition } from '../../kube/conditions.ts'
import { ownedBy } from '../../kube/object.ts'
import { PODS } from '../../kube/resources.ts'
import { patch, remove, type Write } from '../../kube/write.ts'
import { createPod, disown, memberOf, podNamer, type SetPod, takeOver } from './pods.ts'
import type { CloneSetSubject } from './read.ts'
import {
  ensureRevision,
  type History,
  hashOf,
  pruneRevisions,
  revisionsOf,
  templateOf,
} from './revisions.ts'
import { type Status, statusSchema } from './schema.ts'
import { refusedStatus, rolloutStatus } from './status.ts'
import { stillbornRefusal, vetLabels } from './stillborn.ts'
import { normalize } from './template.ts'
import type { Valid } from './validate.ts'

/** How long past its grace period a pod may linger before the ledger calls it abandoned. */
const LINGERING = 30_000

export function step(subject: CloneSetSubject, turn: Turn): Plan {
  const { set, settings } = subject
  if (set.metadata.deletionTimestamp) return {}
  const before = statusSchema.safeParse(set.status).data ?? {}
  if ('spec' in settings) return roll(subject, settings, before, turn)

  const message = `${settings.message}. Its pods are left as they are. Way out: edit the CloneSet.`
  const ledger = bareLedger('Stalled', settings.reason, message)
  return { ledger, status: refusedStatus(subject, before, ledger, turn.now) }
}

function roll(subject: CloneSetSubject, settings: Valid, before: Status, turn: Turn): Plan {
  const { spec } = settings
  const { now } = turn
  const history = historyOf(subject, settings, before)
  const template = normalize(spec.template)
  const update = ensureRevision(history, template)
  const good = revisionsOf(history).find(({ metadata }) => metadata.name === before.currentRevision)
  const goodTemplate = good?.metadata.name === update.name ? template : templateOf(good)
  const lastGood = good && goodTemplate ? good.metadata.name : update.name

  const {
    own = [],
    strayed = [],
    ended = [],
  } = Object.groupBy(subject.pods, (pod) => (pod.ended ? 'ended' : pod.strayed ? 'strayed' : 'own'))
  const active = own.filter((pod) => !pod.deletion)
  const counted = own.filter(
    ({ deletion }) => !deletion || settings.deletionTimeout > 0 || now > deletion.dueAt + LINGERING,
  )
  const podsToDelete = new Set(spec.scaleStrategy?.podsToDelete)
  const updateHash = hashOf(update.name)
  const taken = [...subject.versions.keys(), ...turn.granted.map((grant) => grant.member)]
  const decision = decide({
    members: counted.map((pod) => memberOf(pod, updateHash, podsToDelete)),
    policy: {
      ...policyOf(settings),
      revision: update.name,
      lastGood,
      spares: podNamer(subject.name, turn.seed, taken),
    },
    granted: turn.granted,
    refused: [
      ...turn.refused,
      ...[update.name, lastGood].flatMap((name) => stillbornRefusal(ended, name, now)),
    ],
    now,
  })

  const byName = new Map(decision.moves.length > 0 ? active.map((pod) => [pod.name, pod]) : [])
  const writeFor = ({ action, member, revision = update.name }: Move): Write => {
    if (action === 'delete') return remove(PODS, byName.get(member) as SetPod)
    const from = revision === update.name ? template : (goodTemplate ?? template)
    return createPod(
      member,
      { set: history.set, owner: history.owner, revision, template: from },
      now,
    )
  }
  const vet = vetLabels(spec.selector)
  const inUse = new Set([updateHash, hashOf(lastGood), ...active.map((pod) => pod.hash)])
  const ledger = withRejections(decision.ledger, turn.rejected)
  return {
    ledger,
    prepare: update.write ? [update.write] : [],
    moves: decision.moves.map((move) => ({
      move,
      get write(): Write {
        return writeFor(move)
      },
      vet: move.action === 'create' ? vet : undefined,
    })),
    upkeep: [
      ...active.flatMap((pod) => takeOver(pod, now)),
      ...strayed.filter((pod) => !pod.deletion).map(disown),
      ...forgetDeleted(subject, podsToDelete, active),
      ...pruneRevisions(history, inUse, spec.revisionHistoryLimit),
    ],
    status: rolloutStatus(subject, before, { settings, active, update, lastGood, ledger }, now),
  }
}

function policyOf(settings: Valid): Omit<Policy, 'revision' | 'spares'> {
  const { spec, onDelete, ...limits } = settings
  return {
    ...limits,
    target: spec.replicas,
    maxStarting: spec.scaleStrategy?.maxUnavailable,
    minReady: milliseconds(spec.minReadySeconds),
    rounding: 'down-when-surging',
    update: onDelete ? 'on-delete' : 'replace',
    noun: 'pod',
  }
}

function historyOf(
  { set, resource, revisions }: CloneSetSubject,
  { spec }: Valid,
  before: Status,
): History {
  const { metadata } = set
  // Kruise writes no Ready condition. Our own status can be current and name an older revision,
  // when it refuses a set.
  const isKruises =
    !findCondition(before.conditions, 'Ready') && before.observedGeneration === metadata.generation
  return {
    set: metadata,
    owner: { ...ownedBy(resource, metadata), controller: true, blockOwnerDeletion: true },
    selector: spec.selector,
    revisions,
    collisionCount: before.collisionCount ?? 0,
    recorded: isKruises ? before.updateRevision : undefined,
  }
}

/** Takes the names of pods that have gone out of `podsToDelete`, as upstream does. */
function forgetDeleted(
  { resource, set }: CloneSetSubject,
  podsToDelete: Set<string>,
  active: SetPod[],
): Write[] {
  const remaining = active.map((pod) => pod.name).filter((name) => podsToDelete.has(name))
  if (remaining.length === podsToDelete.size) return []
  const scaleStrategy = { podsToDelete: remaining.length > 0 ? remaining.sort() : null }
  return [patch(resource, set.metadata, { spec: { scaleStrategy } })]
}
