/**
 * Everything that a status, a gate or an event can say, each with its sentence. A controller names
 * a cause and gives its data, as in `{ type: 'Queued', ahead: 'op/first' }`, and words nothing.
 */
import {
  type BudgetCause,
  describeMember,
  listMembers,
  listSome,
  type NamedMember,
  plural,
} from '../../budget/index.ts'
import { timestamp } from '../../kube/object.ts'

/** One member of a union for each entry of a table: its key as `type`, and its function's data. */
type Entries<Table extends Record<string, (data: never) => string>> = {
  [Type in keyof Table]: { type: Type } & (Parameters<Table[Type]> extends [infer Data]
    ? Data
    : unknown)
}[keyof Table]

const names = (items: readonly string[]): string => listSome(items, String)
const describeEnd = (until: number | undefined): string =>
  `until ${until === undefined ? 'it is lifted' : timestamp(until)}`

const COMMON = {
  InvalidSpec: (c: { problem: string }) => `${c.problem}.`,
  LeftAsTheyAre: (c: { noun: string }) => `Its ${c.noun} are left as they are.`,
  Terminating: (c: { count: number }) =>
    `Not counted against the ceiling: ${plural(c.count, 'terminating pod')}.`,
  BeingDeleted: () => 'Being deleted.',
  ReservationLost: (c: { until?: number }) =>
    c.until === undefined
      ? 'The garbage collector has yet to delete what it owns.'
      : `It has no record of its moves, so any in flight have until ${timestamp(c.until)} to land.`,
  /** A sentence that was worded earlier and then stored. */
  Stored: (c: { sentence: string }) => c.sentence,
  /** The same for a whole message, which has its ways out in it already. */
  StoredMessage: (c: { message: string }) => c.message,
}

const FLEET = {
  NoClusters: () => 'No cluster of this hub matches the selector.',
  LeftBehind: (c: { clusters: string[] }) => `Objects may be left behind on: ${names(c.clusters)}.`,
  NotPruned: (c: { clusters: NamedMember[] }) =>
    `Objects of an earlier revision are left on: ${listMembers(c.clusters)}.`,
  Unlisted: (c: { clusters: string[] }) =>
    `Not in the configuration, and left as they are: ${names(c.clusters)}.`,
  HooksLeftOut: (c: { hooks: string[] }) =>
    `Left out, as Helm hooks for a test, a deletion or a rollback: ${listSome(c.hooks, String, ', ', 20)}.`,
  DriftedOn: (c: { clusters: NamedMember[] }) => `Edited, and left so: ${listMembers(c.clusters)}.`,
  FrozenIn: (c: { clusters: string[]; reason: string; until?: number }) =>
    `Frozen in ${names(c.clusters)} ${describeEnd(c.until)} (${c.reason}).`,
  FailedIn: (c: { clusters: NamedMember[] }) => `Failed in ${listMembers(c.clusters)}.`,
  RollbackDue: (c: { to: string; at?: number }) =>
    `It goes back to revision ${c.to}${c.at === undefined ? '' : ` at ${timestamp(c.at)}, unless it has recovered by then`}.`,
  NoHistory: () => 'It cannot go back by itself, since its CRD has no place for the history.',
  RolledBack: (c: { failed: string; to: string; isBack: boolean; cause?: string }) =>
    `Revision ${c.failed} ${c.isBack ? 'was' : 'is being'} rolled back to ${c.to}. ${c.cause ?? ''}`.trim(),
  PullUndone: (c: { url: string }) =>
    `What ${c.url} holds has been undone, and is not released. The next change that is pushed will be.`,
  StillSoaking: (c: { stage: string; until: number }) =>
    `Stage ${c.stage} soaks until ${timestamp(c.until)}.`,
  Pulling: (c: { url: string }) => `Waiting for the first pull of ${c.url}.`,
  PullFailed: (c: { url: string; problem: string }) => `Could not pull ${c.url}: ${c.problem}.`,
  PullOverdue: (c: { url: string }) =>
    `The pull of ${c.url} has neither ended nor failed; the Worker's log says why.`,
  ArtifactRefused: (c: { url: string; artifact?: string; problem: string }) =>
    `The artifact at ${c.url}, ${c.artifact}, is refused: ${c.problem}.`,
  LastPullStands: (c: { artifact?: string }) =>
    `The last good artifact stays in force${c.artifact ? `: ${c.artifact}` : ''}.`,
  InCluster: (c: { cluster: string }) => `In cluster ${c.cluster}:`,
  // These are a binding's. The hub quotes them after a cluster's name, so they are clauses.
  Applying: (c: { object: string }) => `applying ${c.object}`,
  Checking: (c: { object: string }) => `checking ${c.object}`,
  HookDeleted: (c: { object: string }) =>
    `the hook ${c.object} failed, and was deleted as its policy asks`,
  LeftDeleted: (c: { object: string }) =>
    `${c.object} has been deleted, and is left so since spec.drift is Warn`,
  Pruning: (c: { object: string }) => `pruning ${c.object}`,
  Removing: (c: { object: string }) => `removing ${c.object}`,
  Unhealthy: (c: { object: string; trouble: string }) => `${c.object} ${c.trouble}`,
  ReleaseRefused: (c: { problem: string }) => c.problem,
  LaterGeneration: (c: { object: string }) =>
    `${c.object} is from a later generation of this binding, so the hub has been restored; it is bound afresh`,
  LeftWhilePaused: (c: { object: string }) =>
    `${c.object} differs from the release, and is left so while the rollout is paused`,
  LeftWhileFrozen: (c: { object: string; reason: string; until?: number }) =>
    `${c.object} is left as it is, frozen ${describeEnd(c.until)} (${c.reason})`,
  OtherRollout: (c: { object: string; rollout: string }) =>
    `${c.object} belongs to FleetRollout ${c.rollout}`,
  Occupied: (c: {
    objects: string[]
    needs: 'Own' | 'Any'
    serving: boolean
    isDeletePending?: boolean
  }) =>
    (c.needs === 'Any'
      ? `already there and not ours: ${names(c.objects)}; spec.adopt takes such objects over`
      : `waits for a slot to change ${c.objects.length > 0 ? names(c.objects) : 'anything'}`) +
    (c.isDeletePending ? '; a delete from its removal may still land' : ''),
}

const SANDBOX_UPDATE = {
  Queued: (c: { ahead: string }) =>
    `Waits for ${c.ahead}, since one op runs at a time in a namespace.`,
  NoSandboxKind: (c: { group: string }) => `This cluster does not serve Sandboxes of ${c.group}.`,
  SandboxesUpdated: (c: { updated: number; total: number; failed?: number }) =>
    `${c.updated} of ${plural(c.total, 'sandbox')} updated${c.failed === undefined ? '' : `, ${c.failed} failed`}.`,
  OpStopped: (c: { untouched: number; maxFailures: number; aborts: boolean }) =>
    `Stopped with ${c.untouched} untouched, because ${c.aborts ? 'failurePolicy is Abort' : `maxFailures is ${c.maxFailures}`}.`,
  StillInFlight: () => 'Still in flight:',
  SandboxesFailed: (c: { failed: NamedMember[]; most?: number }) =>
    `Failed: ${listSome(c.failed, describeMember, ', ', c.most)}.`,
  SandboxesSkipped: (c: { groups: { sandboxes: string[]; why: string }[] }) =>
    `Skipped: ${listSome(c.groups, ({ sandboxes, why }) => `${names(sandboxes)} (${why})`, '; ')}.`,
}

const SANDBOX_DISRUPTION = {
  SandboxesProtected: (c: { count: number }) => `${plural(c.count, 'sandbox')} protected.`,
  AboutClaims: (c: { claims: string[] }) => `${names(c.claims)}:`,
  DrainPending: (c: { node: string; from: number }) =>
    `Node ${c.node} is cordoned. This sandbox can be evicted from ${timestamp(c.from)} on: save its work, or delete the claim.`,
  Released: (c: { node: string }) =>
    `The drain delay on node ${c.node} is over, and this sandbox is no longer protected there.`,
  ReleaseOverdue: (c: { node: string; seconds: number }) =>
    `Released from node ${c.node}, but not running elsewhere within ${c.seconds} s. Other sandboxes no longer wait for it.`,
  OtherBudget: (c: { name: string }) =>
    `Left to PodDisruptionBudget ${c.name}, which selects its pod: under two budgets, every eviction would fail.`,
  BudgetNameTaken: (c: { name: string }) =>
    `Not protected: PodDisruptionBudget ${c.name} exists and is not Headroom's.`,
  LabelTaken: (c: { label: string }) =>
    `Not protected: something else sets the label ${c.label} on its pod.`,
  InvalidSettings: (c: { problem: string }) => `${c.problem}. The defaults apply meanwhile.`,
}

const KUBEFLEET = {
  AboutSnapshot: (c: { name: string }) => `Snapshot ${c.name}:`,
  NoSnapshot: () => 'No resource snapshot is labelled as the latest.',
  SnapshotIncomplete: (c: { name: string }) =>
    `A part of snapshot ${c.name} is missing, so its overrides cannot be chosen.`,
  InvalidOverride: (c: { name: string; problem: string }) =>
    `Override snapshot ${c.name} is malformed: ${c.problem}.`,
  OverrideChanging: (c: { name: string }) =>
    `Override snapshot ${c.name} is no longer the latest, and has no successor.`,
  MalformedBinding: (c: { name: string; problem: string }) =>
    `Binding ${c.name} is malformed: ${c.problem}.`,
  SecondBinding: (c: { name: string; cluster: string }) =>
    `Binding ${c.name} is not the only one for ${c.cluster}.`,
  WaitingForKubeFleet: (c: { until: number }) =>
    `Waiting for KubeFleet until ${timestamp(c.until)}.`,
  SchedulerBehind: (c: { wanted: number; surplus: number }) =>
    `The policy asks for ${c.wanted}, and the scheduler has yet to drop ${plural(c.surplus, 'cluster')}.`,
  KubeFleetHasNoTimeout: () =>
    'KubeFleet has no deletion timeout, and still counts those bindings.',
  KubeFleetHoldsAll: () => 'KubeFleet holds the whole placement for a blocked cluster.',
}

export const CAUSES = {
  ...COMMON,
  ...FLEET,
  ...SANDBOX_UPDATE,
  ...SANDBOX_DISRUPTION,
  ...KUBEFLEET,
}
export type Cause = BudgetCause | Entries<typeof CAUSES>

/** Why a gate holds a member. Each completes a sentence that starts with the member's name. */
export const HOLDS = {
  Scheduled: () => 'waits for its scheduled time',
  StagePending: (c: { stage: string }) => `waits for stage ${c.stage}`,
  EmptyStage: (c: { stage: string }) => `waits for stage ${c.stage}, which has no cluster`,
  StageSoaking: (c: { stage: string }) => `waits for stage ${c.stage} to soak`,
  AwaitingApproval: (c: { stage: string }) => `waits for stage ${c.stage} to be approved`,
  AwaitingRemovalApproval: () =>
    'waits for approval to remove the rollout from most of its clusters',
  Frozen: (c: { reason: string }) => `is frozen (${c.reason})`,
  OutsideWindow: (c: { stage: string }) => `waits for a window of stage ${c.stage}`,
  DependencyPending: (c: { rollout: string }) =>
    `waits for FleetRollout ${c.rollout} to be healthy there`,
  DependencyAbsent: (c: { rollout: string }) =>
    `waits for FleetRollout ${c.rollout}, which is not meant for that cluster`,
  UnsetVariable: (c: { variables: string[] }) => `waits for a value for ${names(c.variables)}`,
  LifecycleHook: (c: {
    hook: string
    action: 'add' | 'remove'
    labels: Record<string, string>
    finalizers: string[]
  }) => {
    const labels = Object.entries(c.labels).map(([key, value]) => `label ${key}=${value}`)
    const finalizers = c.finalizers.map((name) => `finalizer ${name}`)
    return `waits for its ${c.hook} hook to ${c.action} ${names([...labels, ...finalizers])}`
  },
  GracePeriod: () => 'waits out the grace period of its update in place',
  NotInPlace: (c: { obstacle: string }) => `cannot be updated in place, since ${c.obstacle}`,
  AwaitingOldPod: () => 'waits for its old pod to go, whose name and volume claims it takes over',
  DrainDelay: (c: { node: string }) => `is protected on cordoned node ${c.node}`,
  AwaitingCleanup: (c: { binding: string }) => `waits for its old binding ${c.binding} to go`,
  NoMemberCluster: () => 'has no MemberCluster, whose labels choose its overrides',
}
export type HoldCause = Entries<typeof HOLDS>
export const HOLD_REASONS = Object.keys(HOLDS) as HoldCause['type'][]

/** What somebody did to an object of a rollout. It names fields, and never their values. */
interface Edit {
  rollout: string
  object: string
  /** None if the object was deleted. */
  fields: string[]
  managers: string[]
}

function describeEdit({ object, fields, managers }: Edit): string {
  if (fields.length === 0) return `${object} was deleted`
  return `${names(managers) || 'Somebody'} changed ${names(fields)} of ${object}`
}

/** Events that go with one write. Those that tell of a change of status come from `transitions`. */
export const EVENTS = {
  Abandoned: (c: { cluster: string }) =>
    `Cluster ${c.cluster} did not confirm the removal within the deletion timeout. Objects may be left behind there, and are removed when it answers again.`,
  DriftCorrected: (c: Edit) =>
    `${describeEdit(c)}. It is put back as FleetRollout ${c.rollout} has it.`,
  DriftDetected: (c: Edit) =>
    `${describeEdit(c)}. It differs from FleetRollout ${c.rollout}, and is left so.`,
  Pulled: (c: { url: string; artifact: string }) => `Pulled ${c.artifact} from ${c.url}.`,
  Replaced: (c: { object: string; rollout: string }) =>
    `${c.object} is deleted and created again, since FleetRollout ${c.rollout} changes what cannot be updated.`,
  SandboxUpgrading: (c: { sandbox: string; step: 'resume' | 'upgrade' | 'upgrade-resumed' }) =>
    `${c.step === 'resume' ? 'Resuming' : 'Upgrading'} sandbox ${c.sandbox}${c.step === 'upgrade-resumed' ? ', which has resumed' : ''}.`,
  SandboxUpgradeFailed: (c: { sandbox: string; why: string; detail?: string }) =>
    `Sandbox ${c.sandbox} failed to upgrade: ${c.why}${c.detail ? ` (${c.detail})` : ''}.`,
  Protected: () => 'Protected from eviction.',
}
export type EventCause = Entries<typeof EVENTS>
