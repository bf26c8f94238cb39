/** The JSON that the API and the reading commands give. */
import * as z from 'zod'
import { historyEntrySchema } from './history.ts'
import { scopeSchema } from './message.ts'
import { controllerName, dnsLabel } from './names.ts'

export const resyncSchema = scopeSchema.extend({ cluster: dnsLabel.optional() })

export const acceptedSchema = z.object({
  clusters: z.array(z.string()).describe('The clusters that will be read again'),
})

export const rolloutQuerySchema = scopeSchema.extend({
  name: z.string().min(1).max(253).optional(),
})
export type RolloutQuery = z.infer<typeof rolloutQuerySchema>

export const VERDICTS = [
  'Complete',
  'Progressing',
  'Waiting',
  'Paused',
  'Stalled',
  'Failed',
] as const

export const stageSchema = z.object({
  name: z.string(),
  state: z.enum(['pending', 'awaiting-approval', 'rolling', 'soaking', 'passed']),
  failed: z.boolean().optional().describe('The release has failed here, and stays rolling'),
  updated: z.int().describe('Members that are healthy on the revision'),
  total: z.int(),
})
export type Stage = z.infer<typeof stageSchema>

const state = z.enum(['available', 'soaking', 'unknown', 'starting', 'down', 'failed', 'leaving'])

const standing = z.enum(['current', 'outdated', 'unwanted'])

/** One cluster of a fleet, as its hub knows it. */
const rolloutClusterSchema = z.object({
  name: z.string(),
  stage: z.string().optional(),
  revision: z.string().nullable().describe('The revision that it has been given, or null if none'),
  standing: standing
    .optional()
    .describe(
      "Current if it has what the rollout's revision gives it. Absent if that is not known",
    ),
  state: z.enum([...state.options, 'unreachable', 'stalled', 'absent']),
  since: z.string().optional().describe('When it entered this state, in RFC 3339'),
  detail: z.string().optional().describe('What the cluster last reported'),
  hasBeenHealthy: z.boolean().describe('Whether it has ever been healthy on that revision'),
  drift: z.string().optional().describe('What has been edited there, and left so'),
  arePodsFailing: z.boolean().optional().describe('Pods there cannot start, or keep crashing'),
})
export type RolloutCluster = z.infer<typeof rolloutClusterSchema>

/** What only some kinds of rollout have. */
const detailsSchema = z
  .object({
    clusters: z.array(rolloutClusterSchema).describe("Each of a fleet's clusters"),
    history: z.array(historyEntrySchema).describe('Its releases, newest first'),
    freezes: z.array(
      z.object({
        reason: z.string(),
        until: z.string().optional().describe('Absent if it lasts until it is lifted'),
        clusters: z.array(z.string()),
      }),
    ),
    approvals: z
      .array(
        z.object({
          stage: z.string().optional().describe('Absent for a mass removal'),
          message: z.string().describe('What approving would do'),
          command: z.string().optional().describe('It approves just this, and no later release'),
        }),
      )
      .describe('What it waits for a person to approve'),
  })
  .partial()
export type Details = z.infer<typeof detailsSchema>

const remedySchema = z.object({
  action: z.string().describe('Such as RollBack or RaiseMaxUnavailable'),
  advice: z.string(),
  member: z.string().optional(),
  field: z.string().optional().describe('The field or annotation to edit'),
  command: z.string().optional().describe('A command that does it, as typed'),
  costsAvailability: z.boolean().optional(),
})

/** One rollout, as the API and every reading command give it. Fields are only ever added. */
export const rolloutSchema = z.object({
  cluster: z.string(),
  controller: controllerName,
  kind: z.string(),
  namespace: z.string().nullable().describe('Null if it is cluster-scoped'),
  name: z.string(),
  generation: z.int().nullable().describe('The generation of the spec that this was computed from'),
  verdict: z.enum(VERDICTS),
  reason: z.string(),
  message: z.string(),
  summary: z
    .string()
    .optional()
    .describe('The message without the holders and ways out, which have fields of their own'),
  causes: z
    .array(z.object({ type: z.string(), message: z.string() }))
    .optional()
    .describe('The summary, one sentence at a time'),
  unread: z
    .boolean()
    .optional()
    .describe('Its members could not be read, so the verdict is about that and not about them'),
  unknownFigures: z
    .array(z.string())
    .optional()
    .describe('Figures that could not be worked out. They are given as 0, and mean nothing'),
  observed: z.string().nullable().describe('Why Headroom only observes it, or null if it acts'),
  revision: z.string(),
  target: z.int(),
  maxUnavailable: z.int(),
  maxSurge: z.int(),
  partition: z.int(),
  floor: z.int(),
  ceiling: z.int(),
  available: z.int(),
  total: z.int().describe('Members that count against the ceiling'),
  room: z.object({ down: z.int(), up: z.int() }),
  updated: z.int().optional().describe('The members that the summary counts as updated'),
  tally: z.array(z.object({ standing, state, count: z.int() })),
  holders: z.array(
    z.object({
      member: z.string(),
      state: z.enum([...state.options, 'absent']),
      reason: z.string().describe("Completes a sentence that starts with the member's name"),
      until: z.string().nullable().describe('When this changes without anyone acting, in RFC 3339'),
    }),
  ),
  moves: z.array(z.object({ action: z.enum(['create', 'update', 'delete']), member: z.string() })),
  stages: z.array(stageSchema),
  abandoned: z.array(z.string()),
  notes: z.array(z.string()),
  waysOut: z.array(z.string()),
  remedies: z.array(remedySchema).optional().describe('The ways out, as data'),
  ...detailsSchema.shape,
})
export type Rollout = z.infer<typeof rolloutSchema>

export const diffQuerySchema = z.strictObject({
  stage: z.string().min(1).max(63).optional().describe('Default: every cluster'),
})

/** What a fleet's release would change. Every value of a Secret is masked. */
export const diffSchema = z.object({
  revision: z.string().describe('The revision that clusters would be taken to'),
  groups: z.array(
    z.object({
      clusters: z.array(z.string()).describe('Those that would see just these changes'),
      effect: z.enum(['add', 'remove', 'update', 'none']),
      objects: z.array(
        z.object({
          action: z.enum(['create', 'update', 'run', 'delete', 'keep']),
          object: z.string(),
          note: z.string().optional(),
          patch: z.string().optional().describe('The hunks of a unified diff'),
        }),
      ),
      problems: z.array(z.string()).describe('Why these clusters would not take the release'),
    }),
  ),
  summary: z.array(z.string()),
  notes: z.array(z.string()),
  isCut: z.boolean().describe('Some patches or objects are left out, to keep it small'),
})
export type Diff = z.infer<typeof diffSchema>

/** Lists what could not be read, as a JSON array in URI encoding, beside the rollouts that could. */
export const PROBLEMS_HEADER = 'headroom-problems'

/** A cluster as the configuration lists it, less its address and the names of its secrets. */
export const clusterSummarySchema = z.object({
  name: z.string(),
  labels: z.record(z.string(), z.string()),
  manage: z.array(controllerName).describe("The controllers that may write to upstream's kinds"),
  hub: z.string().nullable().describe('The cluster whose FleetRollouts this one accepts'),
})
export type ClusterSummary = z.infer<typeof clusterSummarySchema>

/** A cluster as it was just read. */
export const clusterStateSchema = z.object({
  name: z.string(),
  readAt: z.string().describe("The Worker's clock, in RFC 3339"),
  reachable: z.boolean().describe('Whether any read of it succeeded'),
  heartbeat: z
    .object({
      at: z.string().nullable().describe('When a sweep last got to the end, or null if none has'),
      overdue: z.boolean(),
    })
    .nullable()
    .describe('Null if it could not be read, or if Headroom only observes and so keeps none'),
  problems: z.array(z.string()).describe('What could not be read'),
  incomplete: z
    .array(controllerName)
    .optional()
    .describe('The controllers whose reads failed. Rollouts of theirs may be missing'),
  rollouts: z.array(rolloutSchema),
})
export type ClusterState = z.infer<typeof clusterStateSchema>

export const errorSchema = z.object({ error: z.string() })
