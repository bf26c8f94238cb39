/** The body of a request, for Slack or for a program. */
import { shorten } from '../../kube/errors.ts'
import type { Notification } from '../../protocol/notification.ts'

/** Further notifications in one message get a line each. */
const IN_FULL = 3
/** Slack asks that a message stays under 4,000 characters, and cuts it off at 40,000. */
const LONGEST_LINE = 1000

const HEADLINES: Record<Notification['event'], string> = {
  Failed: 'Failed',
  RolledBack: 'Rolled back',
  AwaitingApproval: 'Awaiting approval',
  Stalled: 'Stalled',
  Drift: 'Drift',
  Complete: 'Complete',
  Test: 'Test',
}

/** The shape that Standard Webhooks recommends. */
export function formatJson({ timestamp, ...data }: Notification): string {
  const type = data.rollout ? `rollout.${data.event}` : 'test'
  return JSON.stringify({ type, timestamp, data })
}

/**
 * Slack has no escape for `*`, `_` or a backtick, so the message uses no markup and turns it off.
 * Mentions and links are written in angle brackets, which can be escaped.
 */
export function formatSlack(notifications: readonly Notification[]): string {
  const paragraphs = [
    ...notifications.slice(0, IN_FULL).map(describeInFull),
    notifications.slice(IN_FULL).map(describeInBrief),
  ]
  const text = paragraphs.map((lines) => lines.map(escapeLine).join('\n')).join('\n\n')
  return JSON.stringify({
    text: text.trimEnd(),
    mrkdwn: false,
    parse: 'none',
    link_names: false,
    unfurl_links: false,
    unfurl_media: false,
  })
}

function describeInFull(notification: Notification): string[] {
  const { id, timestamp, revision, message, command } = notification
  const footer = [revision && `revision ${revision}`, timestamp, id].filter(Boolean).join(' · ')
  return [formatHeadline(notification), `Why: ${message}`, `Next: ${command}`, footer]
}

function describeInBrief(notification: Notification): string {
  return `${formatHeadline(notification)} (${notification.reason}). Next: ${notification.command}`
}

function formatHeadline({ event, rollout, cluster }: Notification): string {
  if (!rollout) return `${HEADLINES[event]}: Headroom`
  const name = [rollout.namespace, rollout.name].filter(Boolean).join('/')
  return `${HEADLINES[event]}: ${rollout.kind} ${name} in cluster ${cluster}`
}

/** One line stays one line, so that an error's text cannot pass for the command to run. */
function escapeLine(line: string): string {
  for (let longest = LONGEST_LINE; ; longest = Math.floor(longest * 0.8)) {
    const escaped = shorten(line.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, ' '), longest)
      .toWellFormed()
      .replaceAll('&', '&amp;')
      .replaceAll('<', '&lt;')
      .replaceAll('>', '&gt;')
      // Other chats that take Slack's format read these as mentions. A word joiner does not show.
      .replace(/@(?=(?:here|channel|everyone|all)\b)/gi, '@\u2060')
    if (escaped.length <= LONGEST_LINE) return escaped
  }
}
