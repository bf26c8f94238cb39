/** One rollout as one member cluster sees it. `read.ts` fills this in, and `plan.ts` acts on it. */
import type { Failure, LoadedObject, Site } from '../../engine/contract/index.ts'
import type { Binding } from '../../fleet/schema.ts'
import type { Tombstone } from '../../fleet/tombstone.ts'
import type { DeletionPolicy } from './deletion-policy.ts'
import type { Inventory } from './inventory.ts'
import type { ListedLive } from './lister.ts'
import type { Desired } from './objects.ts'

export interface BoundRollout extends LoadedObject {
  site: Site
  binding?: Binding
  tombstone?: Tombstone
  inventory?: Inventory
  /** The rollouts that are bound to this cluster. */
  neighbours: ReadonlySet<string>
  view: View
}

export interface ApplyView {
  task: 'apply'
  binding: Binding
  desired: Desired[]
  objects: ListedLive[]
}

export type View =
  | ApplyView
  /** The cluster does not accept the revision, and applies none of it. */
  | { task: 'refuse'; binding: Binding; failure: Failure }
  | { task: DeletionPolicy; objects: ListedLive[] }
  /** The binding changed while the objects were being read. */
  | { task: 'retry' }
