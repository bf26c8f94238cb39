import { once } from 'node:events'
import { createServer } from 'node:net'
import * as z from 'zod'
import { check } from '../command.ts'

/** The port that a `--port` flag asks for, once it is known to be free. 0 means any. */
export async function requireFreePort(
  flag: string | undefined,
  otherwise: number,
  host = '127.0.0.1',
): Promise<number> {
  const port = check('--port', z.coerce.number().int().min(0).max(65_535), flag ?? otherwise)
  const probe = createServer()
  try {
    await once(probe.listen(port, host), 'listening')
  } catch (error) {
    throw new Error(
      `cannot listen on ${host}:${port} (${(error as NodeJS.ErrnoException).code}); choose another --port`,
    )
  }
  await once(probe.close(), 'close')
  return port
}
