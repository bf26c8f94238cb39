/** The independent judge of "never over budget" in the tests on real control planes. */
import { until } from './processes.ts'

export const isReady = (pod) =>
  !pod.metadata.deletionTimestamp &&
  (pod.status?.conditions ?? []).some(({ type, status }) => type === 'Ready' && status === 'True')

/**
 * Checks floor and ceiling after every event in the API server's own watch stream. It is told the
 * limits as plain numbers, and shares no arithmetic with the product. By default it audits pods.
 */
export async function startAuditor(
  plane,
  {
    path,
    floor,
    ceiling,
    serves = isReady,
    counts = (object) => !object.metadata.deletionTimestamp,
    observe = undefined,
  },
) {
  const objects = new Map()
  const audit = {
    violations: [],
    peak: 0,
    trough: Infinity,
    created: 0,
    removed: [],
    floor,
    ceiling,
  }
  let [total, serving] = [0, 0]

  const onEvent = (type, object) => {
    observe?.(type, object)
    const { uid, name, resourceVersion } = object.metadata
    const before = objects.get(uid) ?? { counts: false, serves: false }
    const after =
      type === 'DELETED'
        ? { counts: false, serves: false }
        : { counts: counts(object), serves: serves(object), resourceVersion }
    if (type === 'DELETED') objects.delete(uid)
    else objects.set(uid, after)
    total += after.counts - before.counts
    serving += after.serves - before.serves
    audit.peak = Math.max(audit.peak, total)
    if (type === 'LISTED') return

    if (type === 'ADDED') audit.created++
    if (before.counts && !after.counts) audit.removed.push(name)
    if (after.counts && !before.counts && total > audit.ceiling)
      audit.violations.push(`${name} made ${total}, over the ceiling of ${audit.ceiling}`)
    if (before.serves && !after.serves) {
      audit.trough = Math.min(audit.trough, serving)
      if (serving < audit.floor)
        audit.violations.push(`${name} left ${serving}, under the floor of ${audit.floor}`)
    }
  }
  const onGap = () => {
    audit.gaps = (audit.gaps ?? 0) + 1
    objects.clear()
    ;[total, serving] = [0, 0]
  }
  const watch = await plane.api.watch(path, onEvent, onGap)

  return Object.assign(audit, {
    /** Waits until the stream has caught up, and stops. `gaps` says how often it had to list again. */
    async finish() {
      await until(async () => {
        const listed = await plane.api.list(path)
        return (
          listed.length === objects.size &&
          listed.every(
            ({ metadata }) =>
              objects.get(metadata.uid)?.resourceVersion === metadata.resourceVersion,
          )
        )
      })
      watch.stop()
      return audit
    },
  })
}
