/** A container that does not stay up: it exits, runs out of memory, or is killed for a probe. */
import { parseTime } from '../../kube/object.ts'
import { quantityValue } from '../../kube/quantity.ts'
import { describeExit, detail } from '../../workloads/pod-causes.ts'
import { type Cause, type Fix, stalledAfter } from '../finding.ts'
import { formatQuantity } from '../quantities.ts'
import type { ContainerStatus } from '../schema/index.ts'
import {
  containerPath,
  editContainers,
  editTemplate,
  findContainer,
  releaseFix,
  rollBack,
  WHOLE_SPEC,
} from '../template-fixes.ts'
import { findEvent, isAboutContainer, type PodCase, type PodFault, readLog } from './state.ts'

/** The kubelet restarts a container at once the first time, and backs off from then on. */
const FIRST_RESTART = 30_000
/** A container that has run for this long is no longer in a crash loop, by the kubelet's rule. */
const BACK_OFF_RESET = 600_000
const MARGIN = 10_000
/** How a program ends when it is told to stop, or is killed. */
const STOPPED_CODES = [0, 137, 143]

interface Crash extends PodCase {
  name: string
  label: string
  exit: ContainerStatus['state']['terminated']
  log: Fix
}

/** Between two crashes a container runs, and may be ready. It is over that once it has outlived its last run. */
export function isBetweenCrashes(
  { restartCount, state, lastState }: ContainerStatus,
  now: number,
): boolean {
  const { startedAt, finishedAt } = lastState.terminated ?? {}
  const lastRun = (parseTime(finishedAt) ?? Infinity) - (parseTime(startedAt) ?? 0)
  const since = state.running?.startedAt ?? 0
  return restartCount > 1 && lastRun < BACK_OFF_RESET && now < since + lastRun + MARGIN
}

/** Undefined for a container that has crashed, and has been running since. */
export function diagnoseCrash(podCase: PodCase, status: ContainerStatus): PodFault | undefined {
  const { pod, view } = podCase
  const { name, state, lastState, restartCount } = status
  if (state.running && !isBetweenCrashes(status, view.now)) return undefined
  const exit = state.terminated ?? lastState.terminated
  const isInit = pod.spec.initContainers.some((one) => one.name === name)
  const label = `${isInit ? 'init container' : 'container'} ${name}`
  const log = readLog(pod, name, ...(state.terminated ? [] : ['--previous']))
  const crash = { ...podCase, name, label, exit, log }
  const cause = blameMemory(crash) ?? blameProbe(crash) ?? blameProgram(crash)

  const isFirst = state.terminated && restartCount === 0
  const deadline = isFirst ? (parseTime(exit?.finishedAt) ?? 0) + FIRST_RESTART : 0
  if (exit && view.now < deadline) cause.why = `has exited once${detail(label, describeExit(exit))}`
  return { ...stalledAfter(deadline, view.now, cause), blame: WHOLE_SPEC }
}

function blameMemory(crash: Crash): Cause | undefined {
  const { pod, workload, name, label, exit } = crash
  if (exit?.reason !== 'OOMKilled') return undefined
  const limit = findContainer(pod.spec, name)?.resources.limits.memory
  const seen = `OOMKilled, with ${limit ? `a limit of ${limit}` : 'no limit'}`
  const path = containerPath(workload.template.spec, name, 'resources')
  return {
    reason: 'OutOfMemory',
    why: `keeps running out of memory${detail(label, seen)}`,
    fixes: [raiseMemory(crash, name), rollBack(crash), releaseFix(crash, 'size its memory', path)],
  }
}

/** A probe also fails when a program dies by itself, so the exit has to look like a kill. */
function blameProbe(crash: Crash): Cause | undefined {
  const { workload, name, label, exit, log } = crash
  const failure = findEvent(
    crash,
    (event) =>
      isAboutContainer(event, name) &&
      /^(Liveness|Startup) probe (failed|errored)/.test(event.message) &&
      event.seenAt >= (parseTime(exit?.startedAt) ?? 0),
  )
  if (!failure || !STOPPED_CODES.includes(exit?.exitCode ?? 0)) return undefined
  const field = failure.message.startsWith('Liveness') ? 'livenessProbe' : 'startupProbe'
  const path = containerPath(workload.template.spec, name, field)
  return {
    reason: 'ProbeFailing',
    why: `keeps being restarted${detail(label, failure.message)}`,
    fixes: [rollBack(crash), releaseFix(crash, 'correct the probe, or give it longer', path), log],
  }
}

function blameProgram(crash: Crash): Cause {
  const { label, exit, log } = crash
  return {
    reason: 'CrashLoop',
    why: `keeps crashing${detail(label, 'CrashLoopBackOff', exit && describeExit(exit), exit?.message)}`,
    fixes: [rollBack(crash), releaseFix(crash, 'release a fix'), log],
  }
}

export function raiseMemory(podCase: PodCase, name: string): Fix | undefined {
  const { spec } = podCase.workload.template
  const limit = findContainer(podCase.pod.spec, name)?.resources.limits.memory
  if (!limit) return undefined
  const memory = formatQuantity('memory', 2 * quantityValue(limit))
  const changes = editContainers(
    spec,
    (one) => one.name === name && { resources: { limits: { memory } } },
  )
  const advice = `double its memory limit, to ${memory}`
  return changes && editTemplate(podCase, { action: 'RaiseMemoryLimit', advice }, changes)
}
