/** What a SandboxTemplate asks for: protection, a drain delay and a budget. */
import * as z from 'zod'
import {
  type Amount,
  annotationSettings,
  type Failure,
  MANAGED,
  type ObjectReference,
  rejected,
} from '../../engine/contract/index.ts'
import { describeIssues } from '../../kube/errors.ts'
import { isRecord } from '../../kube/json.ts'
import type { KubeObject, Resource } from '../../kube/object.ts'
import { GROUP } from '../../protocol/names.ts'
import { TEMPLATES, templateSpec } from './schema.ts'

const DRAIN_DELAY_SECONDS = 600
const DEADLINE_SECONDS = 300

/** What a template asks for, within the operator's cap. */
export interface Terms {
  /** Undefined if the template is missing or unclear: a claim then stays as it is. */
  enabled: boolean | undefined
  drainDelay: number
  /** How long a released sandbox may hold its slot. */
  deadline: number
  maxUnavailable: Amount
  /** The failure names the field. The defaults apply meanwhile, so a typo exposes no sandbox. */
  invalid?: { template: ObjectReference; failure: Failure }
}

const settings = annotationSettings(
  'disruption-control',
  'max-drain-delay-seconds',
  'max-unavailable',
  'progress-deadline-seconds',
).refine((found) => found['progress-deadline-seconds'] !== 0, {
  path: [`${GROUP}/progress-deadline-seconds`],
  message: 'must be at least 1',
})
const templateSchema = z.object({
  metadata: z.object({ annotations: settings }),
  spec: templateSpec.optional(),
})

export function readTerms(template: KubeObject | undefined, capSeconds = Infinity): Terms {
  const parsed = template && templateSchema.safeParse(template)
  const asked = parsed?.data?.metadata.annotations ?? {}
  const delay = asked['max-drain-delay-seconds'] ?? DRAIN_DELAY_SECONDS
  const deadline = asked['progress-deadline-seconds'] ?? DEADLINE_SECONDS
  const enabled = template && optsIn(template)
  const issues = enabled !== false && parsed?.error && describeIssues(parsed.error)
  return {
    enabled,
    drainDelay: Math.min(delay, capSeconds) * 1000,
    // A slot that is held for ever would be a way round the cap.
    deadline: Math.min(deadline, Math.max(capSeconds, DEADLINE_SECONDS)) * 1000,
    maxUnavailable: asked['max-unavailable'] ?? 1,
    invalid:
      template && issues
        ? {
            template: { resource: TEMPLATES[0] as Resource, metadata: template.metadata },
            failure: rejected(issues),
          }
        : undefined,
  }
}

function optsIn({ metadata: { annotations }, spec }: KubeObject): boolean | undefined {
  if (annotations?.[MANAGED] === 'false') return false
  const field = (isRecord(spec) ? spec.enableDisruptionControl : undefined) ?? false
  const annotation = annotations?.[`${GROUP}/disruption-control`] ?? 'false'
  if (field === true || annotation === 'true') return true
  return field === false && annotation === 'false' ? false : undefined
}
