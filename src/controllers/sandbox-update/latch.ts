/** Keeps an op's failures counted whatever becomes of their sandboxes. `tried.ts` has the record. */
import type { Move, NamedMember } from '../../engine/contract/index.ts'
import type { OpTarget } from './classify.ts'
import {
  INTERRUPTED,
  isListed,
  MOST_IN_FLIGHT,
  MOST_NAMED_FAILURES,
  type Tried,
  triedKey,
} from './tried.ts'

/** A failure with no sandbox to show for it. It has no key if it is one of the unnamed. */
export type LostSandbox = Required<NamedMember> & { key?: string }

export function listLost(tried: Tried, targets: readonly OpTarget[]): LostSandbox[] {
  const present = new Set(targets.map(({ sandbox }) => triedKey(sandbox.metadata)))
  const names = new Set(targets.map(({ sandbox }) => sandbox.metadata.name))
  const keys = Object.keys({ ...tried.open, ...tried.failed }).filter((key) => !present.has(key))
  const named = keys.sort().map((key) => {
    const [name = key] = key.split('/')
    const id = names.has(name) ? key : name
    names.add(id)
    return { key, id, detail: `${tried.failed[key] ?? INTERRUPTED}, deleted` }
  })
  const shown = targets.filter(
    ({ stage, sandbox }) => stage === 'failed' && !isListed(tried, triedKey(sandbox.metadata)),
  )
  const unnamed = Array.from({ length: tried.unnamed - shown.length }, (_, index) => ({
    id: `unnamed/${index + 1}`,
    detail: 'deleted',
  }))
  return [...named, ...unnamed]
}

/** The record as it must be stored before any of these moves is made. */
export function updateTried(
  tried: Tried,
  { targets, lost }: { targets: readonly OpTarget[]; lost: readonly LostSandbox[] },
  moves: readonly Move[],
): Tried {
  const starting = new Set(moves.map(({ member }) => member))
  const open: [string, number][] = []
  const unsent: [string, number][] = []
  const failed = lost.flatMap(({ key }): [string, string][] =>
    key ? [[key, tried.failed[key] ?? INTERRUPTED]] : [],
  )
  for (const target of targets) {
    const { name, generation = 0 } = target.sandbox.metadata
    const key = triedKey(target.sandbox.metadata)
    const before = tried.open[key]
    // One that is not listed was started by another controller, unless it is among the unnamed.
    const isCounted = isListed(tried, key) || tried.unnamed === 0
    if (target.stage === 'failed') {
      if (isCounted) failed.push([key, target.why])
    } else if (target.stage === 'updating' || target.stage === 'resumed') {
      if (key in tried.failed) failed.push([key, tried.failed[key] ?? INTERRUPTED])
      else if (isCounted) open.push([key, before ?? target.sandbox.record?.generation ?? 0])
    } else if (target.stage === 'candidate' && starting.has(name)) open.push([key, generation])
    // The pass that noted it may yet start it, for as long as the sandbox is as that pass read it.
    else if (target.stage === 'candidate' && before === generation) unsent.push([key, generation])
  }
  // Where there is no room for all, those that are listed keep their place.
  const listedFirst = <T>(entries: [string, T][], list: object): [string, T][] =>
    entries.toSorted(([a], [b]) => Number(b in list) - Number(a in list))
  return {
    uid: tried.uid,
    open: Object.fromEntries(
      [...listedFirst(open, tried.open), ...unsent].slice(0, MOST_IN_FLIGHT),
    ),
    failed: Object.fromEntries(listedFirst(failed, tried.failed).slice(0, MOST_NAMED_FAILURES)),
    unnamed: tried.unnamed + Math.max(0, failed.length - MOST_NAMED_FAILURES),
  }
}
