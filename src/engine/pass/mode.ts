import { GROUP } from '../../protocol/names.ts'
import type { Site } from '../contract/controller.ts'
import type { Reading } from './snapshots.ts'

export const MANAGED = `${GROUP}/managed`

/** Why a subject is only observed, as a clause, or undefined if Headroom may write to it. */
export function whyObserved(
  { controller, subject }: Reading,
  { cluster, config }: Site,
): string | undefined {
  if (config.observe) return 'Headroom runs in observe mode'
  if (subject.offLimits) return subject.offLimits
  if (subject.ours) return undefined
  if (!cluster.manage.includes(controller.name)) {
    return `cluster ${cluster.name} does not list ${controller.name} under manage`
  }
  const managed = subject.owner?.metadata.annotations?.[MANAGED]
  if (managed === 'false') return `it is annotated ${MANAGED}=false`
  if (subject.rival && managed !== 'true')
    return `${subject.rival}, and it is not annotated ${MANAGED}=true`
  return undefined
}
