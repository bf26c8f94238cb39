/** Whether Headroom may write to an object, or only observes it. */
import type { Controller } from '../contract/controller.ts'
import type { ListedObject, Site } from '../contract/objects.ts'
import { MANAGED } from '../contract/settings.ts'

/** Why an object is only observed, as a clause, or undefined if Headroom may write to it. */
export function whyObserved(
  { controller, object }: { controller: Controller; object: ListedObject },
  { cluster, config }: Site,
): string | undefined {
  if (config.observe) return 'Headroom runs in observe mode'
  if (object.offLimits) return object.offLimits
  if (object.ours) return undefined
  if (!cluster.manage.includes(controller.name))
    return `cluster ${cluster.name} does not list ${controller.name} under manage`
  const managed = object.owner?.metadata.annotations?.[MANAGED]
  if (managed === 'false') return `it is annotated ${MANAGED}=false`
  if (object.upstreamController && managed !== 'true')
    return `${object.upstreamController}, and it is not annotated ${MANAGED}=true`
  return undefined
}
