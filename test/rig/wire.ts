/** A TCP relay for a proxy to dial the Worker through, which a test can cut or freeze. */
import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { PerMessageDeflate, Receiver } from 'ws'

/** Calls `onFrame` with each message that a WebSocket server sends on `socket`, inflated. */
function overhear(socket, onFrame) {
  const deflate = new PerMessageDeflate()
  deflate.accept([{}])
  const receiver = new Receiver({ extensions: { [PerMessageDeflate.extensionName]: deflate } })
  receiver.on('message', onFrame).on('error', () => {})
  socket.once('data', (first) => {
    receiver.write(first.subarray(first.indexOf('\r\n\r\n') + 4))
    socket.on('data', (chunk) => receiver.write(chunk))
  })
}

export async function startWire(port, ownPort = 0) {
  const connections = new Set()
  const wire = {
    url: undefined,
    /** How many connections it has cut. */
    cuts: 0,
    /** How much it has carried, in both directions. */
    bytes: 0,
    /** If set, a connection is cut as soon as the proxy has this many more writes, before they are answered. */
    cutAfterWrites: undefined,

    /** Holds back all that the present connections carry, and closes neither end. Gives the way to thaw them. */
    freeze() {
      const frozen = Array.from(connections)
      for (const connection of frozen) connection.held = []
      return function thaw() {
        for (const connection of frozen) {
          const { held } = connection
          connection.held = undefined
          for (const step of held) step()
        }
      }
    },
    stop() {
      server.close()
      for (const { ends } of connections) for (const end of ends) end.destroy()
    },
  }

  const server = createServer((proxy) => {
    const worker = connect(port, '127.0.0.1')
    const connection = { ends: [proxy, worker], held: undefined }
    connections.add(connection)
    const relay = (step) => (connection.held ? connection.held.push(step) : step())
    for (const [from, to] of [connection.ends, connection.ends.toReversed()]) {
      from.setNoDelay().on('error', () => {})
      from.on('data', (chunk) => {
        wire.bytes += chunk.length
        relay(() => to.write(chunk))
      })
      from.on('close', () => relay(() => connections.delete(connection) && to.end()))
    }
    overhear(worker, (frame) => {
      if (wire.cutAfterWrites === undefined || connection.held) return
      if (!/"method":"(POST|PATCH|DELETE)"/.test(frame) || --wire.cutAfterWrites > 0) return
      wire.cutAfterWrites = undefined
      wire.cuts++
      worker.destroy()
    })
  })
  await once(server.listen(ownPort, '127.0.0.1'), 'listening')
  wire.url = `http://127.0.0.1:${server.address().port}`
  return wire
}
