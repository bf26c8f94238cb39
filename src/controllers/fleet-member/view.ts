/** One rollout as one member cluster sees it. `read.ts` fills this in, and `plan.ts` acts on it. */
import type { LoadedObject, Site } from '../../engine/contract/index.ts'
import type { Binding } from '../../fleet/schema.ts'
import type { Tombstone } from '../../fleet/tombstone.ts'
import type { DeletionPolicy } from './deletion-policy.ts'
import type { Intention } from './intentions.ts'
import type { Inventory } from './inventory.ts'
import type { ListedLive } from './lister.ts'
import type { RenderedRelease } from './objects.ts'

export interface BoundRollout extends LoadedObject {
  site: Site
  binding?: Binding
  tombstone?: Tombstone
  inventory?: Inventory
  /** The rollouts that are bound to this cluster. */
  neighbours: ReadonlySet<string>
  view: View
}

interface Seen {
  objects: ListedLive[]
  /** Read only if something is to be written. */
  intentions: Intention[]
}

export interface ApplyView extends Seen, RenderedRelease {
  task: 'apply'
  binding: Binding
}

export type View =
  | ApplyView
  | (Seen & { task: DeletionPolicy })
  /** The binding changed while the objects were being read. */
  | { task: 'retry' }
