/** Says what could not be read, so that a lack of rights or a partial dump never passes for health. */
import { detail } from '../workloads/pod-causes.ts'
import { type Finding, stalled } from './finding.ts'
import type { Assessment } from './ledger.ts'
import { type ListName, RESOURCES } from './resources.ts'
import type { View } from './view.ts'

const AROUND_PODS: ListName[] = ['events', 'nodes', 'claims', 'volumes', 'storageClasses', 'quotas']

/** Without the `vital` lists there is no verdict. The others only add to a cause or a way out. */
const NEEDS: Record<string, { vital: ListName[]; helpful: ListName[] }> = {
  Deployment: { vital: ['pods'], helpful: ['replicaSets', ...AROUND_PODS] },
  StatefulSet: { vital: ['pods'], helpful: ['revisions', ...AROUND_PODS] },
  DaemonSet: { vital: ['pods'], helpful: ['revisions', ...AROUND_PODS] },
  Job: { vital: ['pods'], helpful: AROUND_PODS },
  PodDisruptionBudget: {
    vital: ['pods'],
    helpful: ['deployments', 'statefulSets', 'events', 'nodes'],
  },
  Node: { vital: ['pods', 'budgets'], helpful: ['deployments', 'statefulSets', 'events'] },
}

export function listVital(kind: string): ListName[] {
  return NEEDS[kind]?.vital ?? []
}

/** Why these lists could not be read, each cause once. */
export function describeFailures(lists: ListName[], { gaps }: View): string[] {
  const failed = lists.filter((list) => gaps[list]?.failure)
  return Array.from(
    Map.groupBy(failed, (list) => gaps[list]?.failure?.message),
    ([message, alike]) => `${alike.map((list) => RESOURCES[list].plural).join(', ')}: ${message}`,
  )
}

export function withGaps(assessment: Assessment, { gaps }: View): Assessment {
  const { kind, findings, notes } = assessment
  const { vital = [], helpful = [] } = NEEDS[kind] ?? {}
  const unread = vital.flatMap((list): Finding[] => {
    const failure = gaps[list]?.failure
    if (!failure) return []
    const { plural } = RESOURCES[list]
    const isRefused = failure.kind === 'rejected'
    const advice = isRefused ? `get the right to list ${plural}` : 'try again'
    const why = `could not be read${detail(failure.message)}`
    const fault = stalled({
      reason: isRefused ? 'ReadRefused' : 'ReadFailed',
      why,
      fixes: [{ action: 'RemoveCause', advice }],
    })
    return [{ ...fault, member: `its ${plural}`, state: 'unknown' }]
  })
  const lacking = [...vital, ...(findings.length > 0 ? helpful : [])].filter((list) => gaps[list])
  const name = (isFailure: boolean): string =>
    lacking
      .filter((list) => Boolean(gaps[list]?.failure) === isFailure)
      .map((list) => RESOURCES[list].plural)
      .join(', ')
  return {
    ...assessment,
    findings: [...unread, ...findings],
    restsAs: unread.length > 0 ? undefined : assessment.restsAs,
    notes: [
      ...notes,
      ...(name(true) ? [`Could not be read, so not taken into account: ${name(true)}.`] : []),
      ...(name(false) ? [`Not in the files, so not taken into account: ${name(false)}.`] : []),
    ],
  }
}
