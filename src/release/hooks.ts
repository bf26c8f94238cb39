/** Helm's hooks, as `helm template` leaves them among a chart's other objects. */
import type { Manifest } from '../fleet/schema.ts'

const HOOK = 'helm.sh/hook'

/** A cluster's first release is its install. Each later one is an upgrade, and so is an undo. */
export type Occasion = 'install' | 'upgrade'
export type HookPoint = 'pre' | 'post'

export interface Hook {
  /** Such as `pre-install`. */
  events: string[]
  weight: number
  /** The outcomes after which it is deleted. */
  deletesAfter: { succeeded: boolean; failed: boolean }
}

type Annotated = Pick<Manifest['metadata'], 'annotations'>

export function readHook({ annotations }: Annotated): Hook | undefined {
  const split = (key: string): string[] => annotations?.[key]?.toLowerCase().match(/[^\s,]+/g) ?? []
  const events = split(HOOK)
  // That is how Helm 2 marked a CRD, which is an ordinary object here.
  if (events.length === 0 || events.includes('crd-install')) return undefined
  const policies = split(`${HOOK}-delete-policy`)
  return {
    events,
    weight: Number.parseInt(annotations?.[`${HOOK}-weight`] ?? '', 10) || 0,
    deletesAfter: {
      succeeded: policies.includes('hook-succeeded'),
      failed: policies.includes('hook-failed'),
    },
  }
}

export function listPoints({ events }: Hook, occasion: Occasion): HookPoint[] {
  return (['pre', 'post'] as const).filter((point) => events.includes(`${point}-${occasion}`))
}

/** For a hook that is only for a test, a deletion or a rollback: its name and its events. */
export function describeLeftOut({ kind, metadata }: Manifest): string | undefined {
  const hook = readHook(metadata)
  if (!hook || listPoints(hook, 'install')[0] || listPoints(hook, 'upgrade')[0]) return undefined
  return `${kind} ${metadata.name} (${hook.events.join(', ').slice(0, 100)})`
}
