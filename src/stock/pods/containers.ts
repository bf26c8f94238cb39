/** A container that cannot be pulled, cannot be started, or does not stay up. */
import { parseTime } from '../../kube/object.ts'
import { quantityValue } from '../../kube/quantity.ts'
import { describeExit, detail } from '../../workloads/pod-causes.ts'
import { type Blame, type Fix, stalled, stalledAfter } from '../finding.ts'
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

export function diagnoseImage(podCase: PodCase, { name, state }: ContainerStatus): PodFault {
  const { pod, workload } = podCase
  const image = findContainer(pod.spec, name)?.image
  // While it backs off, the status may no longer have the registry's answer.
  const answer = findEvent(podCase, (event) =>
    event.message.startsWith(`Failed to pull image "${image}"`),
  )
  const secret = findEvent(podCase, ({ reason }) => reason === 'FailedToRetrieveImagePullSecret')
  const said =
    answer?.message.replace(/^Failed to pull image "[^"]*": /, '') ?? state.waiting?.message
  const blame: Blame = (spec) => [findContainer(spec, name)?.image, spec.imagePullSecrets]
  const isDenied = secret || /unauthorized|denied|forbidden|credentials/i.test(said ?? '')
  const fixes = [
    rollBack(podCase, blame),
    releaseFix(
      podCase,
      'correct the image, or push it',
      containerPath(workload.template.spec, name, 'image'),
    ),
    isDenied && releaseFix(podCase, "give it the registry's credentials", 'imagePullSecrets'),
  ]
  const why = `cannot pull its image ${image}${detail(state.waiting?.reason, said)}${detail(secret?.message)}`
  return {
    ...stalled({ reason: 'ImagePullFailed', why, fixes: fixes.map((fix) => fix || undefined) }),
    blame,
  }
}

export function diagnoseStart(podCase: PodCase, why: string): PodFault {
  const fixes = [rollBack(podCase), releaseFix(podCase, 'release a fix')]
  return { ...stalled({ reason: 'ContainerCannotStart', why, fixes }), blame: WHOLE_SPEC }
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
  const { pod, view, workload } = podCase
  const { name, state, lastState, restartCount } = status
  if (state.running && !isBetweenCrashes(status, view.now)) return undefined
  const exit = state.terminated ?? lastState.terminated
  const role = pod.spec.initContainers.some((one) => one.name === name)
    ? 'init container'
    : 'container'
  const label = `${role} ${name}`
  const killer = findEvent(
    podCase,
    (event) =>
      isAboutContainer(event, name) &&
      /^(Liveness|Startup) probe (failed|errored)/.test(event.message) &&
      event.seenAt >= (parseTime(exit?.startedAt) ?? 0),
  )
  const log = readLog(pod, name, ...(state.terminated ? [] : ['--previous']))
  const back = rollBack(podCase)
  const path = (field: string): string => containerPath(workload.template.spec, name, field)
  const limit = findContainer(pod.spec, name)?.resources.limits.memory

  const cause =
    exit?.reason === 'OOMKilled'
      ? {
          reason: 'OutOfMemory' as const,
          why: `keeps running out of memory${detail(label, `OOMKilled, with ${limit ? `a limit of ${limit}` : 'no limit'}`)}`,
          fixes: [
            raiseMemory(podCase, name),
            back,
            releaseFix(podCase, 'size its memory', path('resources')),
          ],
        }
      : killer && [0, 137, 143].includes(exit?.exitCode ?? 137)
        ? {
            reason: 'ProbeFailing' as const,
            why: `keeps being restarted${detail(label, killer.message)}`,
            fixes: [
              back,
              releaseFix(
                podCase,
                'correct the probe, or give it longer',
                path(killer.message.startsWith('L') ? 'livenessProbe' : 'startupProbe'),
              ),
              log,
            ],
          }
        : {
            reason: 'CrashLoop' as const,
            why: `keeps crashing${detail(label, 'CrashLoopBackOff', exit && describeExit(exit), exit?.message)}`,
            fixes: [back, releaseFix(podCase, 'release a fix'), log],
          }
  const isFirst = state.terminated && restartCount === 0
  const deadline = isFirst ? (parseTime(exit?.finishedAt) ?? 0) + FIRST_RESTART : 0
  const why =
    view.now < deadline && exit ? `has exited once${detail(label, describeExit(exit))}` : cause.why
  return { ...stalledAfter(deadline, view.now, { ...cause, why }), blame: WHOLE_SPEC }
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
