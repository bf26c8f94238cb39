/** The queue consumer. It turns a batch of messages into passes, and queues what they ask for. */
import { planBatch, type Requeue } from '../../engine/index.ts'
import type { Runtime } from '../../kube/transport.ts'
import { type Message, messageSchema } from '../../protocol/message.ts'
import type { Deployment } from '../deployment.ts'
import { createLocator, type Env, findClusterObjects } from '../env.ts'
import { reach } from '../reach.ts'
import { callDeadManUrl } from './dead-man.ts'
import { logDropped, runMessage } from './run-message.ts'
import { chooseScheduler } from './scheduler.ts'

const atOnce = (message: Message): Requeue => ({ message, delaySeconds: 0 })

export async function consume(deployment: Deployment, env: Env, bodies: unknown[]): Promise<void> {
  const messages = bodies.flatMap((body) => {
    const { data } = messageSchema.safeParse(body)
    if (!data) deployment.log({ event: 'dropped', problem: 'the message is not one of ours' })
    return data ?? []
  })
  // After an upgrade to the objects, the queues may still hold some messages.
  if (findClusterObjects(env)) await chooseScheduler(env).wake(messages.map(atOnce))
  else await runBatch(deployment, env, messages)
}

/** Runs a pass for each cluster that has a message, all at once and in this invocation. */
export async function runBatch(
  deployment: Deployment,
  env: Env,
  messages: Message[],
): Promise<void> {
  const { config, runtime, turns, pending } = deployment
  const scheduler = chooseScheduler(env)
  const wake = (requeues: Requeue[], cluster?: string): Promise<void> =>
    scheduler.wake(requeues).catch((error) => logDropped(deployment, cluster, error))

  // One request is kept for the dead-man URL.
  const { passes, share, deferred } = planBatch(messages, config.subrequests - 1, runtime.now())
  const pulse = { at: runtime.now() }
  const fetch: Runtime['fetch'] = (url, init) => {
    pulse.at = runtime.now()
    return runtime.fetch(url, init)
  }
  const reached = reach({ ...deployment, runtime: { ...runtime, fetch } }, env)
  const invocation = { locate: createLocator(env), runtime: reached, share, env }
  await wake(deferred.map(atOnce))

  const run = async (message: Message): Promise<boolean> => {
    const turn = turns?.begin(message, pulse, runtime.now())
    if (turns && !turn) return false
    const { requeues, isCleanSweep } = await runMessage(deployment, invocation, message)
    const waiting = turn?.end(runtime.now()) ?? []
    const isNews = (one: Requeue): boolean =>
      pending?.admit(one, message.cluster, runtime.now()) ?? true
    await wake([...requeues.filter(isNews), ...waiting.map(atOnce)], message.cluster)
    return isCleanSweep
  }
  // The rest of a sweep goes first, so that it gets its cluster's turn.
  const ordered = passes.toSorted((a, b) => Number(!a.cursor) - Number(!b.cursor))
  const areCleanSweeps = await Promise.all(ordered.map(run))
  if (areCleanSweeps.includes(true)) await callDeadManUrl(deployment, env)
}
