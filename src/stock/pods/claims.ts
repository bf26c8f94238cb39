/** A pod that waits for a PersistentVolumeClaim, and why that claim has no volume. */
import { quantityValue } from '../../kube/quantity.ts'
import { detail } from '../../workloads/pod-causes.ts'
import { type Blame, type Fix, OTHERS_PATIENCE, stalledAfter } from '../finding.ts'
import { create, patch, target } from '../kubectl.ts'
import type { Claim, StorageClass } from '../schema/index.ts'
import { rollBack } from '../template-fixes.ts'
import type { View } from '../view.ts'
import { describeObject, type PodCase, type PodFault } from './state.ts'

const NO_PROVISIONER = 'kubernetes.io/no-provisioner'
const DEFAULT_CLASS = 'storageclass.kubernetes.io/is-default-class'
/** The binder looks at every claim this often. */
const BINDER_PERIOD = 15_000

/** Undefined if its claims are bound, or could not be read. */
export function diagnoseClaims(podCase: PodCase): PodFault | undefined {
  const { pod, view } = podCase
  if (view.gaps.claims) return undefined
  for (const { name: volume, persistentVolumeClaim, ephemeral } of pod.spec.volumes) {
    const name = ephemeral ? `${pod.metadata.name}-${volume}` : persistentVolumeClaim?.claimName
    const claim = view.find('claims', name, pod.metadata.namespace)
    if (!name || (claim?.status.phase === 'Bound' && !claim.metadata.deletionTimestamp)) continue
    const blame: Blame = (spec) =>
      spec.volumes.some((one) => one.persistentVolumeClaim?.claimName === name)
    const { problem, fixes, patience } = claim ? examine(claim, view) : examineAbsent(name, podCase)
    const why = `waits for its claim ${name}, which ${problem}`
    const cause = {
      reason: 'UnboundClaim' as const,
      why,
      fixes: [rollBack(podCase, blame), ...fixes],
    }
    const since = Math.max(pod.metadata.createdAt, claim?.metadata.createdAt ?? 0)
    // A claim that was made for this very pod is in no template, and a new pod would get it again.
    const isOwn = ephemeral || name === `${volume}-${pod.metadata.name}`
    return { ...stalledAfter(since + patience, view.now, cause), blame: isOwn ? undefined : blame }
  }
  return undefined
}

interface Examination {
  /** Completes a sentence that starts with the claim's name. */
  problem: string
  fixes: (Fix | undefined)[]
  patience: number
}

function examineAbsent(name: string, { pod }: PodCase): Examination {
  const metadata = { name, namespace: pod.metadata.namespace }
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }
  const steps = [create({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata, spec })]
  const advice = 'create the claim, here an empty one of 1Gi in the default class'
  return {
    problem: 'does not exist',
    fixes: [{ action: 'CreateClaim', advice, steps }],
    patience: BINDER_PERIOD,
  }
}

function examine(claim: Claim, view: View): Examination {
  const { metadata, spec, status } = claim
  const look = describeObject('pvc', metadata)
  if (metadata.deletionTimestamp || status.phase === 'Lost' || spec.volumeName) {
    const problem = metadata.deletionTimestamp
      ? 'is being deleted'
      : `cannot have its volume ${spec.volumeName}${detail(status.phase)}`
    const advice = 'restore its volume, or create the claim again'
    return { problem, fixes: [{ action: 'RestoreClaim', advice }, look], patience: BINDER_PERIOD }
  }
  const className = spec.storageClassName
  const storageClass = view.find('storageClasses', className ?? '')
  const warning = view
    .listEvents('PersistentVolumeClaim', metadata)
    .find(({ type }) => type === 'Warning')
  const size = spec.resources.requests.storage
  const addVolume = {
    action: 'AddVolume',
    advice: `create a PersistentVolume of ${size}${className ? ` in class ${className}` : ''}`,
  }
  const fixes = [offerVolume(claim, view), borrowClass(claim, view), addVolume, look]
  if (!className || storageClass?.provisioner === NO_PROVISIONER) {
    const problem = className
      ? `no volume of class ${className} fits, and that class makes none`
      : 'has no storage class, and no volume fits it'
    return { problem, fixes, patience: BINDER_PERIOD }
  }
  const isAbsent = view.gaps.storageClasses
    ? /storageclass.* not found/.test(warning?.message ?? '')
    : !storageClass
  if (isAbsent)
    return {
      problem: `asks for the storage class ${className}, and there is none of that name`,
      fixes,
      patience: BINDER_PERIOD,
    }
  const provisioner = storageClass?.provisioner ?? `of class ${className}`
  return {
    problem: `has not got a volume from the provisioner ${provisioner}${detail(warning?.message)}`,
    fixes: [
      { action: 'CheckController', advice: `get the provisioner ${provisioner} going` },
      offerVolume(claim, view),
      look,
    ],
    patience: OTHERS_PATIENCE,
  }
}

/** A free volume that would fit, but for its class. A claim's class cannot change once it is set. */
function offerVolume({ spec: wanted }: Claim, view: View): Fix | undefined {
  const storageClassName = wanted.storageClassName ?? ''
  const volume = view.lists.volumes.find(
    ({ spec, status }) =>
      status.phase === 'Available' &&
      (spec.storageClassName ?? '') !== storageClassName &&
      wanted.accessModes.every((mode) => spec.accessModes.includes(mode)) &&
      quantityValue(spec.capacity.storage ?? 0) >=
        quantityValue(wanted.resources.requests.storage ?? 0),
  )
  if (!volume) return undefined
  const advice = `give it the free volume ${volume.metadata.name}, by changing that volume's class`
  const steps = [patch(target('pv', volume.metadata), { spec: { storageClassName } })]
  return { action: 'OfferVolume', advice, steps }
}

/** Lets the default class, or else any class that makes volumes, serve the claim. */
function borrowClass({ metadata, spec }: Claim, view: View): Fix | undefined {
  const isDefault = (one: StorageClass): boolean =>
    one.metadata.annotations?.[DEFAULT_CLASS] === 'true'
  const dynamic = view.lists.storageClasses.filter(
    ({ provisioner }) => provisioner !== NO_PROVISIONER,
  )
  const model = dynamic.find(isDefault) ?? dynamic[0]
  const name = spec.storageClassName
  if (!model || name === '' || view.find('storageClasses', name ?? '')) return undefined
  const {
    metadata: { name: storageClassName },
    ...settings
  } = model
  if (!name) {
    const steps = [patch(target('pvc', metadata), { spec: { storageClassName } })]
    return {
      action: 'SetStorageClass',
      advice: `give the claim the class ${storageClassName}`,
      steps,
    }
  }
  const steps = [
    create({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name },
      ...settings,
    }),
  ]
  return {
    action: 'CreateStorageClass',
    advice: `create the class ${name}, as a copy of ${storageClassName}`,
    steps,
  }
}
