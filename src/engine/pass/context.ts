/** What the parts of one pass share. Nothing in it outlives the pass. */
import type { Runtime } from '../../kube/transport.ts'
import type { ListedObject, Sources } from '../contract/objects.ts'
import type { Recorder } from '../notify/recorder.ts'
import type { Status } from '../status/status.ts'
import type { Writer } from '../writer.ts'
import type { RequestQuota } from './quota.ts'
import type { Rereads } from './rereads.ts'

export interface PassContext {
  id: string
  sources: Sources
  writer: Writer
  quota: RequestQuota
  rereads: Rereads
  runtime: Runtime
  tally: { rounds: number; moves: number }
  /** Records something that went wrong, for the pass's log line. */
  log(where: string, problem: string): void
  onStatus?: StatusListener
  /** Absent if nobody is to be notified. */
  recorder?: Recorder
}

/** Told of the status in which a pass leaves each rollout. */
export type StatusListener = (object: ListedObject, status: Status) => void
