import {
  type Group,
  perNamespace,
  type Selection,
  type Sources,
  type Subject,
} from '../../engine/controller.ts'
import { isLeaseHeld } from '../../engine/heartbeat.ts'
import { type KubeObject, objectSchema, type Resource } from '../../kube/object.ts'
import { POD_FIELDS } from '../../kube/pod.ts'
import { listServed } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS, PODS } from '../../kube/resources.ts'
import { parsePod, type SetPod } from './pods.ts'
import { type Revision, revisionSchema } from './revisions.ts'
import { V1ALPHA1, V1BETA1 } from './schema.ts'
import { type Invalid, type Valid, validate } from './validate.ts'

export interface CloneSetSubject extends Subject {
  resource: Resource
  set: KubeObject
  settings: Valid | Invalid
  /** The pods that name the set as their controller, and have not finished. */
  pods: SetPod[]
  revisions: Revision[]
}

export async function read(
  { cluster, site, now }: Sources,
  selection: Selection,
): Promise<Group<CloneSetSubject>[]> {
  // Where both are served v1beta1 is stored, and the other may lose fields without Kruise's webhook.
  const query = { ...selection, keep: ['metadata', 'spec', 'status'] }
  const found = await listServed(cluster, [V1BETA1, V1ALPHA1], query, (item) =>
    objectSchema.parse(item),
  )
  if (!found?.items.length) return []
  const { resource, items } = found
  const mayFight = site.cluster.manage.includes('cloneset')
  const isKruiseLive =
    mayFight && (await isLeaseHeld(cluster, 'kruise-system', 'kruise-manager', now))

  return perNamespace(items, async (namespace, sets) => {
    const validated = sets.map((set) => ({ set, settings: validate(set, resource) }))
    // A sweep lists every pod, so that it also finds those that no longer match their set.
    const only = selection.name ? validated[0]?.settings : undefined
    const selector = only && 'spec' in only ? only.spec.selector : undefined
    const [pods, revisions] = await Promise.all([
      cluster.list(PODS, { namespace, selector, keep: POD_FIELDS }, parsePod),
      cluster.list(
        CONTROLLER_REVISIONS,
        { namespace, keep: ['metadata', 'revision', 'data'] },
        (item) => revisionSchema.parse(item),
      ),
    ])
    const podsByOwner = Map.groupBy(
      pods.filter((pod) => pod !== undefined),
      (pod) => pod.ownerUid,
    )
    return validated.map(({ set, settings }) => {
      const own = podsByOwner.get(set.metadata.uid) ?? []
      return {
        kind: resource.kind,
        namespace,
        name: set.metadata.name,
        owner: { resource, metadata: set.metadata },
        rival: isKruiseLive ? 'Kruise holds its Lease' : undefined,
        versions: new Map(own.map((pod) => [pod.name, pod.resourceVersion])),
        resource,
        set,
        settings,
        pods: own,
        revisions,
      }
    })
  })
}
