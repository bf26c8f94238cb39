/**
 * Decides which of a pass's sightings are news, and adds those to the outbox. It goes by what is true
 * and what has been told, never by a change, so the next pass makes up for one that was killed.
 */
import { shorten } from '../../kube/errors.ts'
import { fingerprint } from '../../kube/json.ts'
import { timestamp } from '../../kube/object.ts'
import type { Receiver } from '../../protocol/config.ts'
import type { Notification } from '../../protocol/notification.ts'
import type { Notice } from '../contract/notice.ts'
import type { Outbox } from './outbox.ts'
import { DAY, forgetExpired, HOUR, Room, WEEK } from './room.ts'
import type { Release, Sighting } from './sighting.ts'

/** A notice that has ended is not told again for this long, however often it returns. */
const QUIET_FOR = HOUR
/** One that never ends is told again after this long. So is the memory of a deleted rollout freed. */
const REMIND_AFTER = WEEK
/** What a status has on record is told if it is no older than this. */
const NEWS_FOR = DAY
const RELEASE_KEPT_FOR = 4 * WEEK
const LONGEST_MESSAGE = 1000

export interface Audience {
  cluster: string
  receivers: readonly Receiver[]
  now: number
}

interface Recording extends Audience {
  outbox: Outbox
  room: Room
  /** Whatever was over before this is history. */
  horizon: number
}

/** `problems` are for the log: each says what was given up or put off. */
export function record(
  stored: Outbox,
  sightings: readonly Sighting[],
  audience: Audience,
): { outbox: Outbox; problems: string[] } {
  const outbox = structuredClone(stored)
  const { receivers, now } = audience
  const expired = forgetExpired(outbox, now)
  const room = new Room(outbox, receivers, now)
  const recording = { ...audience, outbox, room, horizon: Math.max(outbox.since, now - NEWS_FOR) }
  const quietBySubject = Map.groupBy(Object.keys(outbox.quiet), (key) => key.split('.')[0])

  for (const sighting of sightings) {
    const ongoing = new Set<string>()
    for (const notice of sighting.notices) {
      const key = `${sighting.subject}.${fingerprint([notice.event, notice.key])}`
      if (notice.isOngoing) ongoing.add(key)
      recordNotice(recording, sighting, notice, key)
    }
    for (const key of quietBySubject.get(sighting.subject) ?? [])
      if (!ongoing.has(key)) outbox.quiet[key] = Math.min(outbox.quiet[key] ?? 0, now + QUIET_FOR)
    if (sighting.release) recordRelease(recording, sighting, sighting.release)
  }
  return { outbox, problems: [...expired, ...room.problems] }
}

function recordNotice(recording: Recording, sighting: Sighting, notice: Notice, key: string): void {
  const { outbox, horizon, now } = recording
  const { at, isOngoing } = notice
  const isUntold = at !== undefined && at >= horizon && !(key in outbox.told)
  const isPresent = isOngoing || at === undefined
  const isQuiet = key in outbox.quiet
  if (!isQuiet && (isUntold || isPresent)) {
    if (!post(recording, sighting, notice)) return
    outbox.quiet[key] = now + (isOngoing ? REMIND_AFTER : QUIET_FOR)
  }
  // The hour is for a pass whose clock is behind.
  if (isUntold) outbox.told[key] = at + NEWS_FOR + HOUR
}

/** The end of a release is told once, however often its members go down and come back. */
function recordRelease(recording: Recording, sighting: Sighting, release: Release): void {
  const { outbox, room, horizon, now } = recording
  const { id, generation, createdAt, end } = release
  const known = outbox.releases[sighting.subject]
  const [knownGeneration = 0, told = '', expiresAt = 0] = known ?? []
  if (generation < knownGeneration) return
  const ended = end || told === id ? id : ''
  const isHistory = !known && createdAt < horizon
  const isNews = end !== undefined && told !== id && !isHistory
  if (isNews && !post(recording, sighting, end)) return

  const hasChanged = known ? ended !== told : !end
  const isFading = expiresAt < now + RELEASE_KEPT_FOR / 2
  if (isNews || (hasChanged && room.mayTrack(known)) || (isFading && room.mayRemember()))
    outbox.releases[sighting.subject] = [generation, ended, now + RELEASE_KEPT_FOR]
}

/** False if there is no room. The notice is then not marked as told, so a later pass tries again. */
function post(
  { outbox, room, cluster, receivers, now }: Recording,
  { subject, rollout }: Sighting,
  { event, key, at, revision, reason, message, command }: Notice,
): boolean {
  const notification: Notification = {
    id: `msg_${subject}${fingerprint([cluster, event, key, now])}`,
    event,
    timestamp: timestamp(at !== undefined && at >= now - NEWS_FOR ? at : now),
    cluster,
    rollout,
    revision,
    reason,
    message: shorten(message, LONGEST_MESSAGE).toWellFormed(),
    command,
  }
  const to = receivers.filter(({ on }) => on.includes(event)).map(({ urlSecret }) => urlSecret)
  if (!room.admit(to.length > 0 ? { notification, to } : undefined)) return false
  if (to.length > 0) outbox.pending.push({ notification, to })
  return true
}
