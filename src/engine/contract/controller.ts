import type * as z from 'zod'
import type { Grant, Ledger, Move, Refusal } from '../../budget/index.ts'
import type { Metadata, Resource } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import type { Rule } from '../../kube/rule.ts'
import type { Write } from '../../kube/write.ts'
import type { Stage } from '../../protocol/api.ts'
import type { Cluster, Config, FleetAccess } from '../../protocol/config.ts'
import type { ControllerName } from '../../protocol/names.ts'

/**
 * One kind of rollout. A controller reads and decides; the engine claims, writes and reports. It is
 * given no way to write, so the same code serves a live pass, observe mode and an offline plan.
 */
export interface Controller<S extends Subject = Subject> {
  name: ControllerName
  /** The custom resources that it acts on. Their CRDs are generated from these. */
  kinds: Kind[]
  /** Everything that it reads and writes, beyond the engine's own Leases and Events. */
  needs(access: Access): Rule[]
  /** It makes no moves, so it is given no claim and runs even if its cluster cannot list claims. */
  unbudgeted?: boolean
  /** Its finalizer cleans up after its moves, so the engine sees to it that no move comes later. */
  finalizes?: boolean
  /** Its members come from one template, so one refused create speaks for the rest. */
  interchangeable?: boolean
  /**
   * Lists the owners, and returns a way to load their members. The engine has read the claims by
   * then, and that order (claim, owner, members) is what makes overlapping passes safe.
   */
  read(from: Sources, selection: Selection): Promise<Group<S>[]>
  /** Pure. It must ask for no write once the cluster is as it should be. */
  step(subject: S, turn: Turn): Plan
  /**
   * Pure. The subject as it is after moves that landed, given the API server's replies. Without
   * this, or if it returns undefined, the engine reads the subject again.
   */
  advance?(subject: S, landed: { move: Move; reply: string }[]): S | undefined
  /** The writes that lift its finalizers, marks and guards, and leave every workload running. */
  uninstall?(cluster: Reader): Promise<Write[]>
}

export interface Kind {
  /** One entry a served version. The first is the one stored. */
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

/** What the owner of a cluster has agreed to. */
export interface Access {
  /** Whether this controller may write to upstream's kinds. */
  managed: boolean
  fleet: FleetAccess
}

/** Which cluster a pass is for, among which others. */
export interface Site {
  cluster: Cluster
  config: Config
  /** A command is reading this cluster without the configuration, which may list others. */
  partial?: boolean
}

export interface Sources {
  site: Site
  cluster: Reader
  /** Present if the cluster names a hub, be it itself. */
  hub?: Reader
  /** The time before anything was read. */
  now: number
}

/** Narrows a read. Returning more than was asked for is wasteful but harmless. */
export interface Selection {
  namespace?: string
  name?: string
}

/** Subjects whose members are listed together: as a rule, those of one namespace. */
export interface Group<S> {
  /** The same whatever the selection, and without spaces. */
  key: string
  load(): Promise<S[]>
}

/** An owner with its members, as one read saw them. */
export interface Subject {
  kind: string
  namespace?: string
  name: string
  /** The claim lasts as long as this object, whose `managed` annotation is obeyed. */
  owner?: { resource: Resource; metadata: Metadata; status?: unknown }
  /** Of our own API group, and so reconciled whatever the cluster's `manage` says. */
  ours?: boolean
  /** A sign that upstream's controller is at work here, as a clause: "Kruise holds its Lease". */
  rival?: string
  /** Why it may never be written to, whatever `manage` and its annotations say, as a clause. */
  offLimits?: string
  /** Each member's `resourceVersion`. A granted patch or delete can land until that moves. */
  versions: ReadonlyMap<string, string>
}

/** What a step is told besides its subject. `granted` and `refused` are for the budget core. */
export interface Turn {
  now: number
  granted: Grant[]
  refused: Refusal[]
  /** Unbudgeted writes that were turned down earlier in this pass. They are not sent again. */
  rejected: Rejection[]
  /** Unique to this step, for naming new members. */
  seed: string
}

export interface Rejection {
  write: Write
  message: string
}

/** After any write but the status, the engine reads the subject again and takes another step. */
export interface Plan {
  /** Absent if the subject is no rollout. */
  ledger?: Ledger
  /** For display, if it goes in stages. */
  stages?: Stage[]
  /** Sent first, one by one. Unless all land, nothing else is sent. */
  prepare?: Action[]
  /** Claimed, then sent in any order. */
  moves?: PlannedMove[]
  /** Sent after the moves, in any order, each on its own. */
  upkeep?: Action[]
  /** Sent last, when nothing else is left to do. Leave it out if it would change nothing. */
  status?: Action
  /** Look again soon. Implied by a ledger with members on the move. */
  poll?: boolean
  /** A deadline besides the ledger's. */
  wakeAt?: number
}

export interface PlannedMove {
  move: Move
  /** Read only for the few moves that a round takes up, so a getter saves building the rest. */
  write: Action
  /**
   * Pure. Admission may store an object that is of no use. Given the API server's reply, this says
   * why, and how to take it back. The move then counts as refused.
   */
  vet?(reply: string): { message: string; undo: Write } | undefined
}

/** A write, with what follows if it lands. Writes are conditional, so each follows only once. */
export interface Action extends Write {
  on?: 'hub'
  /** For an unbudgeted write: it is not sent at or after this time. A move has its claim's expiry. */
  sendBy?: number
  events?: Notice[]
  /** Who has work to do because of it. */
  wakes?: { cluster: string; controller: ControllerName }[]
}

/** A Kubernetes Event. */
export interface Notice {
  about: { resource: Resource; metadata: Pick<Metadata, 'name' | 'namespace' | 'uid'> }
  type: 'Normal' | 'Warning'
  reason: string
  message: string
}

/** The usual result of `read`: one group for each namespace that has owners. */
export function perNamespace<O extends { metadata: Metadata }, S>(
  owners: readonly O[],
  load: (namespace: string, owners: O[]) => Promise<S[]>,
): Group<S>[] {
  const groups = Map.groupBy(owners, (owner) => owner.metadata.namespace ?? '')
  return Array.from(groups, ([key, members]) => ({ key, load: () => load(key, members) }))
}
