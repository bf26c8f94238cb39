/**
 * How far a pod's update in place has come. It is kept on the pod in Kruise's two annotations and in
 * Kruise's form, so that either controller can finish an update that the other began.
 */
import * as z from 'zod'
import { fromBase64, toBase64 } from '../../kube/base64.ts'
import { parseJson } from '../../kube/json.ts'
import { type Metadata, parseTime, strings, timestamp } from '../../kube/object.ts'
import { type InPlaceChange, metadataPatchSchema, resourcesSchema } from './in-place-change.ts'
import { REVISION, revisionHashIn } from './names.ts'

const STATE_KEY = 'apps.kruise.io/inplace-update-state'
/** Holds the change from when the pod is given its new revision until that change is applied. */
const GRACE_KEY = 'apps.kruise.io/inplace-update-grace'

const byContainer = <Value extends z.ZodType>(value: Value) => z.record(z.string(), value)

const stateSchema = z.object({
  revision: z.string(),
  updateTimestamp: z.string().nullish(),
  /** The containers whose images were changed, as they were just before. */
  lastContainerStatuses: byContainer(
    z.object({
      imageID: z.string().optional(),
      /** Ours: the images of earlier updates that the kubelet had yet to report, and still may. */
      superseded: z.array(z.string()).optional(),
    }),
  ).nullish(),
  /** Ours: each container's restart count once the update has restarted it, or left it alone. */
  restartCounts: byContainer(z.int()).optional(),
  updateImages: z.boolean().optional(),
  updateResources: z.boolean().optional(),
  updateEnvFromMetadata: z.boolean().optional(),
  containerBatchesRecord: z
    .array(z.object({ timestamp: z.string(), containers: z.array(z.string()).nullish() }))
    .optional(),
  /** Kruise's later batches, which Headroom applies all at once. */
  nextContainerImages: strings.optional(),
  nextContainerResources: byContainer(resourcesSchema).optional(),
})
export type UpdateState = z.infer<typeof stateSchema>

const graceSchema = z.object({
  revision: z.string(),
  containerImages: strings.default({}),
  containerResources: byContainer(resourcesSchema).default({}),
  metaDataPatch: z
    .base64()
    .transform(fromBase64)
    .transform(parseJson)
    .pipe(z.object({ metadata: metadataPatchSchema.default({}) }))
    .optional(),
  graceSeconds: z.int32().default(0),
})

export interface UpdateRecord {
  state: UpdateState
  /** What has yet to be applied to the pod. */
  pending?: InPlaceChange & { graceSeconds: number }
}

/** Undefined if the pod has had no such update, and `unreadable` if nobody can tell what it runs. */
export function readUpdateRecord({
  labels,
  annotations,
}: Metadata): UpdateRecord | 'unreadable' | undefined {
  const [stateText, graceText] = [annotations?.[STATE_KEY], annotations?.[GRACE_KEY]]
  const state = stateText ? stateSchema.safeParse(parseJson(stateText)).data : undefined
  if (!graceText) return state && { state, pending: findLaterBatches(state) }

  const grace = graceSchema.safeParse(parseJson(graceText)).data
  const hash = revisionHashIn(labels?.[REVISION] ?? '')
  if (!state || !grace || revisionHashIn(grace.revision) !== hash) return 'unreadable'
  const { containerImages: images, containerResources: resources, graceSeconds } = grace
  const metadata = grace.metaDataPatch?.metadata ?? {}
  return { state, pending: { images, resources, metadata, graceSeconds } }
}

function findLaterBatches(state: UpdateState): UpdateRecord['pending'] {
  const { nextContainerImages: images = {}, nextContainerResources: resources = {} } = state
  if (Object.keys({ ...images, ...resources }).length === 0) return undefined
  return { images, resources, metadata: {}, graceSeconds: 0 }
}

/** When the change was applied or, until then, when the update began. */
export function findUpdateTime({ containerBatchesRecord, updateTimestamp }: UpdateState): number {
  return parseTime(containerBatchesRecord?.at(-1)?.timestamp ?? updateTimestamp) ?? 0
}

export function recordBatch(
  containers: string[],
  now: number,
): UpdateState['containerBatchesRecord'] {
  return [{ timestamp: timestamp(now), containers }]
}

/** A merge patch of the pod's annotations. */
export function encodeUpdateRecord({
  state,
  pending,
}: UpdateRecord): Record<string, string | null> {
  const grace = pending && {
    revision: state.revision,
    containerImages: pending.images,
    containerResources: pending.resources,
    metaDataPatch: toBase64(JSON.stringify({ metadata: pending.metadata })),
    graceSeconds: pending.graceSeconds,
  }
  return { [STATE_KEY]: JSON.stringify(state), [GRACE_KEY]: grace ? JSON.stringify(grace) : null }
}
