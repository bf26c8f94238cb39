/** A FleetRollout as its hub reads it. */
import type { Failure, LoadedObject, Owner } from '../../engine/contract/index.ts'
import type { Freeze } from '../../fleet/freeze.ts'
import type { Binding } from '../../fleet/schema.ts'
import type { Tombstone } from '../../fleet/tombstone.ts'
import type { FleetRevision } from './revisions.ts'
import type { FleetCluster, ParsedSpec } from './spec.ts'

export interface FleetRollout extends LoadedObject {
  owner: Owner
  /** As it is stored, perhaps without its manifests. */
  storedSpec: unknown
  /** Parsed as it is read, since that may need its content. */
  spec: ParsedSpec | Failure
  /** The clusters that name this hub, by name. */
  clusters: ReadonlyMap<string, FleetCluster>
  /** False for a command with no configuration, which knows only what the bindings record. */
  knowsClusters: boolean
  bindings: Binding[]
  revisions: FleetRevision[]
  tombstones: Tombstone[]
  /** All of the hub's, whomever they are for, and also those that have ended. */
  freezes: Freeze[]
  /** The time within which every cluster has a pass. */
  tickInterval: number
  /** The hub's rollouts by name. They are all here if this one depends on any. */
  others: ReadonlyMap<string, FleetRollout>
}
