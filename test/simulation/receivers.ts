/** Receivers of notifications, and the checks that hold for every request that they get. */
import { configSchema } from '../../src/protocol/config.ts'
import { CLOCK_SKEW, TIMEOUT } from './faults.ts'
import { Host } from './objects/host.ts'

const HOUR = 3_600_000
const TIMED_OUT = Object.assign(new Error('injected: timed out'), { name: 'TimeoutError' })

/** What a receiver may do with a request. `takes` says that it acts on it, whatever it answers. */
export const ANSWERS = {
  ok: { takes: true, status: 200 },
  down: { error: new TypeError('injected: the connection was lost') },
  hangs: { error: TIMED_OUT, wait: TIMEOUT },
  'takes it, and its answer is lost': { takes: true, error: TIMED_OUT, wait: TIMEOUT },
  'is broken': { status: 500 },
  'is gone': { status: 404 },
  throttles: { status: 429, retryAfter: 20 },
  'is never reached, as its sender dies': { kills: true },
  'takes it, and its sender dies': { takes: true, kills: true },
}

class Receiver {
  /** Gives the answer to the next request. */
  answer = () => ANSWERS.ok
  /** The requests that it has acted on, copies included. */
  taken = []
  #sim
  #bodies = new Map()
  /** By cluster, since each has its own outbox. */
  #quietUntil = new Map()

  constructor(sim, urlSecret, format) {
    this.#sim = sim
    this.entry = { urlSecret, format }
    this.url = `https://${urlSecret.toLowerCase()}.example.com/secret`
  }

  /** Each JSON notification that it has taken, once. */
  get told() {
    const byId = new Map(this.taken.map(({ id, body }) => [id, JSON.parse(body)]))
    return Array.from(byId.values(), ({ timestamp, data }) => ({
      ...data,
      at: Date.parse(timestamp),
    }))
  }

  serve({ headers, body }, by) {
    const sim = this.#sim
    const request = { id: headers['webhook-id'], body, at: sim.clock.now, by }
    const { takes, kills, status, error, retryAfter, wait = 20 } = this.answer(request)
    sim.note?.(`#${by.id} tells ${this.entry.urlSecret} -> ${status ?? 'nothing'}`, body)
    const cluster = /(?:"cluster":"|in cluster )([\w-]+)/.exec(body)[1]
    this.#check(request, cluster)
    if (takes) this.taken.push(request)
    if (kills) by.die?.()
    return new Promise((resolve, reject) =>
      sim.clock.after(wait, () => {
        if (by.isDead) return
        if (error) return reject(error)
        const told = { 'retry-after': retryAfter && String(retryAfter) }
        resolve({ ok: status < 300, status, headers: { get: (name) => told[name] ?? null } })
        // A fault may keep the sender from storing what it was asked.
        if (retryAfter && sim.weather.kinds.length === 0 && !sim.obstacle)
          this.#quietUntil.set(cluster, sim.clock.now + retryAfter * 1000)
      }),
    )
  }

  #check({ id, body, at }, cluster) {
    const sim = this.#sim
    if ((this.#bodies.get(id) ?? body) !== body) sim.fail('id', `${id} came with two bodies`)
    this.#bodies.set(id, body)
    if (at + CLOCK_SKEW < this.#quietUntil.get(cluster))
      sim.fail('flood', `${id} came before Retry-After was over`)
  }
}

/** Deploys the Worker again with two JSON receivers and a Slack channel, and lets each cluster have a pass. */
export async function turnOnNotifications(sim) {
  const receivers = {
    steady: new Receiver(sim, 'STEADY', 'json'),
    shaky: new Receiver(sim, 'SHAKY', 'json'),
    slack: new Receiver(sim, 'SLACK', 'slack'),
  }
  const all = Object.values(receivers)
  const passes = new Set()
  const senders = new Set()
  const checkApart = (id) => {
    if (passes.has(id) && senders.has(id))
      sim.fail('delay', `#${id} both ran a pass and waited for a receiver`)
  }
  sim.onLog = ({ id }, entry) => {
    if (entry.event === 'pass') checkApart(passes.add(id) && id)
    if (JSON.stringify(entry).includes('/secret')) sim.fail('leak', 'a URL is in the log')
  }
  sim.outside = (url, init, by) => {
    const receiver = all.find((one) => one.url === url)
    if (receiver) checkApart(senders.add(by.id) && by.id)
    return receiver?.serve(init, by)
  }
  for (const { entry, url } of all) {
    sim.scheduler.env[entry.urlSecret] = url
    for (const cluster of sim.scheduler.hosts ? Object.keys(sim.stores) : []) {
      const name = `${cluster}/${entry.urlSecret}`
      sim.scheduler.hosts.set(name, new Host(sim, name))
    }
  }
  // What was made in the very second in which they were turned on would count as news.
  await sim.clock.run(1000)
  sim.config = configSchema.parse({ ...sim.config, notify: all.map(({ entry }) => entry) })
  await sim.clock.run()
  sim.tick()
  await sim.clock.run()
  // A pass whose clock is behind would date news to before they were turned on.
  await sim.clock.run(CLOCK_SKEW)
  return receivers
}

/** At rest, every receiver has heard the same, and none has heard of one thing twice in an hour. */
export function checkDelivered(sim, { steady, shaky, slack }) {
  const told = steady.told
  sim.counts.notifications = (sim.counts.notifications ?? 0) + told.length
  for (const { id, event, rollout, reason } of told) {
    if (!shaky.told.some((one) => one.id === id))
      sim.fail('untold', `the receiver that was down never got ${id}`)
    const headline = new RegExp(`${rollout.name} in cluster \\S+( \\(${reason}\\)|[^]*${id})`)
    if (!slack.taken.some(({ body }) => headline.test(body)))
      sim.fail('untold', `Slack never got ${id}, which is ${event}`)
  }
  const stalls = told.filter(({ event }) => event === 'Stalled' || event === 'Drift')
  const identify = ({ event, cluster, rollout, reason, revision, message }) =>
    [event, cluster, rollout.name, reason, revision, event === 'Drift' && message].join(' ')
  for (const [what, same] of Map.groupBy(stalls, identify)) {
    const times = same.map(({ at }) => at).sort()
    if (times.some((at, index) => at - times[index - 1] < HOUR - 2 * CLOCK_SKEW))
      sim.fail('flood', `told twice in an hour: ${what}`)
  }
}
