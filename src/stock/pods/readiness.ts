/** A pod whose containers run, and which is not ready. */

import { findCondition } from '../../kube/conditions.ts'
import { detail } from '../../workloads/pod-causes.ts'
import { type Blame, stalledAfter } from '../finding.ts'
import { memoize } from '../memoize.ts'
import type { ContainerStatus, Pod } from '../schema/index.ts'
import {
  containerPath,
  editTemplate,
  findContainer,
  releaseFix,
  rollBack,
  WHOLE_SPEC,
} from '../template-fixes.ts'
import type { Workload } from '../workload.ts'
import {
  findEvent,
  isAboutContainer,
  isReady,
  listStatuses,
  type PodCase,
  type PodFault,
  readinessChangedAt,
  readLog,
} from './state.ts'

/** The kubelet's first report of a pod and the pod's start time are within this of each other. */
const FIRST_REPORT = 2000
/** What a probe allows with Kubernetes' defaults: three failures, 10 s apart. */
const DEFAULT_ALLOWANCE = 30_000

export function diagnoseReadiness(podCase: PodCase): PodFault | undefined {
  const unready = listStatuses(podCase.pod).find(({ ready, state }) => !ready && state.running)
  return unready ? diagnoseProbe(podCase, unready) : diagnoseGates(podCase)
}

/**
 * A probe fails while any program starts. It is a stall once the container has had what its own
 * probes allow, and twice what the workload's ready pods took. A pod that was ready has had that.
 */
function diagnoseProbe(podCase: PodCase, { name, state, started }: ContainerStatus): PodFault {
  const { pod, workload, view } = podCase
  const { startupProbe, readinessProbe } = findContainer(pod.spec, name) ?? {}
  const field = startupProbe && !started ? 'startupProbe' : 'readinessProbe'
  const startedAt = state.running?.startedAt ?? pod.status.startTime ?? pod.metadata.createdAt
  const allowed = [startupProbe, readinessProbe].map((probe) =>
    probe ? (probe.initialDelaySeconds + probe.periodSeconds * probe.failureThreshold) * 1000 : 0,
  )
  const patience = Math.max(
    allowed.reduce((sum, time) => sum + time) || DEFAULT_ALLOWANCE,
    2 * measureStartup(workload),
  )
  const hasServed = readinessChangedAt(pod) > startedAt + FIRST_REPORT
  const deadline = hasServed ? 0 : startedAt + patience

  const failure = findEvent(
    podCase,
    (event) => event.reason === 'Unhealthy' && isAboutContainer(event, name),
  )
  const probe = field.replace('Probe', ' probe')
  const what =
    view.now < deadline
      ? `is starting, and has yet to pass its ${probe}`
      : `runs, but fails its ${probe}`
  const path = containerPath(workload.template.spec, name, field)
  const fixes = [
    rollBack(podCase),
    releaseFix(podCase, 'correct the probe, or mend what it checks', path),
    readLog(pod, name),
  ]
  const why = `${what}${detail(`container ${name}`, failure?.message)}`
  const cause = { reason: 'ProbeFailing' as const, why, fixes }
  return { ...stalledAfter(deadline, view.now, cause, 'Progressing'), blame: WHOLE_SPEC }
}

/** The longest that a ready pod took to turn so. A time past all patience was a recovery, and no start. */
const measureStartup = memoize(({ pods, patience }: Workload): number => {
  const measure = (pod: Pod): number => readinessChangedAt(pod) - (pod.status.startTime ?? 0)
  const times = pods.filter(isReady).map(measure)
  return times.reduce(
    (longest, time) => (time < patience / 2 ? Math.max(longest, time) : longest),
    0,
  )
})

function diagnoseGates(podCase: PodCase): PodFault | undefined {
  const { pod, workload, view } = podCase
  const conditionOf = (type: string) => findCondition(pod.status.conditions, type)
  const gate = pod.spec.readinessGates
    .map(({ conditionType }) => conditionType)
    .find((type) => conditionOf(type)?.status !== 'True')
  if (!gate) return undefined
  const blame: Blame = (spec) => spec.readinessGates
  const gates = workload.template.spec.readinessGates
  const readinessGates = gates.filter(({ conditionType }) => conditionType !== gate)
  const fixes = [
    { action: 'OpenGate', advice: `get the controller that sets ${gate} going` },
    readinessGates.length < gates.length &&
      editTemplate(
        podCase,
        { action: 'RemoveGate', advice: 'do without that gate' },
        { readinessGates },
      ),
  ]
  const why = `waits for its readiness gate ${gate}${detail(conditionOf(gate)?.message)}`
  const deadline = readinessChangedAt(pod) + workload.patience
  return { ...stalledAfter(deadline, view.now, { reason: 'ReadinessGate', why, fixes }), blame }
}
