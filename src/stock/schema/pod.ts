/** As much of a pod, and of a pod template, as tells why a pod does not serve. */
import * as z from 'zod'
import { fingerprint } from '../../kube/json.ts'
import { strings } from '../../kube/object.ts'
import { conditions, count, listOf, metadata, quantities, text, time } from './basics.ts'

/** Loose, as are the other items of lists that a patch has to repeat whole. */
const reference = z
  .looseObject({
    name: text,
    secretName: text,
    key: text,
    optional: z.boolean().nullish(),
    items: z.array(z.looseObject({ key: z.string() })).nullish(),
  })
  .optional()
export type ReferenceField = NonNullable<z.infer<typeof reference>>

const probe = z
  .object({
    initialDelaySeconds: count,
    periodSeconds: z.number().default(10),
    failureThreshold: z.number().default(3),
  })
  .optional()

const container = z.object({
  name: z.string(),
  image: text,
  env: listOf(
    z.object({
      name: z.string(),
      valueFrom: z.object({ secretKeyRef: reference, configMapKeyRef: reference }).optional(),
    }),
  ).transform((variables) => variables.filter(({ valueFrom }) => valueFrom)),
  envFrom: listOf(z.looseObject({ secretRef: reference, configMapRef: reference })),
  resources: z.object({ requests: quantities, limits: quantities }).prefault({}),
  readinessProbe: probe,
  startupProbe: probe,
})
export type Container = z.infer<typeof container>

const requirements = listOf(
  z.object({ key: z.string(), operator: z.string(), values: listOf(z.string()) }),
)
const nodeTerms = z.object({
  nodeSelectorTerms: listOf(
    z.object({ matchExpressions: requirements, matchFields: requirements }),
  ),
})

const podSpec = z.object({
  nodeName: text,
  schedulerName: text,
  nodeSelector: strings.default({}),
  affinity: z
    .looseObject({
      nodeAffinity: z
        .object({ requiredDuringSchedulingIgnoredDuringExecution: nodeTerms.optional() })
        .optional(),
    })
    .optional(),
  topologySpreadConstraints: z.unknown().optional(),
  tolerations: listOf(
    z.object({
      key: text,
      operator: text,
      value: text,
      effect: text,
      tolerationSeconds: z.number().nullish(),
    }),
  ),
  schedulingGates: listOf(z.object({ name: z.string() })),
  readinessGates: listOf(z.object({ conditionType: z.string() })),
  imagePullSecrets: listOf(z.object({ name: text })),
  initContainers: listOf(container),
  containers: listOf(container),
  volumes: listOf(
    z.object({
      name: z.string(),
      secret: reference,
      configMap: reference,
      projected: z
        .object({ sources: listOf(z.looseObject({ secret: reference, configMap: reference })) })
        .optional(),
      persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
      ephemeral: z.object({}).optional(),
      emptyDir: z.object({}).optional(),
    }),
  ),
})
/** A template's spec has a `digest` of all its fields, the unread ones too. */
export type PodSpec = z.infer<typeof podSpec> & { digest?: string }

export const HASH_LABEL = 'pod-template-hash'

/** Two templates have the same `digest` if a controller takes them for one revision. */
export const templateSchema = z
  .object({
    metadata: z
      .object({ labels: strings.default({}), annotations: strings.default({}) })
      .prefault({}),
    spec: z.record(z.string(), z.unknown()).default({}),
  })
  .transform(({ metadata: { labels, annotations }, spec }) => ({
    digest: fingerprint([{ ...labels, [HASH_LABEL]: '' }, annotations, spec]),
    spec: { ...spec, digest: fingerprint(spec) } as unknown,
  }))
  .pipe(z.object({ digest: z.string(), spec: podSpec.extend({ digest: z.string() }) }))
  .prefault({})
export type Template = z.infer<typeof templateSchema>

const state = z
  .object({
    waiting: z.object({ reason: text, message: text }).nullish(),
    running: z.object({ startedAt: time }).nullish(),
    terminated: z
      .object({ exitCode: count, reason: text, message: text, startedAt: text, finishedAt: text })
      .nullish(),
  })
  .prefault({})
const containerStatus = z.object({
  name: z.string(),
  image: text,
  ready: z.boolean().nullish(),
  started: z.boolean().nullish(),
  restartCount: count,
  state,
  lastState: state,
})
export type ContainerStatus = z.infer<typeof containerStatus>

export const podSchema = z.object({
  metadata,
  spec: podSpec.prefault({}),
  status: z
    .object({
      phase: text,
      reason: text,
      message: text,
      startTime: time,
      nominatedNodeName: text,
      conditions,
      initContainerStatuses: listOf(containerStatus),
      containerStatuses: listOf(containerStatus),
    })
    .prefault({}),
})
export type Pod = z.infer<typeof podSchema>
