/** Times are milliseconds since the epoch, and durations are milliseconds. */

/** A count, or a whole percentage of the target. */
export type Amount = number | `${number}%`

/** What the rollout wants of a member: to keep it, to update it, or to be rid of it. */
export type Standing = 'current' | 'outdated' | 'unwanted'

/** What a controller saw. The core turns it into a {@link State} by applying the policy's clocks. */
export type Health =
  | 'serving'
  /** Its status describes an earlier generation. */
  | 'unknown'
  /** Unknown, and an update could not reach it either. */
  | 'unreachable'
  /** Being created or changed, and known not to serve. */
  | 'starting'
  /** Being changed, and possibly still serving what it had. */
  | 'changing'
  | 'down'
  | 'failed'
  | 'leaving'

export type State = 'available' | 'soaking' | 'unknown' | 'starting' | 'down' | 'failed' | 'leaving'

/** Holds a member back from any move, even a free one. */
export interface Gate {
  /** CamelCase. It becomes the ledger's reason when this gate is what the rollout waits for. */
  reason: string
  /** Completes a sentence that starts with the member's name. */
  message: string
  until?: number
  /** A person is expected to open it, so the rollout is waiting and not stalled. */
  approval?: boolean
  wayOut?: string
}

/** A pod, a sandbox or a cluster. */
export interface Member {
  id: string
  standing: Standing
  health: Health
  /** When it entered this health. For a leaving member, when its deletion was asked for. */
  since: number
  /** When it was created or last given a revision. The progress deadline runs from here. */
  changedAt: number
  /** It has served since `changedAt`, so being down now is an outage and not a failed update. */
  hasServed?: boolean
  /** Why it does not serve, in a few words. */
  detail?: string
  gate?: Gate
  /** An unwanted member that the user asked to delete. It goes even while the rollout is held. */
  requested?: boolean
  /** Among members in one state, the cheapest is taken down first. */
  cost?: number
}

/** A member that should exist and does not yet. */
export interface Spare {
  id: string
  gate?: Gate
}

export interface Policy {
  target: number
  maxUnavailable: Amount
  maxSurge?: Amount
  /** How many members stay on older revisions. */
  partition?: Amount
  /** Adds members only while fewer than this many are on their way up. */
  maxStarting?: Amount
  /** How a percentage of `maxUnavailable` rounds. Every other percentage rounds up. */
  rounding: 'up' | 'down-when-surging'
  /** `on-delete` leaves an outdated member until somebody else removes it. */
  update: 'replace' | 'in-place' | 'on-delete'
  /** The members that can be added: a fixed list, or a name for the nth of any number. */
  spares: readonly Spare[] | ((index: number) => string)
  /** The revision being rolled out. */
  revision: string
  /** The last revision known to work. It may be `revision` itself. */
  lastGood?: string
  paused?: boolean
  /** Default 0. `Infinity` carries on whatever fails. */
  maxFailures?: number
  minReady?: number
  /** Without one no member fails by the clock, but a long wait is still reported as a stall. */
  progressDeadline?: number
  /** Default 0: a leaving member frees its place at once. */
  deletionTimeout?: number
  /** After this an unreachable, outdated member is set aside. Default: never. */
  unreachableTimeout?: number
  /**
   * How many of the target have no member yet because a gate holds them back. They lower the floor,
   * or the members that the gate waits for could never be updated.
   */
  deferred?: number
  /** What the ledger calls a member. */
  noun?: string
  /** What the ledger calls a current member, as in "3 of 5 pods updated", which is the default. */
  outcome?: string
}

export interface Move {
  action: 'create' | 'update' | 'delete'
  member: string
  /** The revision that a create or an update gives the member. */
  revision?: string
}

/** A move that some pass was granted and that may still land. */
export interface Grant extends Move {
  /** Until then it is its own pass's to send. */
  expiresAt: number
  /** After this it can no longer land. */
  lapsesAt: number
}

/**
 * A move that the cluster turned down. It holds back the member that it names; without one,
 * creates of the revision that it names; and without either, every move.
 */
export interface Refusal {
  member?: string
  revision?: string
  message: string
  retryAt: number
}

export interface Situation {
  members: readonly Member[]
  policy: Policy
  granted?: readonly Grant[]
  refused?: readonly Refusal[]
  now: number
}

export type Verdict = 'Complete' | 'Progressing' | 'Waiting' | 'Paused' | 'Stalled' | 'Failed'

/** A member that takes up room in the budget, or that a gate holds back. */
export interface Holder {
  member: string
  state: State | 'absent'
  /** Completes a sentence that starts with the member's name. */
  reason: string
  /** When this changes without anyone acting. Never in the past. */
  until?: number
}

/** Why the rollout is where it is. Conditions, events, the CLI and the dashboard all render this. */
export interface Ledger {
  verdict: Verdict
  /** CamelCase, fit for a condition. */
  reason: string
  /** Depends on the time only through deadlines that have passed, so it is stable at rest. */
  message: string
  revision: string
  target: number
  maxUnavailable: number
  maxSurge: number
  partition: number
  floor: number
  ceiling: number
  available: number
  /** Members that count against the ceiling. */
  total: number
  /** How many available members may be taken down, and how many added, before this pass's moves. */
  room: { down: number; up: number }
  tally: { standing: Standing; state: State; count: number }[]
  /** The most pressing first. */
  holders: Holder[]
  /** Leaving past the deletion timeout, and treated as gone. */
  abandoned: string[]
  /** Where the limits in force differ from those asked for, and why. */
  notes: string[]
  waysOut: string[]
  /** The next moment at which the clock alone changes the decision. */
  nextDeadline?: number
}

export interface Decision {
  /** Any subset of these is within budget, in any order. Granted moves to send again come first. */
  moves: Move[]
  ledger: Ledger
}
