import type { Action, Notice } from '../../engine/contract/controller.ts'
import { canonicalJson, isRecord, type JsonObject, wouldChange } from '../../kube/json.ts'
import { patch, type Write } from '../../kube/write.ts'
import { DEADLINE_EXCEEDED, patchedTemplate, type Target } from './classify.ts'
import { hasFinalizer, type Op, type Settings } from './op.ts'
import {
  FAILED_LABEL,
  hasSucceeded,
  OP_LABEL,
  RECORD,
  RESUME_TRIGGER,
  type Sandbox,
  type UpgradeRecord,
} from './sandbox.ts'
import { FINALIZER, SANDBOXES } from './schema.ts'

/** The budgeted write. Policy and template go together: a template alone would skip the hooks. */
export function start({ sandbox }: Target, op: Op, settings: Settings, now: number): Action {
  const { metadata, spec } = sandbox
  const mustResume = sandbox.phase === 'Paused'
  const changes = {
    upgradePolicy: { type: settings.type },
    lifecycle: difference(spec.lifecycle, settings.lifecycle),
    template: mustResume ? undefined : templateChange(sandbox, settings),
  }
  const write = patch(SANDBOXES, metadata, {
    metadata: {
      labels: { [OP_LABEL]: op.metadata.name, [FAILED_LABEL]: null },
      annotations: {
        [RESUME_TRIGGER]: mustResume ? 'true' : null,
        [RECORD]: canonicalJson({ ...recordOf(sandbox, op, now), patched: !mustResume }),
      },
    },
    spec: mustResume || wouldChange(spec, changes) ? changes : nudge(spec),
  })
  const message = `${mustResume ? 'Resuming' : 'Upgrading'} sandbox ${metadata.name}.`
  return { ...write, events: [notice(op, 'Normal', 'SandboxUpgrading', message)] }
}

/** The second step for a paused sandbox. It has held its slot since the first. */
export function patchResumed({ sandbox }: Target, op: Op, settings: Settings, now: number): Action {
  const record = canonicalJson({ ...recordOf(sandbox, op, now), patched: true })
  const write = patch(SANDBOXES, sandbox.metadata, {
    metadata: { annotations: { [RESUME_TRIGGER]: null, [RECORD]: record } },
    spec: { template: templateChange(sandbox, settings) },
  })
  const message = `Upgrading sandbox ${sandbox.metadata.name}, which has resumed.`
  return { ...write, events: [notice(op, 'Normal', 'SandboxUpgrading', message)] }
}

/** Notes how an upgrade stands. The write is conditional, so each failure is announced once. */
export function noteResult(target: Target, op: Op, now: number): Action[] {
  const { sandbox, stage } = target
  if (stage === 'candidate' || stage === 'skipped') return []
  const result = stage === 'updating' || stage === 'resumed' ? undefined : stage
  const isLabelled = sandbox.metadata.labels?.[FAILED_LABEL] !== undefined
  const isNews = sandbox.record?.result !== result
  if (!isNews && isLabelled === (result === 'failed')) return []

  const record = sandbox.record ?? { op: op.metadata.name, uid: op.metadata.uid, at: now }
  const write = patch(SANDBOXES, sandbox.metadata, {
    metadata: {
      labels: { [FAILED_LABEL]: result === 'failed' ? 'true' : null },
      annotations: {
        [RECORD]: canonicalJson({ ...record, result }),
        // One that timed out while resuming would otherwise wait for its template for ever.
        [RESUME_TRIGGER]: result && null,
      },
    },
    spec: result && result !== 'failed' ? { upgradePolicy: null } : undefined,
  })
  const isNewFailure = isNews && target.stage === 'failed'
  return [{ ...write, events: isNewFailure ? [failure(sandbox, target.why, op)] : [] }]
}

/** Takes an op's marks off a sandbox. An upgrade that is under way keeps its policy, and goes on. */
export function release(sandbox: Sandbox): Write {
  return patch(SANDBOXES, sandbox.metadata, {
    metadata: {
      labels: { [OP_LABEL]: null },
      annotations: { [RESUME_TRIGGER]: null, [RECORD]: null },
    },
    spec: hasSucceeded(sandbox) ? { upgradePolicy: null } : undefined,
  })
}

export function setFinalizer(op: Op, isWanted: boolean): Write[] {
  if (hasFinalizer(op) === isWanted) return []
  const others = (op.metadata.finalizers ?? []).filter((finalizer) => finalizer !== FINALIZER)
  const finalizers = isWanted ? [...others, FINALIZER] : others
  return [patch(op.resource, op.metadata, { metadata: { finalizers } })]
}

export function notice(op: Op, type: Notice['type'], reason: string, message: string): Notice {
  return { about: { resource: op.resource, metadata: op.metadata }, type, reason, message }
}

function failure({ metadata, upgrading }: Sandbox, why: string, op: Op): Notice {
  const detail = why === DEADLINE_EXCEEDED ? upgrading?.reason : upgrading?.message
  const message = `Sandbox ${metadata.name} failed to upgrade: ${why}${detail ? ` (${detail})` : ''}.`
  return notice(op, 'Warning', 'SandboxUpgradeFailed', message)
}

function recordOf({ metadata, upgrading, podUid }: Sandbox, op: Op, now: number): UpgradeRecord {
  const showsSuccess = upgrading?.reason === 'Succeeded' && podUid
  return {
    op: op.metadata.name,
    uid: op.metadata.uid,
    at: now,
    generation: metadata.generation,
    earlier: showsSuccess ? { pod: podUid, time: upgrading.lastTransitionTime } : undefined,
  }
}

/** Fields of a Sandbox that mean the same whether they are absent or have these values. */
const BLANKS = { paused: false, persistentContents: [], volumeClaimTemplates: [], runtimes: [] }

/**
 * A change of spelling only. A retry that asks for just what the sandbox has would not move its
 * generation, and then a second failure could not be told from the first.
 */
function nudge(spec: JsonObject): JsonObject {
  for (const [field, blank] of Object.entries(BLANKS)) {
    if (spec[field] === undefined) return { [field]: blank }
    if (canonicalJson(spec[field]) === canonicalJson(blank)) return { [field]: null }
  }
  return {}
}

function templateChange(sandbox: Sandbox, settings: Settings): unknown {
  return difference(sandbox.spec.template, patchedTemplate(sandbox, settings))
}

/** The JSON merge patch that turns one value into another. Undefined if they are equal. */
function difference(before: unknown, after: unknown): unknown {
  if (canonicalJson(before) === canonicalJson(after)) return undefined
  if (!isRecord(before) || !isRecord(after)) return after ?? null
  const [was, is] = [new Map(Object.entries(before)), new Map(Object.entries(after))]
  const fields = [...new Set([...was.keys(), ...is.keys()])]
  return Object.fromEntries(fields.map((key) => [key, difference(was.get(key), is.get(key))]))
}
