/** Reads the files of a tar archive in memory, and refuses one that nobody should unpack. */
import { createTarDecoder } from 'modern-tar'
import { errorMessage, Failure, rejected, shorten } from '../kube/errors.ts'
import { gunzip } from '../kube/gunzip.ts'

type Bytes = Uint8Array<ArrayBuffer>

export interface ArchivedFile {
  /** As from {@link cleanPath}. */
  path: string
  /** Call it before going on to the next file, or not at all. */
  read(): Promise<ArrayBuffer>
}

/** A path without its `.` and empty steps. Throws if it could lead out of the folder that it is in. */
export function cleanPath(path: string): string {
  const steps = path.split(/[/\\]/)
  if (/^(?:[/\\]|[a-z]:)/i.test(path) || steps.includes('..'))
    throw rejected(`the path ${quotePath(path)} escapes from the artifact`)
  return steps.filter((step) => step !== '' && step !== '.').join('/')
}

export function quotePath(path: string): string {
  return JSON.stringify(shorten(path, 200))
}

/**
 * The plain files of an archive, which may be gzipped. `count` is told the size of each piece as it
 * expands, and throws to refuse it.
 */
export async function* readArchive(
  bytes: Bytes,
  count: (bytes: number) => void,
): AsyncGenerator<ArchivedFile> {
  try {
    const isGzipped = bytes[0] === 0x1f && bytes[1] === 0x8b
    if (!isGzipped) count(bytes.length)
    const pieces = isGzipped ? await gunzip(bytes, count) : [bytes]
    const tar = new ReadableStream<Uint8Array>({
      pull(stream) {
        const piece = pieces.shift()
        if (piece) stream.enqueue(piece)
        else stream.close()
      },
    })
    for await (const { header, body } of tar.pipeThrough(createTarDecoder({ strict: true }))) {
      const { name, type = 'file' } = header
      const path = cleanPath(name)
      if (type === 'symlink' || type === 'link')
        throw rejected(`${quotePath(name)} is a link; push the file itself`)
      if (type !== 'file' && type !== 'directory')
        throw rejected(`${quotePath(name)} is a ${type}, and not a file`)
      // A failure of the stream surfaces in the reader, which is outside this `try`.
      const read = (): Promise<ArrayBuffer> => new Response(body).arrayBuffer().catch(refuse)
      if (type === 'file') yield { path, read }
      if (!body.locked) await body.cancel()
    }
  } catch (error) {
    refuse(error)
  }
}

function refuse(error: unknown): never {
  if (error instanceof Failure) throw error
  throw rejected(`its archive cannot be read: ${errorMessage(error).replace(/\.$/, '')}`)
}
