/**
 * The notifier watches a cluster and sends the Worker a change event, a signed webhook that says
 * where to look. It only makes rollouts quicker: the next tick covers any event that is lost.
 */
import { setTimeout as sleep } from 'node:timers/promises'
import { errorMessage } from '../kube/errors.ts'
import { parseJson } from '../kube/json.ts'
import { listPlainNamespaces, type Rule } from '../kube/rule.ts'
import { formatSelector } from '../kube/selector.ts'
import { REQUEST_TIMEOUT } from '../kube/transport.ts'
import { coveringScope, type Scope } from '../protocol/message.ts'
import type { ControllerName } from '../protocol/names.ts'
import { signWebhook } from '../protocol/signature.ts'
import type { StoredReply } from './replies.ts'
import type { Upstream } from './upstream.ts'
import { type Changed, versionedSchema, watch } from './watch.ts'

/**
 * How long changes are gathered before an event is sent. A burst then makes one event, and the reply
 * to one of the Worker's own writes has time to arrive, so that its watch event can be ignored.
 */
const GATHER_FOR = 20
/** The least time between change events, which bounds what a busy cluster costs. */
const REST_FOR = 40
const RETRY_AFTER = 2000
const REMEMBERED_WRITES = 5000

export interface NotifierOptions {
  cluster: string
  token: string
  upstream: Upstream
  rules: readonly (Rule & { controller?: ControllerName })[]
  /** The Worker's address. */
  worker: string
  log(entry: Record<string, unknown>): void
}

/** Watches each kind whose rule has the verb `watch`. */
export class Notifier {
  readonly #options: NotifierOptions
  readonly #stop = new AbortController()
  /** The resourceVersions that the Worker's own writes made. It knows of those changes already. */
  readonly #ownVersions = new Set<string>()
  #changes: (Scope & { version?: string })[] = []
  #isSending = false
  #lastProblem: string | undefined

  constructor(options: NotifierOptions) {
    this.#options = options
  }

  start(): void {
    const { upstream, rules } = this.#options
    for (const rule of rules) {
      const { controller, resource, verbs, watchOnly = {} } = rule
      if (!verbs.includes('watch')) continue
      for (const namespace of listPlainNamespaces(rule) ?? [undefined]) {
        void watch({
          upstream,
          resource,
          namespace,
          labelSelector: formatSelector(watchOnly),
          signal: this.#stop.signal,
          onChange: (changed: Changed) =>
            this.#note({
              controller,
              namespace: changed.namespace,
              version: changed.resourceVersion,
            }),
          onGap: () => this.#note({ controller }),
        })
      }
    }
  }

  stop(): void {
    this.#stop.abort()
  }

  noteOwnWrite({ body }: StoredReply): void {
    const written = versionedSchema.safeParse(parseJson(new TextDecoder().decode(body)))
    const version = written.data?.metadata.resourceVersion
    if (version) this.#ownVersions.add(version)
    if (this.#ownVersions.size > REMEMBERED_WRITES)
      this.#ownVersions.delete(this.#ownVersions.values().next().value as string)
  }

  #note(change: Scope & { version?: string }): void {
    this.#changes.push(change)
    if (!this.#isSending) void this.#drain()
  }

  async #drain(): Promise<void> {
    this.#isSending = true
    await sleep(GATHER_FOR)
    while (this.#changes.length > 0 && !this.#stop.signal.aborted) {
      const unseen = this.#changes.filter(
        ({ version }) => !version || !this.#ownVersions.has(version),
      )
      this.#changes = []
      if (unseen.length === 0) break
      const scope = coveringScope(unseen)
      const isSent = await this.#send(scope)
      if (!isSent) this.#changes.push(scope)
      await sleep(isSent ? REST_FOR : RETRY_AFTER, undefined, { ref: false })
    }
    this.#isSending = false
  }

  async #send(scope: Scope): Promise<boolean> {
    const { cluster, token, worker, log } = this.#options
    const body = JSON.stringify(scope)
    const problem = await fetch(new URL(`/webhooks/resync?cluster=${cluster}`, worker), {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        ...(await signWebhook(token, body, Date.now())),
      },
      body,
      redirect: 'manual',
      signal: AbortSignal.timeout(REQUEST_TIMEOUT),
    })
      .then(async (response) => {
        await response.arrayBuffer()
        return response.ok ? undefined : `HTTP ${response.status}`
      })
      .catch(errorMessage)
    if (problem && problem !== this.#lastProblem) log({ event: 'cue-failed', cluster, problem })
    this.#lastProblem = problem
    return problem === undefined
  }
}
