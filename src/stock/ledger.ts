/** Turns what was found about a stock object into the ledger that Headroom's own rollouts have. */
import {
  blankFigures,
  composeMessage,
  describeBudgetCause,
  describeRemedy,
  type Figures,
  type Remedy,
} from '../budget/index.ts'
import { timestamp } from '../kube/object.ts'
import type { Rollout } from '../protocol/api.ts'
import { type Finding, isStuck } from './finding.ts'
import { formatSteps } from './kubectl.ts'
import { STOCK_REASONS, type StockReason } from './reasons.ts'
import type { StockMetadata } from './schema/index.ts'

export type StockRollout = Omit<Rollout, 'controller'> & { controller: 'stock' }

export interface Assessment {
  kind: string
  metadata: StockMetadata
  figures: Partial<Figures> & { updated?: number }
  /** Where it stands, in a sentence or two. */
  summary: string
  findings: Finding[]
  notes: string[]
  /** It is `Complete` for this reason, and any findings are only what would hold it. */
  restsAs?: StockReason
}

/** Where the object was read, and the flags that take kubectl there. */
export interface Origin {
  cluster: string
  kubectlFlags: readonly string[]
}

const BY_NAME = new Intl.Collator('en', { numeric: true })
const GRAVITY = ['Failed', 'Stalled', 'Paused', 'Waiting', 'Progressing']
/** A way out is a command for at most this many members. The next look gives it for the rest. */
export const MOST_MEMBERS = 20

export function writeLedger(assessment: Assessment, origin: Origin): StockRollout {
  const { kind, metadata, figures, summary, notes, restsAs } = assessment
  const findings = sortFindings(assessment.findings)
  const [gravest] = restsAs ? [] : findings
  const known = Object.entries(figures).filter(([, figure]) => figure !== undefined)
  const holders = findings.map(({ member, state, why, until }) => {
    return { member, state, reason: why, until }
  })
  const remedies = listRemedies(findings, origin)
  const waysOut = remedies.map(describeRemedy)
  const held = holders.length > 0 ? [describeBudgetCause({ type: 'Holders', holders })] : []
  return {
    cluster: origin.cluster,
    controller: 'stock',
    kind,
    namespace: metadata.namespace ?? null,
    name: metadata.name,
    generation: metadata.generation ?? null,
    observed: 'Kubernetes runs it',
    verdict: gravest?.verdict ?? 'Complete',
    reason:
      gravest?.verdict === 'Progressing'
        ? 'Progressing'
        : (gravest?.reason ?? restsAs ?? 'Complete'),
    message: composeMessage([summary, ...held, ...notes], waysOut),
    summary,
    ...blankFigures(),
    ...Object.fromEntries(known),
    unknownFigures: Object.keys(blankFigures()).filter(
      (name) => !known.some(([one]) => one === name),
    ),
    holders: holders.map(({ until, ...holder }) => ({
      ...holder,
      until: until === undefined ? null : timestamp(until),
    })),
    moves: [],
    stages: [],
    abandoned: [],
    notes,
    waysOut,
    remedies,
  }
}

/** The gravest first. */
export function sortFindings(findings: readonly Finding[]): Finding[] {
  return findings.toSorted(
    (a, b) =>
      GRAVITY.indexOf(a.verdict) - GRAVITY.indexOf(b.verdict) ||
      STOCK_REASONS.indexOf(a.reason) - STOCK_REASONS.indexOf(b.reason) ||
      BY_NAME.compare(a.member, b.member),
  )
}

/** What is merely on its way needs no way out, and a pause is not to be lifted on a release that is broken. */
function listRemedies(findings: Finding[], { kubectlFlags }: Origin): Remedy[] {
  const silent = findings.some(isStuck) ? ['Progressing', 'Paused'] : ['Progressing']
  const fixes = findings
    .flatMap(({ verdict, fixes }) => (silent.includes(verdict) ? [] : fixes))
    .sort((a, b) => Number(a.onlyLooks ?? false) - Number(b.onlyLooks ?? false))
  return [...Map.groupBy(fixes, ({ advice }) => advice).values()].flatMap((alike) => {
    if (!alike[0]) return []
    const { steps: _, onlyLooks, ...remedy } = alike[0]
    const steps = alike.slice(0, onlyLooks ? 1 : MOST_MEMBERS).flatMap((fix) => fix.steps ?? [])
    return steps.length > 0 ? { ...remedy, command: formatSteps(steps, kubectlFlags) } : remedy
  })
}
