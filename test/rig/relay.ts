/** A faulty or slow network, for tests to put between a Worker and a proxy. */
import { once } from 'node:events'
import http from 'node:http'

/**
 * Forwards requests to `target`. `around(request, forward)` may delay, count
 * or answer a request itself. If it resolves to undefined, the connection is cut.
 */
export async function startRelay(target, around) {
  const agent = new http.Agent({ keepAlive: true })
  const server = http.createServer({ keepAliveTimeout: 120_000 }, async (request, response) => {
    const { method, url, headers } = request
    try {
      const body = Buffer.concat(await request.toArray())
      const forward = async () => {
        const [reply] = await once(
          http
            .request(target + url, { method, agent, headers: { ...headers, host: '127.0.0.1' } })
            .end(body),
          'response',
        )
        return {
          status: reply.statusCode,
          headers: reply.headers,
          body: Buffer.concat(await reply.toArray()),
        }
      }
      const reply = await around({ method, url, headers, body }, forward)
      if (reply) response.writeHead(reply.status, reply.headers).end(reply.body)
      else response.destroy()
    } catch {
      response.destroy()
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    stop() {
      server.close().closeAllConnections()
      agent.destroy()
    },
  }
}
