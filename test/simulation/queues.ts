/** Cloudflare's queues, as a simulation's scheduler. Each message gets an invocation of its own. */
import { computeExpiry } from '../../src/protocol/message.ts'
import { consume } from '../../src/worker/schedule/consume.ts'
import { tick } from '../../src/worker/schedule/tick.ts'
import { runtimeOf, SECRETS } from './network.ts'

export class Queues {
  /** What all invocations share, as if in one isolate. Without it, each is a Worker of its own. */
  isolate
  env = { ...SECRETS }
  #sim

  constructor(sim) {
    this.#sim = sim
  }

  dialsIn = () => false

  /** Each invocation reads the configuration as it begins. */
  onDeploy() {}

  tick() {
    this.#invoke(tick, 0)
  }

  notify(cluster, skew = this.#sim.drawSkew()) {
    const { clock, config } = this.#sim
    const expiresAt = computeExpiry(clock.now + skew, config.intervalSeconds)
    this.#consume({ cluster, cause: 'change', expiresAt }, skew)
  }

  #consume(body, skew) {
    this.#invoke((deployment, env) => consume(deployment, env, [body]), skew)
  }

  #invoke(entryPoint, skew) {
    const sim = this.#sim
    const invocation = {
      id: ++sim.invocations,
      startedAt: sim.clock.now,
      skew,
      isDead: false,
      die: () => {
        invocation.isDead = true
      },
    }
    const queue = {
      sendBatch: async (messages) => {
        if (!invocation.isDead) for (const message of messages) this.#enqueue(message)
      },
    }
    const deployment = sim.createDeployment(runtimeOf(sim, invocation), () => invocation)
    if (skew) sim.note?.(`#${invocation.id} has a clock that is off by ${skew} ms`)
    entryPoint(
      { ...deployment, ...this.isolate },
      { ...this.env, SWEEPS: queue, CUES: queue },
    ).catch((error) => sim.fail('crash', error.stack))
  }

  #enqueue({ body, delaySeconds = 0 }) {
    const sim = this.#sim
    const { clock, random, weather } = sim
    if (!sim.delivers(body)) return
    if (weather.has('lost message') && random.chance(0.2)) return sim.inject('lost message')
    const deliver = (lateness) =>
      clock.after(delaySeconds * 1000 + random.between(1, lateness), () =>
        this.#consume(body, sim.drawSkew()),
      )
    deliver(weather.latency)
    if (!weather.has('redelivery') || !random.chance(0.5)) return
    sim.inject('redelivery')
    deliver(random.pick([weather.latency, 5000]))
  }
}
