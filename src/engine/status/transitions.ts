/** Compares a stored status with the next one, and says which changes are worth telling anyone. */
import type { StatusRecord } from './record.ts'

export interface Transition {
  about: 'reason' | 'phase' | 'abandoned'
  type: 'Normal' | 'Warning'
  reason: string
  message: string
}

/** A healthy rollout passes through these with every wave. */
const ROUTINE = new Set<string | undefined>(['Progressing', 'Soaking', 'Deleting'])

export function transitions(before: StatusRecord, after: StatusRecord): Transition[] {
  const { reason = '', message = '', isStuck, abandoned, phase, error } = after
  const found: Transition[] = []
  const isNewPhase = phase !== undefined && phase !== before.phase && phase !== 'Pending'
  if (isNewPhase) {
    const type = phase === 'Failed' ? 'Warning' : 'Normal'
    found.push({ about: 'phase', type, reason: phase, message: `${phase}. ${message}` })
  }

  const isRoutine = ROUTINE.has(before.reason) && ROUTINE.has(reason)
  const isNewError = reason === error?.reason && error.message !== before.error?.message
  const isNewReason =
    (before.reason !== reason && !isRoutine) || before.isStuck !== isStuck || isNewError
  // A new phase has told the reason already, unless that made a stall sound normal.
  const isTold = isNewPhase && (!isStuck || phase === 'Failed')
  if (isNewReason && !isTold)
    found.push({ about: 'reason', type: isStuck ? 'Warning' : 'Normal', reason, message })

  if (abandoned !== undefined && abandoned !== before.abandoned) {
    const warning = `Still being deleted after the deletion timeout, and now treated as gone: ${abandoned}. Something may be left behind.`
    found.push({ about: 'abandoned', type: 'Warning', reason: 'Abandoned', message: warning })
  }
  return found
}
