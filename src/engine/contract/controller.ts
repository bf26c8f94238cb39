/**
 * The two kinds of controller. Each reads, and then answers questions with pure functions. Neither
 * is given a way to write, so the same code serves a live pass, observe mode and an offline plan.
 *
 * The engine does the rest, so that no controller can forget it: it runs the budget, reserves the
 * moves, keeps the finalizers, words the conditions and events, and reports what failed.
 */
import type * as z from 'zod'
import type {
  Backoff,
  BudgetAction,
  Decision,
  Holder,
  Member,
  Move,
  Policy,
  ReservedMove,
} from '../../budget/index.ts'
import type { Condition } from '../../kube/conditions.ts'
import type { Failure } from '../../kube/errors.ts'
import type { JsonObject } from '../../kube/json.ts'
import type { Resource } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import type { Rule } from '../../kube/rule.ts'
import type { Write } from '../../kube/write.ts'
import type { Details } from '../../protocol/api.ts'
import type { FleetAccess } from '../../protocol/config.ts'
import type { ControllerName } from '../../protocol/names.ts'
import type { EventCause } from '../status/causes.ts'
import type { Reason } from '../status/reasons.ts'
import type { Instruction } from '../status/remedies.ts'
import type { Status } from '../status/status.ts'
import type { Blocked } from './blocked.ts'
import type { RolloutGate } from './gate.ts'
import type { Notice, Reported } from './notice.ts'
import type { Group, LoadedObject, Owner, Selection, Sources } from './objects.ts'
import type { Dependent, FailedWrite, PlannedWrite, Prerequisite } from './writes.ts'

export type Controller = RolloutController | Reconciler

/** Changes members a few at a time, within a budget. */
export interface RolloutController<
  O extends LoadedObject = LoadedObject,
  Spec = unknown,
  Seen extends Observation = Observation,
> extends ControllerBase<O> {
  /** What the object asks for, or why nothing can be decided for it. */
  parse(object: O, now: number): Spec | Blocked
  /** The members and the policy, and anything else that the functions below need. */
  observe(object: O, spec: Spec, context: ObserveContext): Seen
  /** In order: a member is held back by the first that holds it. */
  gates?: readonly RolloutGate<Observed<O, Spec, Seen>>[]

  /** Sent first, one by one. */
  prerequisites?(rollout: Observed<O, Spec, Seen>, decision: Decision): Prerequisite[]
  /** The write that makes a move, or undefined to pass it over. Asked only of moves about to be sent. */
  write(rollout: Observed<O, Spec, Seen>, move: Move): PlannedWrite | undefined
  /** Writes that cost no availability. There must be none once the cluster is as it should be. */
  housekeeping?(rollout: Observed<O, Spec, Seen>, decision: Decision): PlannedWrite[]

  /** The field or command for each of the budget's ways out. One that is left out is not offered. */
  remedies(rollout: Observed<O, Spec, Seen>, member?: string): Remedies
  /** Adds to the status what the budget cannot know. */
  explain?(rollout: Observed<O, Spec, Seen>, status: Status): Status
  /** The kind's own status fields. The engine adds the conditions and `observedGeneration`. */
  statusFields?(rollout: Observed<O, Spec, Seen>, status: Status): StatusFields
  /** All that somebody should hear of it. Default: a stall, a failure, and the end of each release. */
  notices?(rollout: Reported): Notice[]
  /** More for the API to show. No pass asks for it. `rollout` is absent if it is blocked or being deleted. */
  details?(object: O, rollout: Observed<O, Spec, Seen> | undefined, status: Status): Details

  /** Goes on the owner before the first move, and comes off once it is clean and no move can land. */
  finalizer?: { name: string; on: Resource[]; cleanup(object: O, now: number): Cleanup | 'done' }
  dependents?: DependentsFormat & {
    list(rollout: Observed<O, Spec, Seen>, decision: Decision): Dependent[]
  }

  /**
   * Admission may store a new member that is of no use. Given the API server's reply to a create,
   * this says why, and how to take it back. The move then counts as refused.
   */
  verifyAdmission?(
    rollout: Observed<O, Spec, Seen>,
    reply: string,
  ): { failure: Failure; undo: Write } | undefined
  /** The object after these moves, which saves reading it again. Undefined if only a read can tell. */
  applyMoves?(object: O, landed: LandedMove[]): O | undefined
  /** The same for housekeeping. Without it, any housekeeping is followed by a read. */
  applyHousekeeping?(object: O, landed: LandedWrite[]): O | undefined
}

/** Makes one thing match what is asked of it, with no budget: a member of a fleet, for one. */
export interface Reconciler<O extends LoadedObject = LoadedObject> extends ControllerBase<O> {
  plan(object: O, now: number): Plan
}

interface ControllerBase<O> {
  name: ControllerName
  /** The custom resources that it acts on. Their CRDs are generated from these. */
  kinds: Kind[]
  /** Everything that it reads and writes, beyond the engine's own Leases and Events. */
  needs(access: Access): Rule[]
  /**
   * Lists the owners, and returns a way to load their members. The engine has read the reservations
   * by then, and that order (reservation, owner, members) is what makes overlapping passes safe.
   */
  read(from: Sources, selection: Selection): Promise<Group<O>[]>
  /** The kind that `load` may list from the proxy's cache, where the engine gives it a version. */
  cachedMembers?: Resource
  statusFormat?: StatusFormat
  /** The writes that lift its marks and guards, and leave every workload running. */
  uninstall?(cluster: Reader): Promise<Write[]>
}

export function isRolloutController(controller: Controller): controller is RolloutController {
  return 'observe' in controller
}

export type Remedies = Partial<Record<BudgetAction, Instruction>>

export interface ObserveContext {
  now: number
  /** The moves that passes have reserved, and that may still land. */
  reserved: ReservedMove[]
  /** The members whose last move was turned down, and is to be tried again. */
  refused: string[]
  /** The members whose creates have lately failed. What was made for one can serve the next attempt. */
  failedCreates: string[]
  /** Differs from one call to the next, for naming new members. */
  seed: string
}

export interface Observation {
  members: Member[]
  policy: Policy
  /** Waits that the controller itself has found a reason for. */
  backoffs?: Backoff[]
}

/** All that is known of a rollout once it has been observed. */
export type Observed<O, Spec, Seen> = Seen & ObserveContext & { object: O; spec: Spec }

/** After any write but the status, the engine reads the object again and asks for another plan. */
export interface Plan {
  /** Sent first, in order. */
  prerequisites?: Prerequisite[]
  /** Sent after those, in any order, each on its own. */
  housekeeping?: PlannedWrite[]
  /** A write that is not sent because its dry run failed. It is reported as if it had been. */
  failedCheck?: FailedWrite
  /** Stored last, when nothing else is left to write. */
  status?: Status
  fields?: StatusFields
  /** Something is under way that only reading again can follow. */
  poll?: boolean
}

/** What is left to do for an owner that is being deleted. */
export interface Cleanup {
  writes: PlannedWrite[]
  /** The members that it waits for. */
  holders: Holder[]
}

export interface LandedWrite {
  write: Write
  /** The body of the API server's answer. */
  reply: string
}

export interface LandedMove {
  move: Move
  /** The body of the API server's answer. */
  reply: string
}

/**
 * A merge patch of the stored status, or in an annotation, the fields to replace. Any `conditions`
 * in it are the kind's own.
 */
export type StatusFields = JsonObject & { conditions?: Condition[] }

/** How a kind stores its status, where that differs from `status.conditions` alone. */
export interface StatusFormat {
  /** The status is upstream's to write, so ours is kept in this annotation of the owner. */
  annotation?: string
  /** The fields to store with any status, even if the object could not be read or parsed. */
  baseFields?(owner: Owner, status: Status, now: number): StatusFields
  /** The CRD prunes `observedGeneration` from a condition, so it would be written for ever. */
  prunesConditionGeneration?: boolean
  /** Conditions, such as upstream's, which go unless `statusFields` gives them. */
  replacedConditions?: string[]
  /** Upstream's reasons for events, for tools that look for them. */
  eventReasons?: Partial<Record<Reason, string>>
  /** The reason of the event that tells of a change of `status.phase`. */
  phaseEvent?: string
}

export interface DependentsFormat {
  /** The versions of their kind. */
  on: Resource[]
  finalizer: string
  /** Holds a dependent's note, as `Reason: message`. */
  annotation: string
  /** The note's reason when a write fails, by the kind that was written to. */
  errorReasons: Record<string, Reason>
  /** The event for a dependent that has just come to need no note. */
  allIsWell: EventCause
}

/** What the owner of a cluster has agreed to. */
export interface Access {
  /** Whether this controller may write to upstream's kinds. */
  managed: boolean
  fleet: FleetAccess
}

export interface Kind {
  /** One entry for each served version. The first is the one stored. */
  versions: Resource[]
  description: string
  spec: z.ZodType
  status?: z.ZodType
  shortNames?: string[]
  columns?: {
    name: string
    type: 'string' | 'integer' | 'date'
    jsonPath: string
    priority?: number
  }[]
  scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath: string }
}
