/** What StatefulSets and DaemonSets share: ControllerRevisions, and the strategy `OnDelete`. */
import { plural } from '../../budget/index.ts'
import type { Finding } from '../finding.ts'
import { deletePod, formatTarget, patch, type Target } from '../kubectl.ts'
import { isReady } from '../pods/state.ts'
import type { Item, Pod, StockMetadata } from '../schema/index.ts'
import type { View } from '../view.ts'
import type { EarlierRevision } from '../workload.ts'

type Revision = Item<'revisions'>

/** The newest first. */
export function listRevisions(kind: string, owner: StockMetadata, view: View): Revision[] {
  return view.listOwned('revisions', kind, owner).toSorted((a, b) => b.revision - a.revision)
}

/** A StatefulSet labels a pod with its revision's whole name, and a DaemonSet with the hash at its end. */
export function isOfRevision({ metadata }: Pod, name: string | undefined): boolean {
  const label = metadata.labels?.['controller-revision-hash']
  return name !== undefined && (name === label || name.endsWith(`-${label}`))
}

export function listEarlier(
  revisions: Revision[],
  current: string | undefined,
  pods: Pod[],
): EarlierRevision[] {
  return revisions.flatMap(({ metadata: { name }, revision: number, data }) => {
    const isServing = pods.some((pod) => isOfRevision(pod, name) && isReady(pod))
    return data && name !== current ? { number, template: data.spec.template, isServing } : []
  })
}

export function holdOnDelete(self: Target, outdated: number, next: Pod | undefined): Finding {
  const steps = [patch(self, { spec: { updateStrategy: { type: 'RollingUpdate' } } })]
  const byHand = next && {
    action: 'DeletePod',
    advice: 'delete the old pods, one at a time',
    steps: [deletePod(next.metadata)],
    costsAvailability: true,
  }
  return {
    member: formatTarget(self),
    state: 'absent',
    verdict: 'Paused',
    reason: 'OnDelete',
    why: `has the strategy OnDelete, so it leaves ${plural(outdated, 'old pod')} until somebody deletes them`,
    fixes: [
      { action: 'RollUpdate', advice: 'let it roll by itself', steps },
      ...(byHand ? [byHand] : []),
    ],
  }
}
