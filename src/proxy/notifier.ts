/**
 * The notifier watches a cluster and sends the Worker a change event, which says where to
 * look. It only makes rollouts quicker: the next tick covers any event that is lost.
 */
import { setTimeout as sleep } from 'node:timers/promises'
import { errorMessage } from '../kube/errors.ts'
import { parseJson } from '../kube/json.ts'
import { listPlainNamespaces, type Rule } from '../kube/rule.ts'
import { formatSelector } from '../kube/selector.ts'
import { REQUEST_TIMEOUT } from '../kube/transport.ts'
import type { Scope } from '../protocol/message.ts'
import { type ControllerName, HEARTBEAT_NAME, OUTBOX_NAME } from '../protocol/names.ts'
import { signWebhook } from '../protocol/signature.ts'
import { Pace } from './pace.ts'
import type { StoredReply } from './replies.ts'
import type { Upstream } from './upstream.ts'
import { type Changed, versionedSchema, watch } from './watch.ts'

/**
 * How long a change is held while one of the Worker's own writes is unanswered. The change may be that
 * write's, and its answer then has time to arrive, so that the change can be ignored.
 */
const GATHER_FOR = 20
const RETRY_AFTER = 2000
const REMEMBERED_WRITES = 5000

export interface NotifierOptions {
  cluster: string
  token: string
  upstream: Upstream
  rules: readonly (Rule & { controller?: ControllerName })[]
  /** The Worker's address, to which events go as signed webhooks, or the link to it. */
  worker: string | { sendChange(scope: Scope): void }
  log(entry: Record<string, unknown>): void
}

interface Change {
  rule: Rule
  scope: Scope
  version?: string
}

/** Watches each kind whose rule has the verb `watch`. */
export class Notifier {
  readonly #options: NotifierOptions
  readonly #stop = new AbortController()
  /** The resourceVersions that the Worker's own writes made. It knows of those changes already. */
  readonly #ownVersions = new Set<string>()
  readonly #pace = new Pace<Rule>()
  #gathered: Change[] = []
  #timer: NodeJS.Timeout | undefined
  #unanswered = 0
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
          onChange: ({ namespace, resourceVersion }: Changed) =>
            this.#gather({ rule, scope: { controller, namespace }, version: resourceVersion }),
          onGap: () => this.#gather({ rule, scope: { controller } }),
        })
      }
    }
  }

  stop(): void {
    this.#stop.abort()
    clearTimeout(this.#timer)
  }

  expectOwnWrite(answer: Promise<unknown>): void {
    this.#unanswered++
    void answer.finally(() => this.#unanswered--)
  }

  noteOwnWrite({ body }: StoredReply): void {
    const written = versionedSchema.safeParse(parseJson(new TextDecoder().decode(body)))
    const version = written.data?.metadata.resourceVersion
    if (version) this.#ownVersions.add(version)
    if (this.#ownVersions.size > REMEMBERED_WRITES)
      this.#ownVersions.delete(this.#ownVersions.values().next().value as string)
    if ([HEARTBEAT_NAME, OUTBOX_NAME].includes(written.data?.metadata.name ?? '')) return
    this.#pace.hurry(performance.now())
    this.#setTimer()
  }

  #gather(change: Change): void {
    if (this.#gathered.push(change) > 1) return
    setTimeout(
      () => {
        for (const { rule, scope, version } of this.#gathered.splice(0))
          if (!version || !this.#ownVersions.has(version)) this.#pace.note(rule, scope)
        this.#setTimer()
      },
      this.#unanswered > 0 ? GATHER_FOR : 0,
    )
  }

  #setTimer(): void {
    clearTimeout(this.#timer)
    const { dueAt } = this.#pace
    if (dueAt === undefined || this.#isSending || this.#stop.signal.aborted) return
    this.#timer = setTimeout(() => this.#report(), Math.max(0, dueAt - performance.now()))
  }

  async #report(): Promise<void> {
    const { worker } = this.#options
    const scope = this.#pace.take(performance.now())
    this.#isSending = true
    if (typeof worker !== 'string') worker.sendChange(scope)
    else {
      while (!this.#stop.signal.aborted && !(await this.#post(worker, scope)))
        await sleep(RETRY_AFTER, undefined, { ref: false })
    }
    this.#isSending = false
    this.#setTimer()
  }

  async #post(worker: string, scope: Scope): Promise<boolean> {
    const { cluster, token, log } = this.#options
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
