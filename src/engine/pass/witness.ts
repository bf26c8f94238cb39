/**
 * Follows a tick's sweep, and says whether it was _clean_: whether the same reads would lead to no write
 * for a while. Later ticks may then rest. See `rest.ts`.
 */
import { earliest } from '../../budget/index.ts'
import type { Runtime } from '../../kube/transport.ts'
import {
  SWEEP_EVERY,
  WATCH_SCOPE_HEADER,
  WATCH_TOKEN_HEADER,
  type WatchScope,
} from '../../protocol/rest.ts'
import { statusWrite } from '../status/publish.ts'
import { isStuck } from '../status/status.ts'
import type { Result } from './finish.ts'
import { nextWork } from './next.ts'
import type { Note } from './note.ts'
import { planObject } from './plan.ts'
import type { Snapshot } from './snapshots.ts'
import { describeWork, remainingWork } from './work.ts'

/** Without it, a tick that is a moment late would bring the sweep forward by a whole interval. */
const CRON_JITTER = 10_000

export class Witness {
  readonly #tokens: Partial<Record<WatchScope, string>> = {}
  #until: number
  #isClean = true
  #isLookingAway = false

  constructor(startedAt: number) {
    this.#until = startedAt + SWEEP_EVERY + CRON_JITTER
  }

  /**
   * Asks the proxy to watch each read. All must be given one token, which they are not if something
   * changes meanwhile, or if two proxies share them. A write or a dry run depends on more than is watched.
   */
  follow(runtime: Runtime, scope: WatchScope): Runtime {
    const fetch: Runtime['fetch'] = async (url, init) => {
      if (this.#isLookingAway) return runtime.fetch(url, init)
      let token: string | null = null
      try {
        if (init.method !== 'GET') return await runtime.fetch(url, init)
        const headers = { ...(init.headers as Record<string, string>), [WATCH_SCOPE_HEADER]: scope }
        const response = await runtime.fetch(url, { ...init, headers })
        token = response.headers.get(WATCH_TOKEN_HEADER)
        return response
      } finally {
        if (!token || token !== (this.#tokens[scope] ?? token)) this.spoil()
        this.#tokens[scope] = token ?? undefined
      }
    }
    return { ...runtime, fetch }
  }

  /** For the heartbeat, which is no part of the sweep. */
  async lookAway<T>(work: () => Promise<T>): Promise<T> {
    this.#isLookingAway = true
    return work().finally(() => {
      this.#isLookingAway = false
    })
  }

  spoil(): void {
    this.#isClean = false
  }

  /** Takes in how the pass has left an object. */
  see(snapshot: Snapshot, result: Result | undefined): void {
    if (!this.#isClean) return
    const { validUntil } = snapshot.object
    this.#until = earliest([this.#until, result?.status?.nextDeadline, validUntil]) as number
    try {
      if (!result || !isSettled(snapshot, result)) this.spoil()
      else if (wouldChange({ ...snapshot, at: this.#until - 1 }, result)) this.spoil()
    } catch {
      // A plan that would fail later has not failed yet. The sweep that meets the error reports it.
      this.spoil()
    }
  }

  /** Undefined unless the sweep was clean. */
  conclude(): Pick<Note, 'token' | 'hubToken' | 'until'> | undefined {
    const { own: token, members: hubToken } = this.#tokens
    return this.#isClean && token ? { token, hubToken, until: this.#until } : undefined
  }
}

/** Whatever is on its way or in trouble is looked at afresh at every tick. */
function isSettled({ object }: Snapshot, result: Result): boolean {
  const { status, isObserved, isOver, poll, isUnfinished } = result
  // A controller that has died is taken for alive for a while, and nothing changes when that is over.
  if (isObserved) return object.upstreamController === undefined
  if (poll || isUnfinished) return false
  return !status || isOver === true || !(status.verdict === 'Progressing' || isStuck(status))
}

/**
 * Plans are pure, so the plan for the last moment of the rest can be made now. That finds each grace
 * period and timeout that would end meanwhile, with no controller having to declare it.
 */
function wouldChange(later: Snapshot, { status: present, isObserved }: Result): boolean {
  const plan = planObject(later, 'later')
  const { status, fields, isHistory } = plan
  if (status?.verdict !== present?.verdict) return true
  if (isObserved) return false
  const facts = describeWork(later, plan, remainingWork(plan, new Map()))
  if (nextWork({ ...facts, hasLeaseFailed: false })) return true
  return Boolean(status && !isHistory && statusWrite(later, { status, fields }, later.at))
}
