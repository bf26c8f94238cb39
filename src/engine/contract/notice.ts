/** What somebody should hear of a rollout. A controller says what is true, and the engine whether it is news. */
import type { NotifyEvent } from '../../protocol/notification.ts'
import { commandLine } from '../status/remedies.ts'
import { renderMessage } from '../status/render.ts'
import type { Status } from '../status/status.ts'
import type { ListedObject } from './objects.ts'

export interface Notice {
  event: NotifyEvent
  /** Tells it from the rollout's other notices of that event. It is the same in every pass. */
  key: string
  /** It is the case now. It is told when it begins, and again only after it has ended. */
  isOngoing?: boolean
  /** When it happened, if the status keeps a record of that. It is told even if it is over. */
  at?: number
  revision?: string
  reason: string
  message: string
  /** What to run next. */
  command: string
}

/** A rollout as a pass has left it. */
export interface Reported {
  object: ListedObject
  status: Status
  /** The owner's `status`, as it is now stored. */
  stored: unknown
}

/** The notice of a rollout that is stalled or has failed. */
export function noticeTrouble({ object, status }: Reported): Notice | undefined {
  const { verdict, reason, figures } = status
  if (verdict !== 'Stalled' && verdict !== 'Failed') return undefined
  const key = `${reason} ${figures.revision}`
  return { ...describeStatus(object, status), event: verdict, key, isOngoing: true }
}

export function describeStatus(
  object: ListedObject,
  status: Status,
): Pick<Notice, 'revision' | 'reason' | 'message' | 'command'> {
  // The message has every way out. None is safe to run unread, so the command only looks.
  return {
    revision: status.figures.revision,
    reason: status.reason,
    message: renderMessage(status),
    command: formatExplain(object),
  }
}

export function formatExplain({ kind, namespace, name }: ListedObject): string {
  const scope = namespace ? ['-n', namespace] : []
  return commandLine('headroom', 'explain', `${kind.toLowerCase()}/${name}`, ...scope)
}
