import type { Move } from '../../budget/index.ts'
import {
  type Group,
  perNamespace,
  type Selection,
  type Sources,
  type Subject,
} from '../../engine/contract/controller.ts'
import { isLeaseHeld } from '../../engine/pass/heartbeat.ts'
import { type KubeObject, objectSchema, type Resource } from '../../kube/object.ts'
import { POD_FIELDS } from '../../kube/pod.ts'
import { listServed } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS, PODS } from '../../kube/resources.ts'
import { fitsInUrl, type Selector } from '../../kube/selector.ts'
import { parsePod, type SetPod } from './pods.ts'
import { type Revision, revisionSchema } from './revisions.ts'
import { V1ALPHA1, V1BETA1 } from './schema.ts'
import { type Invalid, type Valid, validate } from './validate.ts'

export interface CloneSetSubject extends Subject {
  resource: Resource
  set: KubeObject
  settings: Valid | Invalid
  /** The pods that name the set as their controller. */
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
  const mayFight = !site.partial && site.cluster.manage.includes('cloneset')
  let kruise: Promise<boolean> | undefined

  return perNamespace(items, async (namespace, sets) => {
    const validated = sets.map((set) => ({ set, settings: validate(set, resource) }))
    const selectors = selectorsOf(validated)
    // A sweep lists every pod, so that it also finds those that no longer match their set.
    const selector = selection.name ? [...selectors.values()].find(fitsInUrl) : undefined
    if (mayFight) kruise ??= isLeaseHeld(cluster, 'kruise-system', 'kruise-manager', now)
    const [pods, revisions, isKruiseLive] = await Promise.all([
      cluster.list(PODS, { namespace, selector, keep: POD_FIELDS }, (item) =>
        parsePod(item, selectors),
      ),
      cluster.list(
        CONTROLLER_REVISIONS,
        { namespace, keep: ['metadata', 'revision', 'data'] },
        (item) => revisionSchema.parse(item),
      ),
      kruise,
    ])
    const podsByOwner = Map.groupBy(
      pods.filter((pod) => pod !== undefined),
      (pod) => pod.ownerUid,
    )
    return validated.map(({ set, settings }) => ({
      kind: resource.kind,
      namespace,
      name: set.metadata.name,
      owner: { resource, metadata: set.metadata, status: set.status },
      rival: isKruiseLive ? 'Kruise holds its Lease' : undefined,
      resource,
      set,
      settings,
      revisions,
      ...withVersions(podsByOwner.get(set.metadata.uid) ?? []),
    }))
  })
}

export function advance(
  subject: CloneSetSubject,
  landed: { move: Move; reply: string }[],
): CloneSetSubject | undefined {
  // Under a deletion timeout it matters whether a deleted pod has gone yet, which only a read tells.
  if (!('spec' in subject.settings) || subject.settings.deletionTimeout > 0) return undefined
  const selectors = selectorsOf([subject])
  const moved = new Set(landed.map(({ move }) => move.member))
  const created = landed
    .filter(({ move }) => move.action === 'create')
    .flatMap(({ reply }) => parsePod(JSON.parse(reply), selectors) ?? [])
  return {
    ...subject,
    ...withVersions([...subject.pods.filter(({ name }) => !moved.has(name)), ...created]),
  }
}

function selectorsOf(sets: Pick<CloneSetSubject, 'set' | 'settings'>[]): Map<string, Selector> {
  return new Map(
    sets.flatMap(({ set, settings }) =>
      'spec' in settings ? [[set.metadata.uid, settings.spec.selector]] : [],
    ),
  )
}

function withVersions(pods: SetPod[]): Pick<CloneSetSubject, 'pods' | 'versions'> {
  return { pods, versions: new Map(pods.map((pod) => [pod.name, pod.resourceVersion])) }
}
