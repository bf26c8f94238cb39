/** What the Worker's handlers are built from. Tests and the simulation pass in their own. */
import type { Controller, MemoryPool, StatusListener } from '../engine/index.ts'
import type { Runtime } from '../kube/transport.ts'
import type { Config } from '../protocol/config.ts'
import type { Pending } from './schedule/pending.ts'
import type { Turns } from './schedule/turns.ts'

/** It is the same for every invocation. Bindings and secrets come with each one, as `Env`. */
export interface Deployment {
  config: Config
  controllers: readonly Controller[]
  runtime: Runtime
  /** Without one, no pass waits for memory. */
  memory?: MemoryPool
  /** Without them, passes that the queues start for one cluster may overlap. */
  turns?: Turns
  /** Without it, each report of a large fleet's member puts a message on the queue. */
  pending?: Pending
  /** A new id, for a pass or for a request over a link. */
  newId(): string
  log(entry: object): void
  onStatus?: StatusListener
}
