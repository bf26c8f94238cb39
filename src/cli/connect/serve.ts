/** What the commands that run a server share: a free port to start on, and a signal to stop at. */

import { once } from 'node:events'
import { createServer } from 'node:net'
import * as z from 'zod'
import { rejected } from '../../kube/errors.ts'
import { check } from '../usage.ts'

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
    throw rejected(
      `cannot listen on ${host}:${port} (${(error as NodeJS.ErrnoException).code}); choose another --port`,
    )
  }
  await once(probe.close(), 'close')
  return port
}

/** Resolves on Ctrl-C, SIGTERM or SIGHUP, so that a server can clean up. A second one ends it at once. */
export function untilSignalled(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      // wrangler's own handlers would exit before anything is closed.
      process.removeAllListeners(signal).once(signal, () => resolve())
    }
  })
}
