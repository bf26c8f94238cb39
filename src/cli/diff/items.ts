/** Describes a comparison's objects as a member's controller does, so that its checks can be used on them. */
import type { Change as MemberChange } from '../../controllers/fleet-member/compare.ts'
import { objectKey } from '../../controllers/fleet-member/objects.ts'
import { listSteps } from '../../controllers/fleet-member/order.ts'
import { findResource } from '../../fleet/allowed.ts'
import type { ReleaseContent } from '../../fleet/schema.ts'
import type { LiveReader } from '../../kube/reader.ts'
import { type Change, describeObject } from '../../release/diff/changes.ts'
import type { ClusterComparison } from '../../release/diff/compare.ts'
import { listIgnoredPaths } from '../../release/diff/ignored.ts'
import { type Rendered, toManifest } from '../../release/diff/renderer.ts'

export interface Item extends MemberChange {
  /** Its key in the comparison. */
  identity: string
  before?: Rendered
  after: Rendered
  /** Absent if the release leaves it as it is. */
  change?: Change
}

/** `unserved` names the objects whose kind neither the cluster nor the release has. */
export async function locateObjects(
  cluster: LiveReader,
  { before, after, changes, occasion }: ClusterComparison,
  settings: ReleaseContent,
): Promise<{ items: Item[]; unserved: string[] }> {
  const bodies = Array.from(after.values(), ({ body }) => body)
  const versions = new Set(bodies.map(({ apiVersion }) => apiVersion))
  const served = await Promise.all(Array.from(versions, (version) => cluster.discover(version)))
  const resources = [...served.flat(), ...bodies.flatMap(({ defines }) => defines)]
  const recorded = new Map<string, Change>(changes.map((change) => [change.key, change]))
  const items: Item[] = []
  const unserved: string[] = []
  for (const [identity, object] of after) {
    const { apiVersion, kind, name, id } = object.body
    const resource = findResource({ resources }, apiVersion, kind)
    if (!resource) {
      unserved.push(describeObject(object))
      continue
    }
    const desired = {
      resource,
      namespace: resource.namespaced
        ? (object.namespace ?? settings.targetNamespace ?? 'default')
        : undefined,
      name,
      hash: String(id),
      marks: toManifest(object).metadata,
      ignored: listIgnoredPaths(object, settings),
      source: { part: 0, index: 0, bytes: 0 },
    }
    const [step] = listSteps([desired], occasion, '')
    if (!step || step.point === 'skipped') continue
    items.push({
      key: objectKey(step),
      identity,
      step,
      entry: { hash: step.hash, generation: 0, fields: '', uid: '', state: 'new' },
      need: 'apply',
      before: before.get(identity),
      after: object,
      change: recorded.get(identity),
    })
  }
  return { items, unserved }
}
