/** Compares one object of a release with the cluster's own, and with what an apply would make of that. */
import {
  buildBody,
  leaveUntouched,
  listUntouched,
  toApply,
} from '../../controllers/fleet-member/body.ts'
import { withField } from '../../controllers/fleet-member/fields.ts'
import { APPLIED_BY, type Applier } from '../../controllers/fleet-member/objects.ts'
import { runsOnce } from '../../controllers/fleet-member/order.ts'
import { isOpenNamespace } from '../../controllers/fleet-member/shared-namespace.ts'
import { type Manifest, ROLLOUT_LABEL } from '../../fleet/schema.ts'
import type { Failure } from '../../kube/errors.ts'
import { isRecord, type JsonObject } from '../../kube/json.ts'
import type { LiveReader } from '../../kube/reader.ts'
import type { Change } from '../../release/diff/changes.ts'
import { type Rendered, type Renderer, toManifest } from '../../release/diff/renderer.ts'
import type { Item } from './items.ts'

/**
 * The hub's account of the change stands if the object is as the hub gave it, so that clusters read
 * the same whether they were reached or not. `isInDoubt` says that no dry run has passed.
 */
export async function compareLive(
  cluster: LiveReader,
  { identity: key, step, live, before, after, change }: Item,
  ours: Applier,
  renderer: Renderer,
): Promise<{ change?: Change; isInDoubt?: boolean }> {
  // These may be gone once they have run, and are not edited in place.
  if (step.point || runsOnce(step.resource, step.marks))
    return { change, isInDoubt: change !== undefined }
  const stored = live && (await cluster.get(step.resource, step.namespace, step.name))
  if (!live || !isRecord(stored)) {
    const note = before && 'the cluster lacks it'
    return { change: { key, action: 'create', after, note }, isInDoubt: true }
  }
  if (isOpenNamespace(step, live, ours.rollout)) return { change }

  const preview = async (object: Rendered): Promise<Rendered | undefined> => {
    const manifest = toManifest(object)
    const untouched = listUntouched(manifest, step, live)
    const body = leaveUntouched(buildBody(manifest, step, ours), untouched, stored)
    // A status may change at any moment, so the dry run names no version.
    const write = toApply(step, body, live)
    const anyVersion = withField(write.body, ['metadata', 'resourceVersion'], undefined)
    const result = await cluster.preview({ ...write, body: anyVersion as JsonObject })
    if ('failure' in result && isLackOfRights(result.failure)) throw result.failure
    return 'object' in result ? renderer.hold(omitBookkeeping(result.object)) : undefined
  }
  const present = renderer.hold(omitBookkeeping(stored))
  const next = await preview(after)
  if (!next) return { change, isInDoubt: true }
  if (next.body === present.body) return {}
  const isAsGiven = before && change && (await preview(before))?.body === present.body
  if (isAsGiven) return { change }
  const note = before
    ? 'compared with the cluster, where it is not as the hub gave it'
    : 'it exists already'
  return { change: { key, action: 'update', before: present, after: next, note } }
}

/** It is the user who may not do this. Headroom's own account may well be allowed to. */
export function isLackOfRights({ status, message }: Failure): boolean {
  return status === 403 && /cannot \w+ resource|attempting to grant RBAC/.test(message)
}

/** Leaves out what the API server and Headroom write on any object. */
function omitBookkeeping(object: JsonObject): Manifest {
  const { status: _, metadata, ...rest } = object as Manifest
  const { name, namespace, labels, annotations, finalizers, ownerReferences } = metadata
  const without = (marks: typeof labels, key: string): typeof labels => {
    const others = Object.entries(marks ?? {}).filter(([other]) => other !== key)
    return others.length > 0 ? Object.fromEntries(others) : undefined
  }
  return {
    ...rest,
    metadata: {
      name,
      namespace,
      labels: without(labels, ROLLOUT_LABEL),
      annotations: without(annotations, APPLIED_BY.key),
      finalizers,
      ownerReferences,
    },
  }
}
