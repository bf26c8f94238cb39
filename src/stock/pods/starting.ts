/** A pod that has a node, and whose containers have not all been started. */
import { detail } from '../../workloads/pod-causes.ts'
import { OTHERS_PATIENCE, stalledAfter } from '../finding.ts'
import { deletePod } from '../kubectl.ts'
import { releaseFix, replaceOldPodsFirst, rollBack, WHOLE_SPEC } from '../template-fixes.ts'
import { isMounting } from './missing-reference.ts'
import { describeObject, findEvent, type PodCase, type PodFault, readLog } from './state.ts'

export function diagnoseStarting(podCase: PodCase): PodFault {
  const { pod, workload, view } = podCase
  const since = pod.status.startTime ?? pod.metadata.createdAt
  const look = describeObject('pod', pod.metadata)
  const obstacle =
    isMounting(podCase) && findEvent(podCase, ({ reason = '' }) => OBSTACLES.test(reason))
  if (obstacle) {
    const isSandbox = obstacle.reason === 'FailedCreatePodSandBox'
    const attach = findEvent(podCase, ({ message }) => message.includes('Multi-Attach error'))
    const advice = isSandbox
      ? `mend the network or the runtime of node ${pod.spec.nodeName}`
      : 'mend the volume, or its driver'
    const cause = {
      reason: isSandbox ? ('SandboxNotCreated' as const) : ('VolumeNotMounted' as const),
      why: `cannot ${isSandbox ? 'get its sandbox' : 'mount a volume'}${detail((attach ?? obstacle).message)}`,
      fixes: [
        attach && replaceOldPodsFirst(workload),
        !isSandbox && rollBack(podCase, (spec) => spec.volumes),
        { action: 'RemoveCause', advice },
        look,
      ],
    }
    return stalledAfter(since + OTHERS_PATIENCE, view.now, cause)
  }

  const deadline = since + workload.patience
  const init = pod.status.initContainerStatuses.find(({ ready, state }) => !ready && state.running)
  if (init) {
    const why = `waits for its init container ${init.name} to finish`
    const fixes = [
      rollBack(podCase),
      releaseFix(podCase, 'give it what it waits for, or release a fix'),
      readLog(pod, init.name),
    ]
    return {
      ...stalledAfter(deadline, view.now, { reason: 'InitNotFinished', why, fixes }, 'Progressing'),
      blame: WHOLE_SPEC,
    }
  }
  const warning = findEvent(
    podCase,
    ({ type, reason }) => type === 'Warning' && reason !== 'FailedScheduling',
  )
  const waiting = pod.status.containerStatuses.find(({ state }) => state.waiting)?.state.waiting
  const seen = [`on node ${pod.spec.nodeName}`, pod.status.phase, waiting?.reason, warning?.message]
  const why =
    view.now < deadline
      ? 'is starting'
      : `does not get ready, and Headroom cannot tell why${detail(seen.filter(Boolean).join(', '))}`
  const retry = {
    action: 'DeletePod',
    advice: 'try with a new pod',
    steps: [deletePod(pod.metadata)],
  }
  return stalledAfter(
    deadline,
    view.now,
    { reason: 'NotStarting', why, fixes: [rollBack(podCase), retry, look] },
    'Progressing',
  )
}

const OBSTACLES = /^Failed(Mount|AttachVolume|MapVolume|CreatePodSandBox)$/
