/** What to tell of a FleetRollout. Its history is latched, so a failure that was soon undone is told too. */
import {
  commandLine,
  formatExplain,
  type Notice,
  noticeTrouble,
  parseTime,
  type Reported,
  summarize,
} from '../../engine/contract/index.ts'
import { type Approval, statusSchema } from '../../fleet/schema.ts'
import { shorten } from '../../kube/errors.ts'
import type { HistoryEntry } from '../../protocol/history.ts'

/** A release's message must leave room for the cause. */
const LONGEST_TITLE = 200

export function notices(reported: Reported): Notice[] {
  const stored = statusSchema.safeParse(reported.stored).data ?? {}
  const { history = [], pendingApprovals = [], revision } = stored
  const past = history.flatMap((entry, age) => tellOfRelease(reported, entry, age === 0)).reverse()
  const present = tellOfTrouble(reported, history[0])
  const isPresent = ({ event, key }: Notice): boolean =>
    event === present?.event && key === present.key
  return [
    ...past.filter((notice) => !isPresent(notice)),
    ...(present ? [present] : []),
    ...pendingApprovals.map((approval) => askForApproval(reported.object.name, approval, revision)),
  ]
}

function tellOfTrouble(reported: Reported, latest: HistoryEntry | undefined): Notice | undefined {
  const trouble = noticeTrouble(reported)
  if (trouble?.event !== 'Failed' || !latest) return trouble
  // After a rollback the verdict stays Failed whatever happens. Any other reason is the way back's.
  if (latest.outcome === 'RolledBack') {
    const isStuck = trouble.reason !== 'RolledBack' && trouble.reason !== 'RollingBack'
    // The pass that records a rollback has yet to judge it.
    const hasBegun = trouble.revision === latest.returnedTo
    return isStuck && hasBegun ? { ...trouble, event: 'Stalled' } : undefined
  }
  // A failure that is both on record and still the case is one notice.
  const message = `${nameRelease(latest)} failed. ${trouble.message}`
  const at = parseTime(latest.failedAt)
  return { ...trouble, key: identify(latest), at, ...(latest.outcome === 'Failed' && { message }) }
}

function nameRelease({ message }: HistoryEntry): string {
  return message ? `The release "${shorten(message, LONGEST_TITLE)}"` : 'The release'
}

/** A revision may be released more than once. */
function identify({ revision, startedAt }: HistoryEntry): string {
  return `${revision} ${startedAt}`
}

/** The latest first, as in the history. */
function tellOfRelease(
  { object, status }: Reported,
  entry: HistoryEntry,
  isLatest: boolean,
): Notice[] {
  const { revision, outcome, cause = 'No cause is on record.', returnedTo } = entry
  const [failedAt, endedAt] = [parseTime(entry.failedAt), parseTime(entry.endedAt)]
  const release = nameRelease(entry)
  const history = commandLine('headroom', 'history', object.name)
  const common = { key: identify(entry), revision, command: history }
  const told: Notice[] = []
  if (outcome === 'Complete' && endedAt !== undefined) {
    const detail = isLatest && status.verdict === 'Complete' ? ` ${summarize(status)}` : ''
    const message = `${release} is complete.${detail}`
    told.push({ ...common, event: 'Complete', reason: outcome, at: endedAt, message })
  }
  // It ends when the clusters are back, or when a later release takes them over on their way.
  if (outcome === 'RolledBack' && endedAt !== undefined) {
    const message = `${release} failed, and was rolled back to ${returnedTo}. ${cause}`
    told.push({ ...common, event: 'RolledBack', reason: outcome, at: endedAt, message })
  }
  if (failedAt !== undefined) {
    const next = outcome === 'RolledBack' ? ` Its clusters go back to ${returnedTo}.` : ''
    const message = `${release} failed. ${cause}${next}`
    const command = isLatest ? formatExplain(object) : history
    told.push({
      ...common,
      event: 'Failed',
      reason: 'ReleaseFailed',
      at: failedAt,
      message,
      command,
    })
  }
  return told
}

export function askForApproval(
  name: string,
  approval: Approval,
  revision: string | undefined,
): Notice {
  const { stage, annotation, value, message } = approval
  const which = stage === undefined ? ['--removal'] : ['--stage', stage]
  // The message may be read after another release has begun, which this must not approve.
  const only = revision === undefined ? [] : ['--revision', revision]
  return {
    event: 'AwaitingApproval',
    key: `${annotation} ${value}`,
    isOngoing: true,
    revision,
    reason: stage === undefined ? 'AwaitingRemovalApproval' : 'AwaitingApproval',
    message: `${message}. See what would change with: ${commandLine('headroom', 'diff', name)}`,
    command: commandLine('headroom', 'approve', name, ...which, ...only),
  }
}
