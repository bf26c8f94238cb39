/** A container that cannot be pulled, or cannot be started. */
import { detail } from '../../workloads/pod-causes.ts'
import { type Blame, stalled } from '../finding.ts'
import type { ContainerStatus } from '../schema/index.ts'
import {
  containerPath,
  findContainer,
  releaseFix,
  rollBack,
  WHOLE_SPEC,
} from '../template-fixes.ts'
import { findEvent, type PodCase, type PodFault } from './state.ts'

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
  const isDenied =
    secret !== undefined || /unauthorized|denied|forbidden|credentials/i.test(said ?? '')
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
    ...stalled({ reason: 'ImagePullFailed', why, fixes }),
    blame,
  }
}

export function diagnoseStart(podCase: PodCase, why: string): PodFault {
  const fixes = [rollBack(podCase), releaseFix(podCase, 'release a fix')]
  return { ...stalled({ reason: 'ContainerCannotStart', why, fixes }), blame: WHOLE_SPEC }
}
