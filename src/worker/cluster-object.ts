/**
 * The Durable Object of one cluster: its timer, and its proxy's link. It holds nothing that a decision
 * rests on. Safety comes from the reservations in the cluster, so wiping every object loses nothing.
 * The same class serves as a courier of notifications, under a name that no cluster can have.
 */
import type { Requeue } from '../engine/index.ts'
import { decodeFrame, IDENTITY_HEADER, workerHeadSchema } from '../protocol/link.ts'
import { computeExpiry } from '../protocol/message.ts'
import type { Deployment } from './deployment.ts'
import type { Env } from './env.ts'
import { Link } from './link/link.ts'
import { refuse } from './link/refusal.ts'
import { Courier, isCourier } from './notify/courier.ts'
import { OBJECT_ROUTES } from './object-routes.ts'
import type { ObjectState, Socket, Upgrade } from './platform.ts'
import { Timer } from './schedule/timer.ts'

/** Its public methods are the handlers that Cloudflare calls. */
export class ClusterObject {
  readonly #deployment: Deployment
  readonly #upgrade: Upgrade
  readonly #link: Link
  readonly #timer: Timer
  readonly #courier: Courier | undefined

  constructor(deployment: Deployment, upgrade: Upgrade, state: ObjectState, env: Env) {
    const { name } = state.id
    if (name === undefined) throw new Error("a cluster's object must be reached by its name")
    this.#deployment = deployment
    this.#upgrade = upgrade
    this.#link = new Link(name, deployment, state, env)
    this.#timer = new Timer(deployment, env, state.storage, this.#link)
    if (isCourier(name)) this.#courier = new Courier(name, deployment, env, state.storage)
  }

  async fetch(request: Request): Promise<Response> {
    if (request.url === OBJECT_ROUTES.connect) return this.#connect(request)
    if (request.url === OBJECT_ROUTES.relay) return this.#relay(request)
    if (request.url === OBJECT_ROUTES.deliver) await this.#courier?.wake()
    else await this.#timer.wake((await request.json()) as Requeue[])
    return new Response(null, { status: 204 })
  }

  alarm(): Promise<void> {
    return (this.#courier ?? this.#timer).onAlarm()
  }

  async webSocketMessage(socket: Socket, data: ArrayBuffer | string): Promise<void> {
    const scope = this.#link.receive(socket, data)
    if (!scope) return
    const { config, runtime } = this.#deployment
    const expiresAt = computeExpiry(runtime.now(), config.intervalSeconds)
    const { cluster } = this.#link
    await this.#timer.wake([
      { message: { cluster, ...scope, cause: 'change', expiresAt }, delaySeconds: 0 },
    ])
  }

  webSocketClose(socket: Socket): void {
    this.#link.onClosed(socket)
  }

  webSocketError(socket: Socket): void {
    this.#link.onClosed(socket)
  }

  async #connect({ headers }: Request): Promise<Response> {
    const response = await this.#link.admit(headers.get(IDENTITY_HEADER) as string, this.#upgrade)
    // Passes that found the link down have asked for no other, and the next tick may be a minute away.
    if (response.status < 400) await this.#timer.wake([this.#timer.lookAround()])
    return response
  }

  async #relay(request: Request): Promise<Response> {
    const frame = decodeFrame(workerHeadSchema, new Uint8Array(await request.arrayBuffer()))
    if (frame?.head.type !== 'request')
      return refuse('WorkerRequest', 'the request cannot be sent over a link')
    return this.#link.send(frame.head, frame.body)
  }
}
