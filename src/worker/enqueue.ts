import type { Wake } from '../engine/wake.ts'
import type { Env } from './env.ts'

/** Cloudflare's limit for one `sendBatch`. */
const BATCH = 100

export async function enqueue(env: Env, wakes: readonly Wake[]): Promise<void> {
  const isSweep = ({ message }: Wake): boolean =>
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
