/** An op's own status fields: its phase and its four counters, as upstream has them. */
import {
  isStuck,
  type Status,
  type StatusFields,
  type StatusFormat,
} from '../../engine/contract/index.ts'
import type { ObservedOp } from './observe.ts'
import { statusSchema } from './schema.ts'
import { hasTurn } from './turn.ts'

export interface OpCounters {
  replicas: number
  updatedReplicas: number
  updatingReplicas: number
  failedReplicas: number
}

export const STATUS_FORMAT: StatusFormat = {
  // An op that does not run keeps what it has. Upstream's CRD refuses a status without counters.
  baseFields({ status }) {
    const stored = statusSchema.safeParse(status).data ?? {}
    const { replicas = 0, updatedReplicas = 0, updatingReplicas = 0, failedReplicas = 0 } = stored
    return {
      phase: stored.phase || 'Pending',
      replicas,
      updatedReplicas,
      updatingReplicas,
      failedReplicas,
    }
  },
  eventReasons: { Refused: 'PatchFailed', WriteRefused: 'PatchFailed', WriteFailed: 'PatchFailed' },
  phaseEvent: 'SandboxUpdateOpsPhaseChanged',
}

export function statusFields({ object: { op } }: ObservedOp, status: Status): StatusFields {
  const ending = isStuck(status) ? 'Failed' : 'Completed'
  const ongoing = hasTurn(op) ? 'Updating' : 'Pending'
  return { ...readCounters(status), phase: status.isFinal ? ending : ongoing }
}

export function readCounters({ figures: { target = 0, tally = [] } }: Status): OpCounters {
  const current = (state: string): number =>
    tally.find((row) => row.standing === 'current' && row.state === state)?.count ?? 0
  return {
    replicas: target,
    updatedReplicas: current('available'),
    updatingReplicas: current('starting'),
    failedReplicas: current('failed'),
  }
}
