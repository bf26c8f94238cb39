/** Turns a status into the one write that stores it, with the events that follow if that lands. */
import type { Metadata } from '../../kube/object.ts'
import { NAMESPACES } from '../../kube/resources.ts'
import { type Controller, isRolloutController } from '../contract/controller.ts'
import type { ListedObject } from '../contract/objects.ts'
import type { ObjectReference } from '../contract/writes.ts'
import type { KubeEvent, OutgoingWrite } from '../writer.ts'
import { annotationStore, leaseStore } from './annotations.ts'
import { conditionStore } from './conditions.ts'
import { isStalledByRequest } from './errors.ts'
import type { Reason } from './reasons.ts'
import { recordStatus, type StatusStore, type StatusUpdate } from './record.ts'
import { makeStatus } from './status.ts'
import { transitions } from './transitions.ts'

/** An object whose status is to be read or stored. */
export interface StatusTarget {
  controller: Controller
  object: ListedObject
  /** Where one with no owner keeps its errors, if it has ever had any. */
  statusLease?: Metadata
}

export function openStatusStore({ controller, object, statusLease }: StatusTarget): StatusStore {
  const { name, statusFormat: format = {} } = controller
  if (!object.owner) return leaseStore(name, object, statusLease)
  return format.annotation
    ? annotationStore(object.owner, format.annotation)
    : conditionStore(object.owner, format)
}

/** Undefined if the stored status says all of this already. */
export function statusWrite(
  target: StatusTarget,
  update: StatusUpdate,
  now: number,
): OutgoingWrite | undefined {
  const { controller, object } = target
  const { status, error } = update
  const { owner } = object
  if (!owner && !isRolloutController(controller)) return undefined
  const { baseFields, eventReasons, phaseEvent } = controller.statusFormat ?? {}
  const store = openStatusStore(target)
  // A CRD may insist on some fields, so a first status has them even if it is only an error.
  const stated =
    status ?? (owner?.status ? undefined : makeStatus({ verdict: 'Waiting', reason: 'Retrying' }))
  const fields = { ...(owner && stated && baseFields?.(owner, stated, now)), ...update.fields }
  const write = store.save({ status: stated, fields, error }, now)
  if (!write) return undefined

  // What a reconciler reports is an input to some rollout, whose events tell the story.
  const hasEvents =
    status && isRolloutController(controller) && (owner || isStalledByRequest(status))
  const phase = phaseEvent && typeof fields.phase === 'string' ? fields.phase : undefined
  const changes = hasEvents
    ? transitions(store.record, { ...recordStatus(status), phase, error })
    : []
  const kubeEvents = changes.map(
    ({ about, type, reason, message }): KubeEvent => ({
      about: eventTarget(object),
      type,
      reason: (about === 'phase' ? phaseEvent : eventReasons?.[reason as Reason]) ?? reason,
      message,
    }),
  )
  return { ...write, ...owner?.route, kubeEvents }
}

/** A rollout with no owner has its events on its namespace, and in it. */
export function eventTarget({ owner, namespace, name }: ListedObject): ObjectReference {
  return (
    owner ?? { resource: NAMESPACES, metadata: { name: namespace ?? name, namespace, uid: '' } }
  )
}
