/** What a controller is given to read from, and what it hands back. */
import type { Metadata, Resource } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import type { Cluster, Config } from '../../protocol/config.ts'
import type { ControllerName } from '../../protocol/names.ts'
import type { Registries } from '../../registry/client.ts'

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
  /** Present if the cluster names a hub, which may be itself. */
  hub?: Reader
  /** The time before anything was read. */
  now: number
  /** How many more requests one object may take. Absent where there is no quota. */
  requestsLeft?(): number
  /** Absent where no other pass runs alongside. */
  memory?: Memory
  /** Absent outside a pass, so no command or API call ever waits for a registry. */
  registries?: Registries
  /** This pass is for a tick or a webhook. Polls and change events are too many to ask a registry in. */
  isPullDue?: boolean
}

/** A pass's share of the memory that it has in common with others. It lasts until the pass ends. */
export interface Memory {
  /** Raises the share to this many bytes, unless the others leave no room. */
  reserve(bytes: number): boolean
  /** Gives the share up, and waits for one of this size. False if none came in time. */
  waitFor(bytes: number): Promise<boolean>
}

/** Narrows a read. Returning more than was asked for is wasteful but harmless. */
export interface Selection {
  namespace?: string
  name?: string
}

/** Where a write goes, and who has work to do once it has landed. */
export interface Route {
  on?: 'hub'
  requeues?: {
    cluster: string
    controller: ControllerName
    /** For a cluster that many others requeue. Its pass waits this long, and then serves them all. */
    delaySeconds?: number
  }[]
}

/** The Kubernetes object that stands for a rollout. It carries the status and the finalizer. */
export interface Owner {
  resource: Resource
  metadata: Metadata
  /** As it is stored. */
  status?: unknown
  route?: Route
}

/** What is known of an object before its members have been read. */
export interface ListedObject {
  kind: string
  namespace?: string
  name: string
  /** Absent if nothing stands for it, as with the sandboxes of one namespace. */
  owner?: Owner
  /** Of our own API group, and so reconciled whatever the cluster's `manage` says. */
  ours?: boolean
  /** A sign that upstream's controller is at work here, as a clause: "Kruise holds its Lease". */
  upstreamController?: string
  /** Why it may never be written to, whatever `manage` and its annotations say, as a clause. */
  offLimits?: string
}

/** An object together with its members, as one read saw them. */
export interface LoadedObject extends ListedObject {
  /** Each member's `resourceVersion`. A reserved patch or delete can land until that changes. */
  versions: ReadonlyMap<string, string>
  /** If `read` went by the time: when it would give something else, though nothing had changed. */
  validUntil?: number
}

/** Objects whose members are listed together: as a rule, those of one namespace. */
export interface Group<O> {
  /** The same whatever the selection, and without spaces. */
  key: string
  /** `notOlderThan` is for the query that lists the controller's `cachedMembers`. */
  load(notOlderThan?: string): Promise<O[]>
  /** The objects alone. If `load` throws, the engine gives each of these the error as its status. */
  list(): ListedObject[] | Promise<ListedObject[]>
}

/** The usual result of `read`: one group for each namespace that has owners. */
export function perNamespace<T extends { metadata: Metadata }, O>(
  owners: readonly T[],
  steps: {
    list(owner: T): ListedObject | Promise<ListedObject>
    load(namespace: string, owners: T[], notOlderThan?: string): Promise<O[]>
  },
): Group<O>[] {
  const groups = Map.groupBy(owners, (owner) => owner.metadata.namespace ?? '')
  return Array.from(groups, ([key, own]) => ({
    key,
    load: (notOlderThan) => steps.load(key, own, notOlderThan),
    list: () => Promise.all(own.map(steps.list)),
  }))
}
