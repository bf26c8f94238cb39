/**
 * The filter. Every word must match: a state as a whole word, or the beginning of a name or of any
 * part of one. So `us` finds `prod-us`, and finds neither `paused` nor `status-page`.
 */
import type { Cell } from './cells.ts'
import type { Cluster } from './clusters.ts'
import { type Condition, needsAttention } from './condition.ts'
import type { Entry, World } from './world.ts'

export interface Selection {
  /** Each with only the cells that match. */
  entries: Entry[]
  clusters: Cluster[]
}

/** `only` narrows it to some clusters first. */
export function select(world: World, query: string, only: string[] = []): Selection {
  const words = query
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean)
  const all = [...world.clusters.values()]
  if (words.length === 0 && only.length === 0) return { entries: world.entries, clusters: all }
  const isChosen = (name: string): boolean => only.length === 0 || only.includes(name)
  const namesCluster = (word: string, name: string): boolean => {
    const labels = Object.entries(world.clusters.get(name)?.labels ?? {})
    return (
      beginsPart(word, [name]) ||
      labels.some(([key, value]) => isAmong(word, [value, `${key}=${value}`]))
    )
  }

  const entries = world.entries.flatMap((entry) => {
    const { kind, namespace, name, verdict, reason, cluster } = entry.rollout
    const states = [...listStates(entry), verdict, reason, kind]
    const open = words.filter(
      (word) => !isAmong(word, states) && !beginsPart(word, [`${namespace ?? ''}/${name}`]),
    )
    const matches = (cell: Cell): boolean =>
      open.every(
        (word) =>
          isAmong(word, listStates(cell)) ||
          beginsPart(word, [cell.revision ?? '']) ||
          namesCluster(word, cell.cluster),
      )
    const cells = entry.cells.filter((cell) => isChosen(cell.cluster) && matches(cell))
    // A hub need not be one of its own rollouts' clusters.
    const isHosted = isChosen(cluster) && open.length === 0
    return cells.length > 0 || isHosted ? { ...entry, cells } : []
  })

  const used = new Set(entries.flatMap(({ cells }) => cells.map(({ cluster }) => cluster)))
  const matchesItself = (cluster: Cluster): boolean =>
    words.every(
      (word) => isAmong(word, listClusterStates(cluster)) || namesCluster(word, cluster.name),
    )
  const clusters = all.filter(
    (one) => used.has(one.name) || (isChosen(one.name) && matchesItself(one)),
  )
  return { entries, clusters }
}

function listStates(condition: Condition): string[] {
  const { tone, label } = condition
  return [tone, ...label.split(/[\s,:]+/), ...(needsAttention(condition) ? ['attention'] : [])]
}

/** A cluster that answers is not `complete`, and one that does not is not `stuck`: rollouts are. */
function listClusterStates(cluster: Cluster): string[] {
  return [cluster.health, ...(needsAttention(cluster) ? ['attention'] : [])]
}

function isAmong(word: string, states: string[]): boolean {
  return states.some((state) => state.toLowerCase() === word)
}

function beginsPart(word: string, names: string[]): boolean {
  const separate = (text: string): string => `-${text.toLowerCase().replace(/[./_]/g, '-')}`
  return names.some((name) => separate(name).includes(separate(word)))
}
