import type { Requeue } from '../../engine/index.ts'
import type { Env } from '../env.ts'

/** Cloudflare's limit for one `sendBatch`. */
const BATCH = 100

export async function enqueue(env: Env, wakes: readonly Requeue[]): Promise<void> {
  const isSweep = ({ message }: Requeue): boolean =>
    message.cause === 'tick' || message.cause === 'poll'
  for (const [queue, own] of Map.groupBy(wakes, (wake) =>
    isSweep(wake) ? env.SWEEPS : env.CUES,
  )) {
    for (let start = 0; start < own.length; start += BATCH) {
      await queue.sendBatch(
        own
          .slice(start, start + BATCH)
          .map(({ message, delaySeconds }) => ({ body: message, delaySeconds })),
      )
    }
  }
}
