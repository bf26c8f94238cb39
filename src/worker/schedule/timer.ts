/**
 * One cluster's timer, in its Durable Object. It merges wake-ups into the object's one alarm. Each
 * alarm runs one pass, and Cloudflare runs an object's alarms one at a time. A tick that can rest needs
 * no alarm, which would be billed as a request and a row.
 */
import { planBatch, type Requeue } from '../../engine/index.ts'
import { computeExpiry, type Message } from '../../protocol/message.ts'
import type { Deployment } from '../deployment.ts'
import { createLocator, type Env } from '../env.ts'
import type { Link } from '../link/link.ts'
import { wakeCouriers } from '../notify/courier.ts'
import type { ObjectStorage } from '../platform.ts'
import { reach } from '../reach.ts'
import { Agenda } from './agenda.ts'
import { callDeadManUrl, isCaller } from './dead-man.ts'
import { Allowance, countTraffic } from './free-plan.ts'
import { logDropped, rest, runMessage } from './run-message.ts'
import { chooseScheduler } from './scheduler.ts'

/** An alarm that is this late is set again, in case it will never ring. */
const OVERDUE = 30_000

export class Timer {
  readonly #deployment: Deployment
  readonly #env: Env
  readonly #storage: ObjectStorage
  readonly #link: Link
  readonly #allowance: Allowance
  /** It is kept in memory only, and so is lost whenever the object hibernates. The alarm is not. */
  readonly #agenda = new Agenda()
  #isNew = true
  /** How many passes and attempts to rest are under way. */
  #busy = 0

  constructor(deployment: Deployment, env: Env, storage: ObjectStorage, link: Link) {
    this.#deployment = deployment
    this.#env = env
    this.#storage = storage
    this.#link = link
    this.#allowance = new Allowance(link.cluster, deployment, storage)
  }

  async wake(requeues: readonly Requeue[]): Promise<void> {
    const { runtime } = this.#deployment
    if (this.#isNew) this.#recall(await this.#storage.getAlarm())
    const [first, second] = requeues
    const isIdle = this.#busy === 0 && this.#agenda.nextAt(runtime.now()) === undefined
    // It is not awaited, so a proxy that hangs does not hold up the cron. An object lives while it waits.
    if (first?.message.rest && !second && isIdle)
      return void this.#whileBusy(() => this.#restOrWake(first.message)).catch((error) =>
        logDropped(this.#deployment, this.#link.cluster, error),
      )
    for (const requeue of requeues)
      if (await this.#allowance.admits(requeue.message)) this.#agenda.add(requeue, runtime.now())

    const now = runtime.now()
    const wanted = this.#agenda.nextAt(now)
    if (wanted === undefined) return
    const set = await this.#storage.getAlarm()
    if (set === null || set > wanted || set < now - OVERDUE) await this.#storage.setAlarm(wanted)
  }

  /** A pass over the whole cluster. Like a tick's, it asks again for every poll and deadline. */
  lookAround(delaySeconds = 0): Requeue {
    const { config, runtime } = this.#deployment
    const expiresAt = computeExpiry(runtime.now() + delaySeconds * 1000, config.intervalSeconds)
    return { message: { cluster: this.#link.cluster, cause: 'poll', expiresAt }, delaySeconds }
  }

  async onAlarm(): Promise<void> {
    const { runtime } = this.#deployment
    if (this.#isNew) this.#recall(runtime.now())
    const message = this.#agenda.take(runtime.now())
    await this.wake(message ? await this.#whileBusy(() => this.#run(message)) : [])
  }

  #whileBusy<T>(work: () => Promise<T>): Promise<T> {
    this.#busy++
    return work().finally(() => this.#busy--)
  }

  async #restOrWake(tick: Message): Promise<void> {
    const [deployment, env] = [this.#deployment, this.#env]
    const isCalling = isCaller(deployment.config, tick.cluster, deployment.runtime.now())
    const runtime = reach(deployment, env, this.#link)
    const { hasRested } = await rest(deployment, { locate: createLocator(env), runtime, env }, tick)
    if (!hasRested) await this.wake([{ message: { ...tick, rest: undefined }, delaySeconds: 0 }])
    else if (isCalling) await callDeadManUrl(deployment, env)
  }

  /** An alarm that an earlier instance of the object set was for a message that is now forgotten. */
  #recall(alarmAt: number | null): void {
    const now = this.#deployment.runtime.now()
    this.#isNew = false
    if (alarmAt !== null) this.#agenda.add(this.lookAround(Math.max(0, alarmAt - now) / 1000), now)
  }

  /** Gives the pass's requeues of this cluster. */
  async #run(message: Message): Promise<Requeue[]> {
    const [deployment, env, { cluster }] = [this.#deployment, this.#env, this.#link]
    const { config } = deployment
    const startedAt = deployment.runtime.now()

    // One request is kept for the dead-man URL. No message is too old: it has waited only for a pass.
    const { share } = planBatch([message], config.subrequests - 1, -Infinity)
    const traffic = { frames: 0, calls: 0 }
    const runtime = countTraffic(reach(deployment, env, this.#link), cluster, traffic)
    const invocation = { locate: createLocator(env), runtime, share, env }
    const { requeues, isCleanSweep, owed } = await runMessage(deployment, invocation, message)

    const { own = [], others = [] } = Object.groupBy(requeues, (requeue) =>
      requeue.message.cluster === cluster ? 'own' : 'others',
    )
    const wakeUps = [chooseScheduler(env).wake(others), wakeCouriers(env, cluster, owed)]
    await Promise.all(
      wakeUps.map((one) => one.catch((error) => logDropped(deployment, cluster, error))),
    )
    if (isCleanSweep && isCaller(config, cluster, startedAt)) await callDeadManUrl(deployment, env)
    const calls = traffic.calls + others.length + owed.length
    await this.#allowance.charge(message, { ...traffic, calls })
    return own
  }
}
