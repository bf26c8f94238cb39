/** What a pass has seen of one rollout that may be worth telling. All of this is pure. */
import { fingerprint } from '../../kube/json.ts'
import { parseTime } from '../../kube/object.ts'
import type { Notification } from '../../protocol/notification.ts'
import type { RolloutController } from '../contract/controller.ts'
import { describeStatus, type Notice, noticeTrouble, type Reported } from '../contract/notice.ts'
import type { PlannedWrite } from '../contract/writes.ts'
import { commandLine } from '../status/remedies.ts'
import { describeEvent } from '../status/render.ts'

/** A mass edit is told of by its first few objects. */
const MOST_EDITS = 10

export interface Sighting {
  /** A hash that tells the rollout from every other, a namesake included. */
  subject: string
  rollout: NonNullable<Notification['rollout']>
  /** All that are true of it. An ongoing one that is not among them has ended. */
  notices: Notice[]
  release?: Release
}

/** The present release of a rollout that keeps no history. */
export interface Release {
  id: string
  /** The owner's, which orders the sightings of passes that race. */
  generation: number
  createdAt: number
  /** Present once it has ended. */
  end?: Notice
}

export function sightRollout(
  controller: RolloutController,
  reported: Reported,
  isOver: boolean,
): Sighting {
  const { kind, namespace, name, owner } = reported.object
  const subject = fingerprint([kind, namespace, name, owner?.metadata.uid])
  const seen = { subject, rollout: { kind, namespace, name } }
  if (controller.notices) return { ...seen, notices: controller.notices(reported) }
  const trouble = isOver ? undefined : noticeTrouble(reported)
  return { ...seen, notices: trouble ? [trouble] : [], release: findRelease(reported, isOver) }
}

function findRelease({ object, status }: Reported, isOver: boolean): Release | undefined {
  const { verdict, reason, figures } = status
  // A rollout that runs once, such as a SandboxUpdateOps, has no revision left when it is over.
  const id = isOver ? 'over' : figures.revision
  if (!object.owner || id === undefined) return undefined
  const { generation = 0, creationTimestamp } = object.owner.metadata
  const isWhole = verdict === 'Complete' && reason !== 'PartitionReached' && reason !== 'OnDelete'
  const event = isWhole ? 'Complete' : 'Failed'
  return {
    id: fingerprint(id),
    generation,
    createdAt: parseTime(creationTimestamp) ?? 0,
    end: isWhole || isOver ? { ...describeStatus(object, status), event, key: id } : undefined,
  }
}

/** The drift that these writes are about to correct or to record. Afterwards nothing shows it. */
export function sightDrift(writes: readonly PlannedWrite[], cluster: string): Sighting[] {
  const edits = writes
    .flatMap(({ events = [] }) => events.filter(({ on }) => on === 'hub'))
    .flatMap(({ cause }) =>
      cause.type === 'DriftCorrected' || cause.type === 'DriftDetected' ? [cause] : [],
    )
  const byRollout = Map.groupBy(edits.slice(0, MOST_EDITS), ({ rollout }) => rollout)
  return Array.from(byRollout, ([name, own]) => ({
    subject: fingerprint(['Drift', name]),
    rollout: { kind: 'FleetRollout', name },
    notices: own.map((edit) => ({
      event: 'Drift',
      key: edit.object,
      reason: edit.type,
      message: describeEvent(edit),
      command: commandLine('headroom', 'render', name, '--cluster', cluster),
    })),
  }))
}
