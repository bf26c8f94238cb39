/** The labels and annotations that put a pod under our PodDisruptionBudget. */
import { findController, type Metadata } from '../../kube/object.ts'
import { isFinished, podSchema, readReadiness } from '../../kube/pod.ts'
import { PODS } from '../../kube/resources.ts'
import { patch, type Write } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'
import { AGENTS } from './schema.ts'

const POLICY = 'sandbox-disruption-policy'
const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict'
export const PROTECTED = `${GROUP}/protected`
/** Lists the keys that we added, so that those of others are never changed or removed. */
const ADDED = `${GROUP}/added-keys`

/**
 * What the PDB selects. A pod template may carry the first label too, and upstream would put it
 * back if we removed it. The second is ours alone, so we can always let a pod go.
 */
export const GUARD_LABELS = { [POLICY]: 'HighlyAvailable', [PROTECTED]: 'true' }

const MARKS = [
  ...Object.entries(GUARD_LABELS).map(([key, value]) => ({ field: 'labels' as const, key, value })),
  { field: 'annotations' as const, key: SAFE_TO_EVICT, value: 'false' },
]
type Mark = (typeof MARKS)[number]

export interface SandboxPod {
  metadata: Metadata
  node: string | undefined
  ready: boolean
  /** Why it is not ready, if that is known. */
  fault: string | undefined
  /** The keys that upstream copies from the Sandbox. It undoes any change to them at once. */
  pinned: string[]
}

/** Undefined for a pod that belongs to no Sandbox and has none of our marks. */
export function parsePod(item: unknown): SandboxPod | undefined {
  const pod = podSchema.parse(item)
  const { metadata } = pod
  const isMarked = metadata.labels?.[PROTECTED] ?? metadata.annotations?.[ADDED]
  if (findController(metadata)?.kind !== 'Sandbox' && !isMarked) return undefined
  const { ready, fault } = readReadiness(pod)
  return {
    metadata,
    node: pod.spec?.nodeName,
    ready: ready && !metadata.deletionTimestamp,
    fault: isFinished(pod) ? pod.status?.phase : fault,
    pinned: ['labels', 'annotations'].flatMap(
      (field) => metadata.annotations?.[`${AGENTS}/propagated-${field}`]?.split(',') ?? [],
    ),
  }
}

/** Whether our PDB selects it. */
export function isGuarded({ metadata }: SandboxPod): boolean {
  return Object.entries(GUARD_LABELS).every(([key, value]) => metadata.labels?.[key] === value)
}

/** A label that someone else has set in such a way that we could not both protect and release it. */
export function contestedLabel(pod: SandboxPod): string | undefined {
  return MARKS.find(
    (mark) =>
      mark.field === 'labels' &&
      !isOursToSet(pod, mark) &&
      (mark.key === PROTECTED || pod.metadata.labels?.[mark.key] !== mark.value),
  )?.key
}

/** The write that gives a pod our marks, if it lacks any. */
export function mark(pod: SandboxPod): Write[] {
  const ours = MARKS.filter((mark) => isOursToSet(pod, mark))
  return change(pod, [
    ...ours,
    { field: 'annotations', key: ADDED, value: ours.map(({ key }) => key).join(',') },
  ])
}

/** The write that takes our marks off a pod, if it has any. */
export function unmark(pod: SandboxPod): Write[] {
  const ours = MARKS.filter((mark) => isOursToSet(pod, mark))
  const keys = [...ours, { field: 'annotations' as const, key: ADDED }]
  return change(
    pod,
    keys.map((mark) => ({ ...mark, value: null })),
  )
}

function isOursToSet({ metadata, pinned }: SandboxPod, { field, key }: Mark): boolean {
  if (pinned.includes(key)) return false
  const added = metadata.annotations?.[ADDED]?.split(',') ?? []
  return key === PROTECTED || added.includes(key) || metadata[field]?.[key] === undefined
}

function change(
  { metadata }: SandboxPod,
  wanted: { field: Mark['field']; key: string; value: string | null }[],
): Write[] {
  const changes: Partial<Record<Mark['field'], Record<string, string | null>>> = {}
  for (const { field, key, value } of wanted) {
    if ((metadata[field]?.[key] ?? null) !== value)
      changes[field] = { ...changes[field], [key]: value }
  }
  return Object.keys(changes).length > 0 ? [patch(PODS, metadata, { metadata: changes })] : []
}
