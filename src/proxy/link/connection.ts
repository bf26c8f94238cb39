/** One WebSocket to the Worker, from dialling to its end. */
import type { IncomingMessage } from 'node:http'
import { WebSocket } from 'ws'
import * as z from 'zod'
import { shorten } from '../../kube/errors.ts'
import { parseJson } from '../../kube/json.ts'
import { REQUEST_TIMEOUT } from '../../kube/transport.ts'
import { equalInConstantTime } from '../../protocol/crypto.ts'
import { CHALLENGE_HEADER, dialKey, PROOF_HEADER, proveWorker } from '../../protocol/handshake.ts'
import {
  decodeFrame,
  IDENTITY_HEADER,
  LINK_PATH,
  MAX_FRAME_BYTES,
  PING,
  PING_EVERY,
  workerHeadSchema,
} from '../../protocol/link.ts'
import { TOKEN_HEADER } from '../../protocol/token.ts'
import { LINK_COMPRESSION } from '../compress.ts'
import { answer, type Routes } from './answer.ts'
import { WorkerClock } from './worker-clock.ts'

const MAX_REFUSAL_BYTES = 4096
const STOPPING = 'the proxy is stopping'
const IMPOSTOR =
  "the server accepted the link, but is not this cluster's Worker: correct the address, and raise the cluster's epoch"

export interface Dial extends Routes {
  /** The Worker's address. */
  worker: string
  /** Nothing is compressed for a Worker on this machine. */
  isWorkerLocal?: boolean
  uid: string
  signal: AbortSignal
  /** The Worker has admitted us. Until the connection ends, `send` reaches it. */
  onWelcome(send: (frame: Uint8Array) => void): void
}

export interface Ending {
  /** `refused` if the Worker, or something in front of it, has said no. */
  how: 'lost' | 'refused'
  problem: string
}

/** Dials, answers requests, and resolves when the connection has ended. It follows no redirect. */
export async function holdConnection(dial: Dial): Promise<Ending> {
  const challenge = crypto.randomUUID()
  const proof = await proveWorker(dial.token, dial.worker, challenge)
  const key = await dialKey(dial.token)
  if (dial.signal.aborted) return { how: 'lost', problem: STOPPING }

  const { promise, resolve } = Promise.withResolvers<Ending>()
  const elapsed = startStopwatch()
  const socket = new WebSocket(dial.worker + LINK_PATH + dial.cluster, {
    headers: {
      [TOKEN_HEADER]: key,
      [CHALLENGE_HEADER]: challenge,
      [IDENTITY_HEADER]: dial.uid,
      'user-agent': 'headroom',
    },
    handshakeTimeout: REQUEST_TIMEOUT,
    maxPayload: MAX_FRAME_BYTES,
    perMessageDeflate: !dial.isWorkerLocal && LINK_COMPRESSION,
  })
  const lose = (problem: string): void => resolve({ how: 'lost', problem })
  const onAbort = (): void => lose(STOPPING)
  let clock: WorkerClock | undefined
  let hasHeard = true
  let isProven = false

  const onFrame = (data: Buffer): void => {
    const frame = decodeFrame(workerHeadSchema, new Uint8Array(data))
    if (frame?.head.type === 'welcome') {
      clock = new WorkerClock(frame.head.now, 0)
      dial.onWelcome((frame) => socket.send(frame))
    } else if (frame && clock) {
      // Whatever held this request up holds up those behind it too. A new connection also sets the clock anew.
      if (clock.isLate(frame.head.deadline, elapsed()))
        lose('a request arrived after its deadline, and was dropped')
      else void answer(dial, frame.head, frame.body).then((reply) => socket.send(reply))
    }
  }
  const pings = setInterval(() => {
    if (!hasHeard) lose('the Worker has not answered a ping')
    else if (socket.readyState === WebSocket.OPEN) socket.send(PING)
    hasHeard = false
  }, PING_EVERY)

  socket
    .on('upgrade', ({ headers }) => {
      isProven = equalInConstantTime(String(headers[PROOF_HEADER]), proof)
      if (!isProven) resolve({ how: 'refused', problem: IMPOSTOR })
    })
    .on('message', (data: Buffer, isBinary) => {
      hasHeard = true
      if (isBinary && isProven) onFrame(data)
    })
    .on('unexpected-response', (_request, response) => void readRefusal(response).then(resolve))
    .on('error', (error: NodeJS.ErrnoException) => lose(error.message || String(error.code)))
    .on('close', (code, reason) =>
      lose(`the connection was closed (${`${code} ${reason}`.trim()})`),
    )
  dial.signal.addEventListener('abort', onAbort)

  return promise.finally(() => {
    clearInterval(pings)
    dial.signal.removeEventListener('abort', onAbort)
    socket.removeAllListeners('message').terminate()
  })
}

/** The wall clock can be set back, and the monotonic one can stop while a machine sleeps. This takes the further of the two. */
function startStopwatch(): () => number {
  const [wall, monotonic] = [Date.now(), performance.now()]
  return () => Math.max(Date.now() - wall, performance.now() - monotonic)
}

const refusalSchema = z.object({ kind: z.literal('Status'), message: z.string() })

async function readRefusal(response: IncomingMessage): Promise<Ending> {
  const status = response.statusCode ?? 502
  let text = ''
  try {
    for await (const chunk of response.setEncoding('utf8')) {
      text += chunk
      if (text.length > MAX_REFUSAL_BYTES) break
    }
  } catch {
    // The status says enough.
  }
  const message = refusalSchema.safeParse(parseJson(text)).data?.message
  if (message) return { how: 'refused', problem: shorten(message, 600) }
  if (status >= 500)
    return { how: 'lost', problem: `HTTP ${status}: the Worker is failing, or cannot be reached` }
  return {
    how: 'refused',
    problem: `HTTP ${status}, and not from a Worker that takes links: check the address, that this version of the Worker is deployed, and that no sign-in stands before ${LINK_PATH}`,
  }
}
