import type { Metadata } from '../../kube/object.ts'
import type { Cursor, Scope } from '../../protocol/message.ts'
import type { Controller, Plan, Rejection, Sources, Subject } from '../contract/controller.ts'
import {
  asGrant,
  type Claim,
  claimAddress,
  listReservations,
  liveEntries,
  parseClaim,
} from '../reservation/lease.ts'

/** A subject with its claim, read in the order that makes them safe to act on. */
export interface Reading {
  controller: Controller
  subject: Subject
  claim: Claim
  /** From before the subject was read. It is the time that the step is given. */
  at: number
}

/** One stop of a survey. `position` is the cursor from which a later survey goes on after it. */
export interface Finding {
  position: Cursor
  /** With neither of these, the stop only marks the end of a controller. */
  reading?: Reading
  failure?: { controller: string; group?: string; error: unknown }
  /** Its reading came from the same lists as the one before. */
  sharesLists?: boolean
}

/**
 * The one read-only path: passes, the API, `status` and `plan` all walk it. It goes through the
 * subjects in a fixed order, and a read that fails costs only its own controller or group.
 */
export async function* survey(
  controllers: readonly Controller[],
  sources: Sources,
  scope: Scope & { name?: string },
  cursor: Cursor = { controller: 0 },
): AsyncGenerator<Finding> {
  let leases: Promise<Map<string, Metadata>> | undefined
  for (const [index, controller] of controllers.entries()) {
    if (index < cursor.controller || (scope.controller && scope.controller !== controller.name))
      continue
    const position = { controller: index + 1 }
    const after = index === cursor.controller ? (cursor.after ?? '') : ''
    try {
      if (!controller.unbudgeted) leases ??= listReservations(sources.cluster, scope.namespace)
      const claims = controller.unbudgeted ? new Map() : await leases
      yield* surveyController({ controller, index, sources, scope, after, claims })
      yield { position }
    } catch (error) {
      yield { position, failure: { controller: controller.name, error } }
    }
  }
}

/** Sorts after every name, so a cursor that ends in it is past the whole group. */
const END = '\uffff'

async function* surveyController(part: {
  controller: Controller
  index: number
  sources: Sources
  scope: Scope & { name?: string }
  after: string
  claims: Map<string, Metadata> | undefined
}): AsyncGenerator<Finding> {
  const { controller, index, sources, scope, after, claims } = part
  const groups = await controller.read(sources, { namespace: scope.namespace, name: scope.name })
  for (const [end, group] of inOrder(groups, ({ key }) => `${key} ${END}`, after)) {
    let subjects: Subject[]
    try {
      subjects = await group.load()
    } catch (error) {
      const failure = { controller: controller.name, group: group.key, error }
      yield { position: { controller: index, after: end }, failure }
      continue
    }
    // The claims of other namespaces, and of cluster-scoped subjects, have not been read.
    const hasClaim = ({ namespace }: Subject): boolean =>
      !scope.namespace || namespace === scope.namespace
    const inScope = controller.unbudgeted ? subjects : subjects.filter(hasClaim)
    const ordered = inOrder(inScope, (subject) => `${group.key} ${identityOf(subject)}`, after)
    for (const [key, subject] of ordered) {
      const { namespace, name } = claimAddress(controller.name, subject)
      const claim = parseClaim(claims?.get(`${namespace}/${name}`), sources.now)
      // The last subject ends its group, which a later survey then need not load.
      const position = { controller: index, after: subject === ordered.at(-1)?.[1] ? end : key }
      const sharesLists = subject !== ordered[0]?.[1]
      yield { position, sharesLists, reading: { controller, subject, claim, at: sources.now } }
    }
  }
}

function inOrder<T>(items: T[], keyOf: (item: T) => string, after: string): [string, T][] {
  return items
    .map((item): [string, T] => [keyOf(item), item])
    .filter(([key]) => key > after)
    .sort(([a], [b]) => (a < b ? -1 : 1))
}

/** Tells a subject from any other of its controller, and from a namesake that replaces it. */
export function identityOf({ namespace = '', name, owner }: Subject): string {
  return `${namespace} ${name} ${owner?.metadata.uid ?? ''}`
}

export function takeStep(
  { controller, subject, claim, at }: Reading,
  seed: string,
  rejected: Rejection[] = [],
): Plan {
  const generation = subject.owner?.metadata.generation
  return controller.step(subject, {
    now: at,
    granted: liveEntries(claim.entries, subject.versions, at).map(asGrant),
    refused: claim.refusals.filter((refusal) => (refusal.generation ?? generation) === generation),
    rejected,
    seed,
  })
}
