/** What holds a Job itself: it has failed, is suspended, waits to try again, or is simply running. */
import { plural } from '../../budget/index.ts'
import { parseTime } from '../../kube/object.ts'
import { describeExit, detail } from '../../workloads/pod-causes.ts'
import { findTrue } from '../../workloads/status.ts'
import { type Finding, type Fix, OTHERS_PATIENCE } from '../finding.ts'
import { patch } from '../kubectl.ts'
import { raiseMemory } from '../pods/crashes.ts'
import { isActive, listStatuses, readLog } from '../pods/state.ts'
import type { Job } from '../schema/index.ts'
import type { View } from '../view.ts'
import type { Workload } from '../workload.ts'

type Hold = Omit<Finding, 'member'>

/** The controller waits this long after a failure, and twice as long after each further one. */
const FIRST_BACKOFF = 10_000
const LONGEST_BACKOFF = 600_000

export function findJobCondition({ status }: Job, ...types: string[]): ReturnType<typeof findTrue> {
  return types.map((type) => findTrue(status.conditions, type)).find(Boolean)
}

export function findJobHold(job: Job, workload: Workload, view: View): Hold | undefined {
  const { spec, status } = job
  const last = describeLastFailure(workload, view)
  const failure = findJobCondition(job, 'Failed', 'FailureTarget')
  if (failure) {
    const isLate = failure.reason === 'DeadlineExceeded'
    const seconds =
      isLate && spec.activeDeadlineSeconds ? 2 * spec.activeDeadlineSeconds : undefined
    const again = {
      action: 'RunAgain',
      advice: seconds
        ? `run it again from the start, with ${seconds} s`
        : 'once the cause is mended, run it again from the start',
      steps: [workload.patch({ spec: { activeDeadlineSeconds: seconds } })],
    }
    return {
      state: 'failed',
      verdict: 'Failed',
      reason: isLate
        ? 'DeadlineExceeded'
        : failure.reason === 'BackoffLimitExceeded'
          ? failure.reason
          : 'JobFailed',
      why: `has failed${detail(failure.reason, failure.message)}${last ? `; ${last.clause}` : ''}`,
      fixes: [...(last?.fixes ?? []), again],
    }
  }
  if (spec.suspend || spec.parallelism === 0) {
    const changes = spec.suspend ? { suspend: false } : { parallelism: 1 }
    const fixes = [
      {
        action: 'Resume',
        advice: 'let it run',
        steps: [patch(workload.target, { spec: changes })],
      },
    ]
    const why = spec.suspend ? 'is suspended' : 'has a parallelism of 0'
    return { state: 'absent', verdict: 'Paused', reason: 'Suspended', why, fixes }
  }
  const running = workload.pods.filter((pod) => isActive(pod) && pod.status.phase === 'Running')
  if (running.length > 0 || (status.active > 0 && view.gaps.pods)) {
    const why = `has ${plural(running.length || status.active, 'pod')} running`
    return { state: 'starting', verdict: 'Progressing', reason: 'Progressing', why, fixes: [] }
  }
  if (!last || status.active > 0) return undefined
  const retryAt =
    last.at + Math.min(FIRST_BACKOFF * 2 ** (Math.max(status.failed, 1) - 1), LONGEST_BACKOFF)
  if (view.now > retryAt + OTHERS_PATIENCE) return undefined
  const fixes = last.fixes.filter(({ onlyLooks }) => onlyLooks)
  const until = retryAt > view.now ? retryAt : undefined
  return {
    state: 'down',
    verdict: 'Waiting',
    reason: 'BackingOff',
    why: `will try again, since ${last.clause}, and waits`,
    until,
    fixes,
  }
}

function describeLastFailure(
  workload: Workload,
  view: View,
): { clause: string; at: number; fixes: Fix[] } | undefined {
  const [pod] = workload.pods
    .filter(({ status }) => status.phase === 'Failed')
    .sort((a, b) => b.metadata.createdAt - a.metadata.createdAt)
  if (!pod) return undefined
  const { name = '', state } = listStatuses(pod).find((one) => one.state.terminated?.exitCode) ?? {}
  const exit = state?.terminated
  const cause = exit
    ? detail(`container ${name}`, describeExit(exit), exit.message)
    : detail(pod.status.reason, pod.status.message)
  const fixes = [
    exit?.reason === 'OOMKilled' && raiseMemory({ pod, workload, view }, name),
    exit && readLog(pod, name),
  ]
  return {
    clause: `its pod ${pod.metadata.name} failed${cause}`,
    at: parseTime(exit?.finishedAt) ?? pod.metadata.createdAt,
    fixes: fixes.filter((fix) => !!fix),
  }
}
