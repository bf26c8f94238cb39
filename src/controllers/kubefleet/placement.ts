/** A placement with everything that has been read for it. */
import type { Failure, LoadedObject, Owner } from '../../engine/contract/index.ts'
import type { Labels } from '../../kube/selector.ts'
import type { KubeFleetBinding, Malformed } from './bindings.ts'
import type { OverrideSnapshot } from './overrides.ts'
import type { PlacementRecord } from './record.ts'
import type { Family } from './schema.ts'
import type { PlacementSettings } from './settings.ts'
import type { ResourceSnapshot } from './snapshots.ts'

export interface LoadedPlacement extends LoadedObject {
  owner: Owner
  family: Family
  settings: PlacementSettings | Failure
  /** Its owner has handed it to Headroom, so its record is being kept. */
  isDriven: boolean
  record: PlacementRecord | undefined
  /** By member, in order. */
  bindings: Map<string, KubeFleetBinding>
  malformed: Malformed[]
  latest: ResourceSnapshot | undefined
  /** The snapshot that the record calls good, if it is not the latest and has not been pruned. */
  lastGood: ResourceSnapshot | undefined
  /** Those in force that name this placement or none. */
  overrides: OverrideSnapshot[]
  /** Read only if the hub has overrides. */
  clusterLabels: ReadonlyMap<string, Labels>
}
