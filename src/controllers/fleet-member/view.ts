/** One rollout as one member cluster sees it. `read.ts` fills this in, and `plan.ts` acts on it. */
import type { LoadedObject, Site } from '../../engine/contract/index.ts'
import type { Freeze } from '../../fleet/freeze.ts'
import type { Binding } from '../../fleet/schema.ts'
import type { ServingLevel } from '../../fleet/serving.ts'
import type { Tombstone } from '../../fleet/tombstone.ts'
import type { PodCause } from '../../workloads/pod-causes.ts'
import type { Comparison } from './compare.ts'
import type { DeletionPolicy } from './deletion-policy.ts'
import type { Intention } from './intentions.ts'
import type { Inventory } from './inventory.ts'
import type { Live } from './objects.ts'
import type { Prepared } from './prepare.ts'
import type { ClusterReport } from './report.ts'

export interface BoundRollout extends LoadedObject {
  site: Site
  binding?: Binding
  tombstone?: Tombstone
  inventory?: Inventory
  /** While there is one, none of the rollout's objects is written. */
  freeze?: Freeze
  /** The rollouts that are bound to this cluster. */
  neighbours: ReadonlySet<string>
  view: View
}

export interface ApplyView extends Comparison {
  task: 'apply'
  binding: Binding
  /** Absent if the release has not been read, since nothing needs it. */
  prepared?: Prepared
  /** Read only if something is to be written or left. They list objects only if one may be deleted. */
  intentions: Intention[]
  /** What the pods of the object in the worst trouble say. */
  podCause?: PodCause
}

/** The binding may change nothing. */
export interface HaltView {
  task: 'halt'
  binding: Binding
  report: ClusterReport & { serving: ServingLevel }
}

export type View =
  | ApplyView
  | HaltView
  | { task: DeletionPolicy; objects: Live[]; intentions: Intention[] }
  /** The binding changed or an object went during the read, or other passes left no memory for it. */
  | { task: 'retry' }
