/** The Worker's end of one cluster's link: it admits proxies, sends them requests, and reads their frames. */
import { BATCH_HEADER } from '../../kube/batch-route.ts'
import { Failure } from '../../kube/errors.ts'
import { fingerprint } from '../../kube/json.ts'
import { REQUEST_TIMEOUT } from '../../kube/transport.ts'
import {
  CONTESTED_HEADER,
  decodeFrame,
  encodeFrame,
  MAX_FRAME_BYTES,
  proxyHeadSchema,
  type ReplyHead,
  type RequestHead,
} from '../../protocol/link.ts'
import type { Scope } from '../../protocol/message.ts'
import { WATCH_TOKEN_HEADER } from '../../protocol/rest.ts'
import type { Deployment } from '../deployment.ts'
import type { Env } from '../env.ts'
import type { ObjectState, Socket, Upgrade } from '../platform.ts'
import { FloodGuard } from './flood.ts'
import { findRival, judgeClaim, type Tenure } from './identity.ts'
import { refuse } from './refusal.ts'
import { isOpen, Sockets } from './sockets.ts'

/** How long a request waits for a proxy to connect. One that has lost its link dials again within a second. */
const CONNECT_WITHIN = 2000
const LOOK_EVERY = 100
/** No other header is taken from a proxy. `Content-Encoding`, for one, would make a reader inflate the body. */
const REPLY_HEADERS = [
  'content-type',
  'retry-after',
  'date',
  'audit-id',
  BATCH_HEADER,
  WATCH_TOKEN_HEADER,
]
const BODILESS = [204, 205, 304]
const TENURE_KEY = 'tenure'
const FLOODED = 'this cluster has sent too much that was not asked for'

export type LinkRequest = Omit<RequestHead, 'type' | 'id'>

interface Awaited {
  socket: Socket
  resolve(response: Response): void
  reject(error: Error): void
}

export class Link {
  readonly cluster: string
  readonly #deployment: Deployment
  readonly #state: ObjectState
  readonly #sockets: Sockets
  readonly #flood = new FloodGuard()
  /** By request id. An object does not hibernate while anything is awaited. */
  readonly #awaited = new Map<string, Awaited>()

  constructor(cluster: string, deployment: Deployment, state: ObjectState, env: Env) {
    this.cluster = cluster
    this.#deployment = deployment
    this.#state = state
    const { connect, epoch, uid } =
      deployment.config.clusters.find(({ name }) => name === cluster) ?? {}
    const terms = fingerprint([
      connect,
      epoch,
      uid,
      env.HEADROOM_SECRET,
      env.HEADROOM_SECRET_PREVIOUS,
    ])
    this.#sockets = new Sockets(state, terms, (socket) => this.#abandon(socket))
  }

  /** Answers a proxy that has shown its token, and says that its cluster's identity is `uid`. */
  async admit(uid: string, upgrade: Upgrade): Promise<Response> {
    const { config, runtime, log } = this.#deployment
    const { cluster } = this
    if (!this.#flood.admits('connection', 0, runtime.now())) return refuse('LinkFlooded', FLOODED)

    // Cloudflare delivers no other event while storage is awaited, so two claims cannot interleave.
    const stored = await this.#state.storage.get<Tenure>(TENURE_KEY)
    const now = runtime.now()
    const pinned = config.clusters.find(({ name }) => name === cluster)?.uid
    const connected = this.#sockets.pick(now)?.uid
    const { tenure, refusal } = judgeClaim(stored, { uid, pinned, connected }, now)
    await this.#state.storage.put(TENURE_KEY, tenure)
    if (refusal) {
      log({ event: 'link-refused', cluster, problem: refusal })
      return refuse('LinkTaken', refusal)
    }

    const { socket, response } = upgrade(this.#state)
    this.#sockets.add(socket, uid, now)
    socket.send(encodeFrame({ type: 'welcome', now }))
    log({ event: 'link-opened', cluster })
    return response
  }

  /** Like `fetch`, it rejects if the connection is lost, and the request may have landed all the same. */
  async send(request: LinkRequest, body: Uint8Array): Promise<Response> {
    const response = await this.#exchange(request, body)
    const tenure = await this.#state.storage.get<Tenure>(TENURE_KEY)
    const rival = findRival(tenure, this.#deployment.runtime.now())
    if (rival) response.headers.set(CONTESTED_HEADER, rival)
    return response
  }

  /** Takes in a frame. If it is a change event, gives the scope that a pass should look at. */
  receive(socket: Socket, data: ArrayBuffer | string): Scope | undefined {
    if (!isOpen(socket)) return undefined
    const now = this.#deployment.runtime.now()
    const bytes = typeof data === 'string' ? data.length : data.byteLength
    if (bytes > MAX_FRAME_BYTES) {
      this.#flood.admits('malformed frame', bytes, now)
      return this.#expel(socket, 1009, `a frame is larger than ${MAX_FRAME_BYTES / 2 ** 20} MiB`)
    }
    const frame =
      typeof data === 'string' ? undefined : decodeFrame(proxyHeadSchema, new Uint8Array(data))
    if (frame) this.#sockets.heardFrom(socket, now)

    if (frame?.head.type === 'reply') {
      const awaited = this.#awaited.get(frame.head.id)
      if (awaited?.socket === socket) {
        this.#awaited.delete(frame.head.id)
        return void awaited.resolve(toResponse(frame.head, frame.body))
      }
    }
    const what = !frame ? 'malformed frame' : frame.head.type === 'reply' ? 'late reply' : 'change'
    if (!this.#flood.admits(what, bytes, now)) return this.#expel(socket, 1008, FLOODED)
    if (frame?.head.type !== 'change') return undefined
    return { controller: frame.head.controller, namespace: frame.head.namespace }
  }

  /** The proxy has closed this socket, or it has broken. */
  onClosed(socket: Socket): void {
    this.#sockets.close(socket, 1000, '')
  }

  async #exchange(request: LinkRequest, body: Uint8Array): Promise<Response> {
    const { runtime, newId } = this.#deployment
    const socket = await this.#waitForSocket()
    if (!socket) return refuse('LinkDown', `the proxy of cluster ${this.cluster} is not connected`)

    // The proxy would take a request that is late already for a sign that its link has stalled.
    if (runtime.now() >= request.deadline)
      return refuse(
        'LinkDown',
        `the request did not reach the link of cluster ${this.cluster} in time`,
      )

    const id = newId()
    const settled = new AbortController()
    try {
      return await new Promise<Response>((resolve, reject) => {
        this.#awaited.set(id, { socket, resolve, reject })
        socket.send(encodeFrame({ ...request, type: 'request', id }, body))
        const silence = `no answer in ${REQUEST_TIMEOUT / 1000} s from the proxy of cluster ${this.cluster}`
        const patience = Math.min(REQUEST_TIMEOUT, request.deadline - runtime.now())
        void runtime
          .sleep(patience, settled.signal)
          .then(() => resolve(refuse('LinkDown', silence)))
      })
    } finally {
      settled.abort()
      this.#awaited.delete(id)
    }
  }

  async #waitForSocket(): Promise<Socket | undefined> {
    const { runtime } = this.#deployment
    for (let waited = 0; ; waited += LOOK_EVERY) {
      const found = this.#sockets.pick(runtime.now())
      if (found || waited >= CONNECT_WITHIN) return found?.socket
      await runtime.sleep(LOOK_EVERY)
    }
  }

  #abandon(socket: Socket): void {
    for (const awaited of this.#awaited.values()) {
      if (awaited.socket === socket)
        awaited.reject(new Failure('transient', `the link to cluster ${this.cluster} was lost`))
    }
  }

  #expel(socket: Socket, code: number, problem: string): undefined {
    this.#deployment.log({ event: 'link-closed', cluster: this.cluster, problem })
    this.#sockets.close(socket, code, problem)
    return undefined
  }
}

function toResponse({ status, headers }: ReplyHead, body: Uint8Array<ArrayBuffer>): Response {
  return new Response(BODILESS.includes(status) ? null : body, {
    status,
    headers: Object.entries(headers).filter(([name]) => REPLY_HEADERS.includes(name)),
  })
}
