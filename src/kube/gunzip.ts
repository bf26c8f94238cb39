/** Expands gzip from outside, which may grow a thousandfold, no further than its reader allows. */

type Bytes = Uint8Array<ArrayBuffer>

/** So one slice overshoots a limit by 16 MiB at most. */
const SLICE_BYTES = 16 * 1024

/**
 * `count` is told the size of each piece, and throws to stop.
 *
 * workerd expands all that is written to a `DecompressionStream` at once, whether or not any of it is
 * read. So the next slice is held back until a turn of the event loop has brought no more of the last.
 */
export async function gunzip(bytes: Bytes, count: (bytes: number) => void): Promise<Bytes[]> {
  const pieces: Bytes[] = []
  let [offset, isOver] = [0, false]
  const awaitDrained = async (): Promise<void> => {
    const { length } = pieces
    await new Promise((resolve) => setTimeout(resolve))
    if (pieces.length > length) await awaitDrained()
  }
  const pull = async (stream: ReadableStreamDefaultController<Bytes>): Promise<void> => {
    if (offset > 0 && offset < bytes.length) await awaitDrained()
    if (isOver || offset >= bytes.length) return stream.close()
    stream.enqueue(bytes.subarray(offset, offset + SLICE_BYTES))
    offset += SLICE_BYTES
  }
  const slices = new ReadableStream({ pull }, { highWaterMark: 0 })
  try {
    for await (const piece of slices.pipeThrough(new DecompressionStream('gzip'))) {
      count(piece.length)
      pieces.push(piece)
    }
  } finally {
    isOver = true
  }
  return pieces
}
