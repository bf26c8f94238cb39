/** The Worker in workerd, with real proxies or bare sockets dialling it, in front of mock API servers. */
import { once } from 'node:events'
import { afterAll, beforeAll, onTestFinished } from 'vitest'
import { WebSocket } from 'ws'
import { openContexts } from '../../src/cli/connect/kubeconfig.ts'
import { startWorker } from '../../src/cli/connect/workerd.ts'
import { CONTROLLERS } from '../../src/controllers/index.ts'
import { rulesFor } from '../../src/engine/index.ts'
import { dialKey } from '../../src/protocol/handshake.ts'
import { decodeFrame, encodeFrame, workerHeadSchema } from '../../src/protocol/link.ts'
import { clusterToken, doctorToken } from '../../src/protocol/token.ts'
import { startLinks } from '../../src/proxy/server.ts'
import { sendJson } from '../rig/http.ts'
import { freePort, until, writeKubeconfig } from '../rig/index.ts'
import { emptyCluster, SECRETS, serve } from './worker.ts'

export const tokenOf = (name, epoch = 0, secret = SECRETS.HEADROOM_SECRET) =>
  clusterToken(secret, { name, epoch })

/** One Worker for a whole file. Each test takes clusters of its own from it. */
export function useWorker(configure) {
  let running
  const worker = {
    url: undefined,
    logs: [],
    tick: () => running.tick(),
    passesOf: (name) =>
      worker.logs.filter(({ event, cluster }) => event === 'pass' && cluster === name),
    api: (path, init = {}) =>
      fetch(worker.url + path, {
        ...init,
        headers: { authorization: `Bearer ${SECRETS.HEADROOM_API_TOKEN}` },
      }),
    /** A request over a cluster's link, as `doctor` sends it. */
    relay: async (name, path, init = {}) =>
      fetch(`${worker.url}/link/${name}${path}`, {
        ...init,
        headers: { 'headroom-token': await doctorToken(SECRETS.HEADROOM_SECRET), ...init.headers },
      }),
  }
  beforeAll(async () => {
    const { secrets, scheduler, ...config } = await configure()
    running = await startWorker({
      config,
      secrets: { ...SECRETS, ...secrets },
      port: await freePort(),
      scheduler,
      onLog: (line) => worker.logs.push(line.startsWith('{') ? JSON.parse(line) : { line }),
    })
    worker.url = running.url
  })
  afterAll(() => running?.close())
  return worker
}

/** The real proxy, dialling `url` for an empty cluster whose identity is `uid`. `handle` may answer first. */
export async function dialProxy(
  url,
  name,
  { uid = `uid-${name}`, token, handle, isWorkerLocal } = {},
) {
  const api = await serve((request, response) => {
    if (request.url === '/api/v1/namespaces/kube-system')
      return sendJson(response, { metadata: { uid } })
    if (!handle?.(request, response)) emptyCluster(Date.now())(request, response)
  })
  const [{ upstream }] = openContexts({
    kubeconfig: writeKubeconfig([{ name, url: api.url, token: 'own-credential' }]),
  })
  const rules = rulesFor(CONTROLLERS, { manage: [], observe: false, fleet: { kinds: [] } })
  const logs = []
  const cluster = { name, token: token ?? (await tokenOf(name)), rules, upstream }
  const links = startLinks([cluster], url, (entry) => logs.push(entry), { isWorkerLocal })
  onTestFinished(links.close)
  await until(() => logs.length > 0)
  return { ...links, logs, reached: api.requests }
}

/** A socket with a cluster's token, which answers nothing by itself. */
export async function dialSocket(url, name) {
  const socket = new WebSocket(`${url}/link/${name}`, {
    headers: {
      'headroom-token': await dialKey(await tokenOf(name)),
      'headroom-cluster-uid': `uid-${name}`,
    },
  })
  onTestFinished(() => socket.terminate())
  const requests = []
  socket.on('message', (data, isBinary) => {
    const head = isBinary && decodeFrame(workerHeadSchema, new Uint8Array(data)).head
    if (head.type === 'request') requests.push(head)
  })
  const closed = new Promise((resolve) =>
    socket.on('close', (code, reason) => resolve({ code, reason: String(reason) })),
  )
  await once(socket, 'open')
  socket.on('error', () => {})
  return {
    socket,
    requests,
    closed,
    reply: (id, body, head = {}) =>
      socket.send(
        encodeFrame({ type: 'reply', id, status: 200, headers: {}, ...head }, Buffer.from(body)),
      ),
    /** Waits for the request whose path has this text. */
    waitFor: (text) => until(() => requests.find(({ path }) => path.includes(text)) ?? false),
  }
}
