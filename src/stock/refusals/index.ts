/** A controller that cannot create a pod, and what the API server told it. */
import { parseTime } from '../../kube/object.ts'
import { detail, trimRefusal } from '../../workloads/pod-causes.ts'
import { type Finding, type Fix, OTHERS_PATIENCE, stalled, stalledAfter } from '../finding.ts'
import { kubectl } from '../kubectl.ts'
import { releaseFix, rollBack, rollBackForRoom } from '../template-fixes.ts'
import type { View } from '../view.ts'
import type { Workload } from '../workload.ts'
import { classifyRefusal } from './admission.ts'
import { classifyQuota } from './quota.ts'

/** The API server gives these for a race, or while a new namespace is being set up. */
const PASSING =
  /Operation cannot be fulfilled|status unknown for quota|serviceaccount "default" not found|already exists/

export function findRefusal(workload: Workload, view: View): Finding | undefined {
  const said = findMessage(workload, view)
  if (!said) return undefined
  const isQuota = said.includes('exceeded quota: ')
  const refusal = classifyQuota(said, workload, view) ?? classifyRefusal(said, workload)
  const { reason, mends = [], edits = [], loosens = [] } = refusal
  const subject = { workload }
  const fixes = [
    ...mends.map((fix) => fix && thenRetry(fix, workload)),
    ...edits,
    isQuota ? rollBackForRoom(subject) : rollBack(subject),
    !isQuota && releaseFix(subject, 'release a pod that is allowed'),
    ...loosens.map((fix) => fix && thenRetry(fix, workload)),
    thenRetry(
      { action: 'RemoveCause', advice: 'remove the cause, and have it try again', steps: [] },
      workload,
    ),
  ]
  const cause = { reason, why: `cannot be created${detail(said)}`, fixes }
  // A pod counts against a quota until it has gone.
  const goneAt = workload.pods.map(
    ({ metadata }) => (isQuota && parseTime(metadata.deletionTimestamp)) || 0,
  )
  const since = workload.shortfall?.metadata.editedAt ?? workload.metadata.createdAt
  const deadline = PASSING.test(said)
    ? since + OTHERS_PATIENCE
    : goneAt.reduce((a, b) => Math.max(a, b), 0)
  const fault = deadline ? stalledAfter(deadline, view.now, cause) : stalled(cause)
  return { ...fault, member: 'a new pod', state: 'absent' }
}

/** An event that is older than the newest pod tells of a refusal that is over. */
function findMessage({ shortfall, pods }: Workload, view: View): string | undefined {
  if (!shortfall) return undefined
  const newest = pods.reduce((latest, { metadata }) => Math.max(latest, metadata.createdAt), 0)
  const event = view
    .listEvents(shortfall.kind, shortfall.metadata)
    .find(({ reason, seenAt }) => reason === 'FailedCreate' && seenAt >= newest)
  const message = event?.message ?? shortfall.refusal
  return message && trimRefusal(message).replace(/^pods "[^"]*" is forbidden: /, '')
}

/** A controller that is refused backs off for up to 17 minutes, but looks again at any change of its object. */
function thenRetry(fix: Fix, { target, metadata }: Workload): Fix {
  const annotation = `kube-headroom.dev/retry=${metadata.resourceVersion}`
  const retry = kubectl('annotate', target, annotation, '--overwrite')
  return fix.steps ? { ...fix, steps: [...fix.steps, retry] } : fix
}
