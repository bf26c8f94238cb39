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
import type { HistoryEntry } from '../../protocol/history.ts'

export function notices(reported: Reported): Notice[] {
  const { object, stored } = reported
  const {
    history = [],
    pendingApprovals = [],
    revision,
  } = statusSchema.safeParse(stored).data ?? {}
  const trouble = noticeTrouble(reported)
  const past = history.flatMap((entry, age) => tellOfRelease(reported, entry, age === 0)).reverse()
  // A failure that is both on record and still the case is one notice.
  const key = history[0] && identify(history[0])
  const latched = past.find((notice) => notice.event === trouble?.event && notice.key === key)
  if (latched) latched.isOngoing = true
  const present = trouble?.event === 'Failed' ? { ...trouble, key: key ?? trouble.key } : trouble
  return [
    ...past,
    ...(present && !latched ? [present] : []),
    ...pendingApprovals.map((approval) => askForApproval(object.name, approval, revision)),
  ]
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
  const release = entry.message ? `The release "${entry.message}"` : 'The release'
  const history = commandLine('headroom', 'history', object.name)
  const common = { key: identify(entry), revision, command: history }
  const told: Notice[] = []
  if (outcome === 'Complete' && endedAt !== undefined) {
    const detail = isLatest && status.verdict === 'Complete' ? ` ${summarize(status)}` : ''
    const message = `${release} is complete.${detail}`
    told.push({ ...common, event: 'Complete', reason: outcome, at: endedAt, message })
  }
  // The clusters are back, or a later release has taken them over on their way.
  const returnedAt = endedAt ?? (isLatest ? undefined : failedAt)
  if (outcome === 'RolledBack' && returnedAt !== undefined) {
    const message = `${release} failed, and was rolled back to ${returnedTo}. ${cause}`
    told.push({ ...common, event: 'RolledBack', reason: outcome, at: returnedAt, message })
  }
  if (failedAt !== undefined) {
    const message = `${release} failed. ${cause}`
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

function askForApproval(name: string, approval: Approval, revision: string | undefined): Notice {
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
