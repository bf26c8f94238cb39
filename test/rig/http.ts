/** Small HTTP servers for tests to talk to. */
import { once } from 'node:events'
import { createServer } from 'node:http'

/**
 * An HTTP server on loopback that records each request, its body read, and then passes it to
 * `handle`. A handler that never ends the response makes a server that hangs.
 */
export async function startServer(handle = (_request, response) => response.end('{}')) {
  const requests = []
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming
    const chunks = await incoming.toArray().catch(() => [])
    const request = { method, url, headers, body: Buffer.concat(chunks).toString() }
    requests.push(request)
    await handle(request, response)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    async stop() {
      server.close().closeAllConnections()
      await once(server, 'close')
    },
  }
}

export function sendJson(response, body, status = 200, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers })
  response.end(JSON.stringify(body))
}
