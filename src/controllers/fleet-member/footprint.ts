/** About how much memory a pass needs for one rollout. `npm run bench -- release` checks that it is enough. */
import type { Memory } from '../../engine/contract/index.ts'

/** A round holds all its bodies and their replies at once. */
export const BATCH_BYTES = 2 * 2 ** 20
/** An object's entry, its metadata as it is listed, and its place in the comparison. */
const PER_OBJECT = 5 * 1024
/** A round's manifests are held as objects, as bodies, and quoted again in a batch. */
const PER_BATCHED_BYTE = 8

/** Ends a look at a rollout, so that all it has read is let go while the pass waits its turn. */
export class NoRoom extends Error {
  readonly bytes: number

  constructor(bytes: number) {
    super('other passes hold the memory that this rollout needs')
    this.bytes = bytes
  }
}

/** `bytes` is the size of the content, if that is to be read. Throws {@link NoRoom}. */
export function reserveRoom(memory: Memory | undefined, objects: number, bytes = 0): void {
  const needed = objects * PER_OBJECT + Math.min(bytes, BATCH_BYTES) * PER_BATCHED_BYTE
  if (memory && !memory.reserve(needed)) throw new NoRoom(needed)
}
