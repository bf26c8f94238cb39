/** Lets the benchmarks profile the Worker's CPU and memory in workerd. */
import { once } from 'node:events'
import { startWorker } from '../../src/cli/connect/workerd.ts'
import { freePort, until } from '../rig/index.ts'

/** The Worker in workerd, ticked by hand, with V8's inspector attached to its isolate. */
export async function startInspectedWorker(config, secret) {
  const passes = []
  const inspectorPort = await freePort()
  const onLog = (line) => line.startsWith('{"event":"pass"') && passes.push(JSON.parse(line))
  // Ticks come by hand, and none may expire while it waits.
  const worker = await startWorker({
    config: { intervalSeconds: 86_400, ...config },
    secrets: { HEADROOM_SECRET: secret },
    port: await freePort(),
    onLog,
    inspectorPort,
  })
  await fetch(`${worker.url}/healthz`)
  const socket = new WebSocket(`ws://127.0.0.1:${inspectorPort}/ws`, {
    headers: { origin: 'http://localhost' },
  })
  await once(socket, 'open')
  const pending = new Map()
  socket.addEventListener('message', ({ data }) => {
    const { id, result } = JSON.parse(data)
    pending.get(id)?.(result)
  })
  const call = (method, params = {}) =>
    new Promise((resolve) => {
      pending.set(pending.size + 1, resolve)
      socket.send(JSON.stringify({ id: pending.size, method, params }))
    })

  return {
    call,
    /** The log line of each pass so far. */
    passes,
    /** One tick, with its continuations. Resolves to their log lines. */
    async sweep() {
      const from = passes.length
      await worker.tick()
      await until(() => passes.slice(from).some(({ wakes }) => wakes === 0), {
        timeout: 300_000,
        every: 5,
      })
      return passes.slice(from)
    },
    /** Milliseconds of CPU by function. A sample is capped at 1 ms, since a longer gap is waiting. */
    async profile(work) {
      await call('Profiler.enable')
      await call('Profiler.setSamplingInterval', { interval: 200 })
      await call('Profiler.start')
      await work()
      const { nodes, samples, timeDeltas } = (await call('Profiler.stop')).profile
      const names = new Map(
        nodes.map(({ id, callFrame }) => [
          id,
          callFrame.functionName || `line ${callFrame.lineNumber}`,
        ]),
      )
      const byFunction = new Map()
      samples.forEach((id, index) => {
        byFunction.set(
          names.get(id),
          (byFunction.get(names.get(id)) ?? 0) + Math.min(timeDeltas[index], 1000) / 1000,
        )
      })
      byFunction.delete('(idle)')
      return byFunction
    },
    async close() {
      socket.close()
      await worker.close()
    },
  }
}
