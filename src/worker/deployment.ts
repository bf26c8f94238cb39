import type { Controller } from '../engine/index.ts'
import type { Runtime } from '../kube/transport.ts'
import type { Config } from '../protocol/config.ts'

/** What a Worker is built from. It is the same for every invocation. */
export interface Deployment {
  config: Config
  controllers: readonly Controller[]
  runtime: Runtime
  /** A new id for a pass. */
  newId(): string
  log(entry: object): void
}
