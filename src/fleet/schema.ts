/** The FleetRollout and FleetBinding kinds, with their labels and annotations. */
import * as z from 'zod'
import { amount, count } from '../engine/contract/index.ts'
import { conditionSchema } from '../kube/conditions.ts'
import { metadataSchema, type Resource, strings } from '../kube/object.ts'
import { selectorSchema } from '../kube/selector.ts'
import { stageSchema } from '../protocol/api.ts'
import { historyEntrySchema } from '../protocol/history.ts'
import { dnsLabel, GROUP } from '../protocol/names.ts'
import { healthCheckSchema } from '../workloads/expressions.ts'
import { sourceStatusSchema } from './source-status.ts'
import { windowSchema } from './windows.ts'

const ours = (kind: string, plural: string): Resource => ({
  group: GROUP,
  version: 'v1alpha1',
  kind,
  plural,
  namespaced: false,
})
export const ROLLOUTS = ours('FleetRollout', 'fleetrollouts')
export const BINDINGS = ours('FleetBinding', 'fleetbindings')

/** The most that `spec.manifests` holds. A larger release is named by `spec.source`. */
export const MAX_MANIFESTS = 200
/** Of all that a revision holds itself, `manifests` included, as compact JSON in UTF-8. */
export const MAX_CONTENT_BYTES = 512 * 1024

export const ROLLOUT_LABEL = `${GROUP}/rollout`
export const CLUSTER_LABEL = `${GROUP}/cluster`
export const REVISION_LABEL = `${GROUP}/revision`
/** The condition of a binding that says what serves in its cluster. */
export const SERVING = 'Serving'
/** The condition of a binding that names what has been edited there, and left so. */
export const DRIFTED = 'Drifted'
/** The condition of a binding that is true while a freeze keeps its cluster from a write. */
export const FROZEN = 'Frozen'
/** The condition of a binding whose pods cannot start or keep crashing. The budget does not go by it. */
export const PODS_FAILING = 'PodsFailing'
/** On a FleetRollout: what its author says of the release. Each revision keeps a copy. */
export const MESSAGE = `${GROUP}/message`
/** On a binding: since when its cluster has been missing from the configuration. */
export const UNLISTED_SINCE = `${GROUP}/unlisted-since`
export const FINALIZER = `${GROUP}/fleet`

/*
 * Approvals and undo are annotations on the FleetRollout, so applying its spec again neither grants
 * nor loses one. Each names what it is for, and the hub drops it once that is no longer current.
 */

/** `<prefix><stage>: <status.revision>` approves one stage for one revision. */
export const STAGE_APPROVAL_PREFIX = `approval.${GROUP}/`
/** Approves a mass removal. Its value is a digest of the revision and the clusters that stay. */
export const REMOVAL_APPROVAL = `${GROUP}/removal-approval`
/**
 * `<revision>` lets that revision skip soaks and stage approvals. An undo is one patch that sets
 * this, and copies that revision's {@link ReleaseContent} into the spec as it is, so that it hashes
 * to the same name.
 */
export const UNDO = `${GROUP}/undo`

/** It becomes a label's value. */
export const rolloutName = z
  .string()
  .regex(
    /^[a-z0-9](?:[-a-z0-9.]{0,61}[a-z0-9])?$/,
    'must be at most 63 lower-case letters, digits, hyphens and dots',
  )

/** kubectl reads a null value as an empty one. */
const marks = z.record(z.string(), z.string().nullable()).nullish()

export const manifestSchema = z.looseObject({
  apiVersion: z.string().regex(/^(?:[a-z0-9][-a-z0-9.]*\/)?[a-z0-9]+$/, 'is not an API version'),
  kind: z.string().regex(/^[A-Za-z][A-Za-z0-9]*$/, 'is not a kind'),
  metadata: z.looseObject({
    // Any one segment of a path. Each kind has its own rule, and that of RBAC is the widest.
    name: z.string().regex(/^(?!\.\.?$)[^/%\p{Cc}]{1,253}$/u, 'is not a valid name'),
    // It is checked once any variable in it has its value.
    namespace: z.string().nullish(),
    labels: marks,
    annotations: marks,
  }),
})
export type Manifest = z.infer<typeof manifestSchema>

const digestSchema = z
  .string()
  .regex(/^sha256:[0-9a-f]{64}$/, 'must be sha256: and 64 hexadecimal digits')

const pointer = z.string().regex(/^(?:\/(?:[^~/]|~[01])*)*$/, 'is not a JSON Pointer')

const operationSchema = z.discriminatedUnion('op', [
  z.strictObject({ op: z.enum(['add', 'replace', 'test']), path: pointer, value: z.unknown() }),
  z.strictObject({ op: z.enum(['move', 'copy']), path: pointer, from: pointer }),
  z.strictObject({ op: z.literal('remove'), path: pointer }),
])
export type Operation = z.infer<typeof operationSchema>

function buildSpecSchema(object: typeof z.strictObject) {
  const selector = object(selectorSchema.shape)
  const override = object({
    clusterSelector: selector.optional().describe('Default: every cluster.'),
    target: object({ kind: z.string(), name: z.string(), namespace: z.string().optional() }),
    patch: z
      .array(operationSchema.meta({ opaque: true }))
      .max(100)
      .optional()
      .describe('A JSON Patch.'),
    merge: z
      .record(z.string(), z.unknown())
      .meta({ opaque: true })
      .optional()
      .describe('A strategic merge patch, in place of patch.'),
  })
  const ignored = object({
    kind: z.string(),
    name: z.string().optional().describe('Default: every object of the kind.'),
    namespace: z.string().optional(),
    paths: z.array(pointer.min(2)).min(1).max(50).describe('JSON Pointers.'),
  })
  const stage = object({
    name: dnsLabel,
    clusterSelector: selector.optional().describe('Default: every cluster in no earlier stage.'),
    soakSeconds: count.default(0).describe('How long it must be healthy before the next starts.'),
    approval: z.boolean().default(false).describe('It starts only once it is approved.'),
    windows: z
      .array(object(windowSchema.shape))
      .max(20)
      .optional()
      .describe('Its clusters are changed only while one of these is open. Default: at any time.'),
  })
  return object({
    clusterSelector: selector.optional().describe('Default: every cluster of this hub.'),
    numberOfClusters: count.optional().describe('Picks this many, and keeps the pick stable.'),
    // The fields that are new since format 1 have no default, which an older Worker would refuse.
    manifests: z
      .array(manifestSchema.meta({ opaque: true }))
      .max(MAX_MANIFESTS)
      .optional(),
    source: object({
      digest: digestSchema.optional().describe('The content that headroom wrap has put in chunks.'),
      oci: object({
        url: z.string().describe('oci://HOST/REPOSITORY:TAG, or with @sha256:DIGEST.'),
        undo: object({ pulledAt: z.string(), digest: digestSchema })
          .optional()
          .describe('From headroom undo: the content to release in the place of that one pull.'),
      })
        .optional()
        .describe('In place of digest: an artifact to pull the manifests from.'),
    })
      .optional()
      .describe('In place of manifests.'),
    overrides: z.array(override).max(100).optional(),
    targetNamespace: dnsLabel.optional().describe('For objects that name none. Default: default.'),
    substitute: z.boolean().optional().describe("Fills in each cluster's name, labels and vars."),
    ignoreFields: z
      .array(ignored)
      .max(100)
      .optional()
      .describe('Fields that are set when an object is created, and never afterwards.'),
    healthCheckExprs: z
      .array(object(healthCheckSchema.shape))
      .max(50)
      .optional()
      .describe('CEL expressions that judge the health of a kind.'),
    dependsOn: z
      .array(rolloutName)
      .max(50)
      .optional()
      .describe('Rollouts that must be healthy in a cluster before it gets this one.'),
    drift: z
      .enum(['Correct', 'Warn'])
      .optional()
      .describe('What becomes of an edit made in a cluster. Default: Correct.'),
    paused: z.boolean().default(false),
    adopt: z.boolean().default(false).describe('Takes over objects that already exist.'),
    deletionPolicy: z
      .enum(['Orphan', 'Delete'])
      .default('Orphan')
      .describe('What deleting this rollout does to the workloads.'),
    strategy: object({
      maxUnavailable: amount.default(1).meta({ 'x-kubernetes-int-or-string': true }),
      maxSurge: amount.default('25%').meta({ 'x-kubernetes-int-or-string': true }),
      maxFailures: count.default(0),
      minReadySeconds: count.default(0),
      progressDeadlineSeconds: count.min(1).default(600),
      deletionTimeoutSeconds: count.default(300),
      unreachableTimeoutSeconds: count.default(900),
      onFailure: z
        .enum(['Stop', 'Undo'])
        .optional()
        .describe('Undo takes a failed release back to the last good revision. Default: Stop.'),
      stages: z.array(stage).max(50).optional().describe('Clusters in no stage go last.'),
    }).prefault({}),
  })
}

export const specSchema = buildSpecSchema(z.strictObject)
export type FleetSpec = z.infer<typeof specSchema>
/** The CRD keeps unknown fields so that they can be refused: a pruned selector would match all. */
export const storedSpecSchema: z.ZodType = buildSpecSchema(z.looseObject as typeof z.strictObject)

/** For a list that leaves out the one field that may be large. */
export const SPEC_WITHOUT_MANIFESTS = Object.keys(specSchema.shape).flatMap((field) =>
  field === 'manifests' ? [] : `spec.${field}`,
)

/** The fields of the spec that decide what a cluster gets, and how that is judged. */
export const CONTENT_FIELDS = {
  manifests: true,
  source: true,
  overrides: true,
  targetNamespace: true,
  substitute: true,
  ignoreFields: true,
  healthCheckExprs: true,
} as const

/**
 * What a revision holds. It is the `data` of an immutable ControllerRevision in the hub's
 * `headroom-system`, whose name is the revision's.
 */
export const contentSchema = z.object({
  ...specSchema.pick(CONTENT_FIELDS).shape,
  source: z.strictObject({ digest: digestSchema }).optional(),
})
export type ReleaseContent = z.infer<typeof contentSchema>
export type Override = NonNullable<ReleaseContent['overrides']>[number]

/**
 * A field that is empty is left out, so that it makes the same revision as one that is absent. So is
 * an OCI source: for a rollout on a hub, use `resolveContent`.
 */
export function pickContent(spec: Pick<FleetSpec, keyof typeof CONTENT_FIELDS>): ReleaseContent {
  const fields = Object.entries({ ...spec, source: spec.source?.digest && spec.source }).filter(
    ([field, value]) => field in CONTENT_FIELDS && (Array.isArray(value) ? value.length : value),
  )
  return Object.fromEntries(fields)
}

/** To grant it, set `annotation` to `value` on the FleetRollout. */
const approvalSchema = z.object({
  stage: z.string().optional().describe('Absent for a mass removal.'),
  annotation: z.string(),
  value: z.string(),
  message: z.string().describe('What approving would do.'),
})
export type Approval = z.infer<typeof approvalSchema>

const shownFreezeSchema = z.object({
  reason: z.string(),
  until: z.string().optional().describe('Absent if it lasts until it is lifted.'),
  clusters: z.array(z.string()).describe("Those of the rollout's clusters that it covers."),
})

/** It describes the spec only while `observedGeneration` is the rollout's generation. */
export const statusSchema = z
  .object({
    observedGeneration: z.int(),
    revision: z.string().describe('The revision of the spec. Absent while the spec is refused.'),
    targetRevision: z
      .string()
      .describe("The revision that clusters are taken to, while that is not the spec's."),
    lastGoodRevision: z.string().describe('The last revision whose rollout was complete.'),
    previousGoodRevision: z.string().describe('The good revision before that one.'),
    clusters: z.int().describe('How many clusters should have it.'),
    updatedClusters: z.int().describe('How many are healthy on the revision.'),
    availableClusters: z.int(),
    stage: z.string().describe('The first stage that has not passed.'),
    stages: z.array(stageSchema),
    pendingApprovals: z.array(approvalSchema).describe('What it is waiting for now.'),
    history: z.array(historyEntrySchema).describe('The last ten releases, newest first.'),
    freezes: z.array(shownFreezeSchema).describe('The freezes that are in force for it.'),
    source: sourceStatusSchema.describe('What has been pulled from spec.source.oci.'),
    conditions: z.array(conditionSchema),
  })
  .partial()
export type FleetStatus = z.infer<typeof statusSchema>

/** Where an undo goes: to the last good revision, or if the spec is that one, the one before. */
export function undoTarget(status: FleetStatus): string | undefined {
  const { revision, lastGoodRevision, previousGoodRevision } = status
  return revision === lastGoodRevision ? previousGoodRevision : lastGoodRevision
}

export const bindingSpecSchema = z.object({
  rollout: z.string(),
  rolloutUid: z.string().default(''),
  cluster: z.string(),
  clusterLabels: strings
    .default({})
    .describe('As at changedAt, for commands with no cluster list.'),
  revision: z.string(),
  overrides: z.array(count).default([]).describe("Which of the revision's overrides apply here."),
  takeOver: z
    .enum(['Nothing', 'Own', 'Any'])
    .default('Nothing')
    .describe(
      'Which existing objects it may change. It counts only for the generation that a move made.',
    ),
  changedAt: z.string().describe('When it was given the revision.'),
  withdrawnAt: z.string().optional().describe('When the cluster was told to remove the objects.'),
})
export type BindingSpec = z.infer<typeof bindingSpecSchema>

export const bindingStatusSchema = z
  .object({
    observedGeneration: z.int(),
    healthyGeneration: z.int().describe('The last generation that was ever healthy.'),
    state: z.enum(['Healthy', 'Progressing', 'Down', 'Failed', 'Occupied', 'Unreachable']),
    since: z.string().describe('When it entered this state.'),
    message: z.string(),
    relapses: z
      .object({ count: z.int(), since: z.string() })
      .describe(
        'How often its pods have crashed since this generation was healthy, and from when last.',
      ),
    occupant: z
      .object({ needs: z.enum(['Own', 'Any']), serving: z.boolean() })
      .describe('While Occupied: the takeOver that would let it go on, and what is at stake.'),
    conditions: z.array(conditionSchema),
  })
  .partial()
export type BindingStatus = z.infer<typeof bindingStatusSchema>

export const bindingSchema = z.object({
  metadata: metadataSchema,
  spec: bindingSpecSchema,
  status: bindingStatusSchema.optional(),
})
export type Binding = z.infer<typeof bindingSchema>

/** A cluster's name has no dot, so no two pairs share a name. */
export function bindingName(rollout: string, cluster: string): string {
  return `${rollout}.${cluster}`
}
