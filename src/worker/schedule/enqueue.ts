/** Sends messages to the Worker's two queues, each to the one that its cause belongs in. */
import type { Requeue } from '../../engine/index.ts'
import type { Env } from '../env.ts'

/** Cloudflare's limit for one `sendBatch`. */
const MOST_MESSAGES = 100

export async function enqueue(env: Env, requeues: readonly Requeue[]): Promise<void> {
  const isSweep = ({ message }: Requeue): boolean =>
    message.cause === 'tick' || message.cause === 'poll'
  for (const [queue, entries] of Map.groupBy(requeues, (requeue) =>
    isSweep(requeue) ? env.SWEEPS : env.CUES,
  )) {
    for (let start = 0; start < entries.length; start += MOST_MESSAGES) {
      await queue.sendBatch(
        entries
          .slice(start, start + MOST_MESSAGES)
          .map(({ message, delaySeconds }) => ({ body: message, delaySeconds })),
      )
    }
  }
}
