import type { Runtime } from '../../kube/transport.ts'
import type { Sources } from '../contract/controller.ts'
import type { RequestQuota } from './quota.ts'
import type { Writer } from './writer.ts'

/** What the parts of one pass share. Nothing in it outlives the pass. */
export interface PassContext {
  id: string
  sources: Sources
  writer: Writer
  allowance: RequestQuota
  runtime: Runtime
  tally: { steps: number; moves: number }
  /** Records something that went wrong, for the pass's log line. */
  report(where: string, problem: string): void
}
