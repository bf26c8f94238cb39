/** Starts the real proxy in this process, in front of a server that the test controls. */
import { connect } from 'node:net'
import { onTestFinished } from 'vitest'
import { openContexts } from '../../src/cli/connect/kubeconfig.ts'
import { LEASES, PODS } from '../../src/kube/resources.ts'
import { clusterToken } from '../../src/protocol/token.ts'
import { startProxy } from '../../src/proxy/server.ts'
import { writeKubeconfig } from '../rig/index.ts'
import { SECRETS, serve } from './worker.ts'

export const RULES = [
  {
    resource: PODS,
    verbs: ['get', 'list', 'watch', 'create', 'patch', 'delete'],
    namespaces: ['shop'],
  },
  { resource: PODS, subresource: 'status', verbs: ['patch'], namespaces: ['shop'] },
  { resource: LEASES, verbs: ['get', 'list'] },
  { resource: LEASES, verbs: ['create', 'patch'], namePrefix: 'headroom-' },
]
export const SHOP_PODS = '/api/v1/namespaces/shop/pods'

export const deriveToken = (name) => clusterToken(SECRETS.HEADROOM_SECRET, { name, epoch: 0 })

/** The real proxy, serving one API server as clusters `a` and `b` for the length of a test. */
export async function proxyFor(access, rules = RULES, intercept = (upstream) => upstream) {
  const [context] = openContexts({ kubeconfig: writeKubeconfig([{ ...access, name: 'api' }]) })
  const upstream = intercept(context.upstream)
  const clusters = await Promise.all(
    ['a', 'b'].map(async (name) => ({ name, token: await deriveToken(name), rules, upstream })),
  )
  const proxy = await startProxy(clusters, '127.0.0.1', 0)
  onTestFinished(proxy.close)
  const authorization = `Bearer ${clusters[0].token}`
  return {
    ...proxy,
    /** To cluster `a`, with its token. */
    fetch: (path, init = {}) =>
      fetch(`${proxy.url}/clusters/a${path}`, {
        ...init,
        headers: { authorization, ...init.headers },
      }),
    /** The status for a request line that is sent as it is, where `fetch` would tidy it first. */
    async raw(line, headers = ['Connection: close'], body = '') {
      const socket = connect(new URL(proxy.url).port, '127.0.0.1')
      const head = [
        `${line} HTTP/1.1`,
        `Host: ${new URL(proxy.url).host}`,
        `Authorization: ${authorization}`,
        ...headers,
      ]
      socket.write(`${head.join('\r\n')}\r\n\r\n${body}`)
      for await (const chunk of socket) return Number(String(chunk).split(' ')[1])
      return 'closed'
    },
  }
}

/** The proxy in front of a server of the test's own, whose requests are `reached`. */
export async function openProxy(handle = undefined) {
  const { url, requests } = await serve(handle)
  return { ...(await proxyFor({ url, token: 'own-credential' })), reached: requests }
}
