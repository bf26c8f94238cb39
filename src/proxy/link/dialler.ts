/** The proxy's end of one cluster's link. It keeps a connection to the Worker open, and says why when it cannot. */
import { setTimeout as sleep } from 'node:timers/promises'
import * as z from 'zod'
import { parseJson } from '../../kube/json.ts'
import { replyFailure } from '../../kube/transport.ts'
import { encodeFrame, identitySchema } from '../../protocol/link.ts'
import type { Scope } from '../../protocol/message.ts'
import { exchange } from '../forward.ts'
import type { Upstream } from '../upstream.ts'
import type { Routes } from './answer.ts'
import { computeBackoff } from './backoff.ts'
import { type Ending, holdConnection } from './connection.ts'

/** A connection that ends sooner than this counts as a failure, so that a link that flaps is dialled ever less often. */
const STEADY_AFTER = 5000

const namespaceSchema = z.object({ metadata: z.object({ uid: identitySchema }) })

export interface DiallerOptions extends Routes {
  upstream: Upstream
  /** The Worker's address. */
  worker: string
  isWorkerLocal?: boolean
  log(entry: Record<string, unknown>): void
}

export class Dialler {
  readonly #options: DiallerOptions
  readonly #stop = new AbortController()
  #send: ((frame: Uint8Array) => void) | undefined
  #problem: string | undefined

  constructor(options: DiallerOptions) {
    this.#options = options
  }

  /** Why the link is down, if it is. */
  get problem(): string | undefined {
    return this.#send ? undefined : (this.#problem ?? 'it is still dialling')
  }

  start(): void {
    void this.#keepDialling()
  }

  stop(): void {
    this.#stop.abort()
  }

  /** While the link is down this sends nothing. The Worker looks at the whole cluster when it is back. */
  sendChange(scope: Scope): void {
    this.#send?.(encodeFrame({ type: 'change', ...scope }))
  }

  async #keepDialling(): Promise<void> {
    const { cluster, log } = this.#options
    const { signal } = this.#stop
    for (let failures = 0; ; failures++) {
      const startedAt = Date.now()
      const { how, problem } = await this.#dial()
      if (signal.aborted) return
      if (this.#send && Date.now() - startedAt >= STEADY_AFTER) failures = 0
      if (problem !== this.#problem) log({ event: `link-${how}`, cluster, problem })
      this.#send = undefined
      this.#problem = problem
      await sleep(computeBackoff(failures, how, Math.random()), undefined, { signal }).catch(
        () => {},
      )
    }
  }

  /** The identity is read each time, since another cluster may have come to be at the same address. */
  async #dial(): Promise<Ending> {
    const { cluster, upstream, log } = this.#options
    const path = '/api/v1/namespaces/kube-system'
    const { status, body } = await exchange(upstream, { method: 'GET', path, headers: {} })
    const text = new TextDecoder().decode(body)
    const uid = namespaceSchema.safeParse(parseJson(text)).data?.metadata.uid
    if (!uid) {
      const { message } = replyFailure({ status, text, inDoubt: false })
      const problem = `cannot read the namespace kube-system, whose uid identifies the cluster: ${message}`
      return { how: 'lost', problem }
    }
    return holdConnection({
      ...this.#options,
      uid,
      signal: this.#stop.signal,
      onWelcome: (send) => {
        this.#send = send
        this.#problem = undefined
        log({ event: 'link-opened', cluster })
      },
    })
  }
}
