/** What was read of one cluster at one time, indexed, and what could not be read. */
import type { Failure } from '../kube/errors.ts'
import { findController } from '../kube/object.ts'
import type { ListName } from './resources.ts'
import type { Event, Item, Lists, Pod, StockMetadata } from './schema/index.ts'

/** Why a list is empty although the cluster may have such objects. A dump gives no failure. */
export interface Gap {
  failure?: Failure
}

/** The most that a pod of the cluster needs to be known by, in a list of what nodes have given out. */
export type Tenant = Pick<Pod, 'spec'>

export interface Reading {
  lists: Lists
  gaps: Partial<Record<ListName, Gap>>
  /** Whether each Secret and ConfigMap that was looked up exists, by {@link referenceKey}. */
  exists?: Map<string, boolean>
  /** Every running pod of the cluster, if some pod lacks room and they could be read. */
  tenants?: Tenant[]
}

export function referenceKey(kind: string, namespace: string | undefined, name: string): string {
  return `${kind}/${namespace ?? ''}/${name}`
}

export class View {
  readonly now: number
  readonly lists: Lists
  readonly gaps: Reading['gaps']
  readonly exists: Map<string, boolean>
  readonly tenants: Tenant[] | undefined
  readonly #indexes = new Map<string, Map<string, unknown[]>>()

  constructor({ lists, gaps, exists = new Map(), tenants }: Reading, now: number) {
    this.now = now
    this.lists = lists
    this.gaps = gaps
    this.exists = exists
    this.tenants = tenants
  }

  find<Name extends ListName>(list: Name, name = '', namespace = ''): Item<Name> | undefined {
    const key = ({ metadata }: Item<Name>): string => `${metadata.namespace ?? ''}/${metadata.name}`
    return this.#lookUp(list, 'name', key, `${namespace}/${name}`)[0]
  }

  listIn<Name extends ListName>(list: Name, namespace = ''): Item<Name>[] {
    return this.#lookUp(list, 'namespace', ({ metadata }) => metadata.namespace ?? '', namespace)
  }

  /** The objects that this one controls. A file written by hand may have no uids to compare. */
  listOwned<Name extends ListName>(list: Name, kind: string, owner: StockMetadata): Item<Name>[] {
    const key = ({ metadata }: Item<Name>): string => {
      const controller = findController(metadata)
      return referenceKey(controller?.kind ?? '', metadata.namespace, controller?.name ?? '')
    }
    return this.#lookUp(list, 'owner', key, referenceKey(kind, owner.namespace, owner.name)).filter(
      ({ metadata }) => isSameUid(findController(metadata)?.uid, owner.uid),
    )
  }

  listPodsOn(node: string): Pod[] {
    return this.#lookUp('pods', 'node', ({ spec }) => spec.nodeName ?? '', node)
  }

  /** The latest first. Those of an earlier object of the same name are left out. */
  listEvents(kind: string, { namespace, name, uid }: StockMetadata): Event[] {
    const key = ({ metadata, involvedObject }: Event): string =>
      referenceKey(involvedObject.kind ?? '', metadata.namespace, involvedObject.name ?? '')
    return this.#lookUp('events', 'object', key, referenceKey(kind, namespace, name))
      .filter(({ involvedObject }) => isSameUid(involvedObject.uid, uid))
      .reverse()
      .sort((a, b) => b.seenAt - a.seenAt)
  }

  #lookUp<Name extends ListName>(
    list: Name,
    by: string,
    toKey: (item: Item<Name>) => string,
    key: string,
  ): Item<Name>[] {
    const index = this.#indexes.get(`${list} ${by}`) ?? Map.groupBy(this.lists[list], toKey)
    this.#indexes.set(`${list} ${by}`, index)
    return (index.get(key) ?? []) as Item<Name>[]
  }
}

function isSameUid(a: string | undefined, b: string): boolean {
  return !a || !b || a === b
}
