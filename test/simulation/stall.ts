/** Checks the second promise while an obstacle lasts: whoever looks, wherever, is told of it. */
import { connect, isStuck, report } from '../../src/engine/index.ts'
import { EVENTS } from '../../src/kube/resources.ts'
import { describe, holdsStatus, runtimeOf, urlOf } from './network.ts'
import { classifyRequest } from './obstacles.ts'
import { INTERVAL } from './simulation.ts'

const MOST_TICKS = 40
/** These outlast the longest backoff, so whatever is refused is tried again during them. */
const STILL_TICKS = 4

const isEvent = ({ path }) => /\/events\b/.test(path)
const isHeartbeat = ({ path, body = '' }) =>
  /headroom-heartbeat|namespaces\/headroom-system$/.test(path) || body.includes('holderIdentity')
/** It is no rollout's, so the log and `doctor` tell of it. */
const isOutbox = ({ path, body = '' }) => `${path} ${body}`.includes('headroom-outbox')
/** Each new attempt is noted in these. */
const isReservation = ({ resource, key }) =>
  resource.kind === 'Lease' && !key.includes('headroom-status')

/** A sandbox's release that cannot reach its pod begins again at each deadline, and says nothing new. */
const isRenewedRelease = ({ before, after }) =>
  [before, after].every((claim) =>
    claim?.metadata.annotations?.['kube-headroom.dev/disruption-status']?.startsWith('PodRefused'),
  )

/** Lets the obstacle last until nothing changes, checks what is said of it, and removes it. */
export async function outlastObstacle(sim) {
  const { obstacle } = sim
  await comeToStandstill(sim)
  const stopped = obstacle.met.filter(
    (request) => !isEvent(request) && !isHeartbeat(request) && !isOutbox(request),
  )
  if (!sim.failure && stopped.length > 0) await checkStall(sim, stopped)
  sim.note?.('user: removes the obstacle')
  sim.obstacle = undefined
}

async function comeToStandstill(sim) {
  const { clock, obstacle } = sim
  const stores = Object.values(sim.stores)
  sim.delivers = ({ cause, cursor }) => cause === 'tick' || cause === 'resync' || cursor
  let latest
  obstacle.met = []
  for (let [ticks, still] = [0, 0]; still < STILL_TICKS && !sim.failure; ticks++) {
    if (ticks === MOST_TICKS)
      return sim.fail('restless', `${latest.resource.kind} ${latest.key} does not hold still`)
    await clock.run(INTERVAL - (clock.now % INTERVAL))
    const versions = stores.map(({ history }) => history.length)
    sim.tick()
    await clock.run()
    const change = stores
      .flatMap(({ history }, index) => history.slice(versions[index]))
      .findLast((change) => !isReservation(change) && !isRenewedRelease(change))
    latest = change ?? latest
    still = change ? 0 : still + 1
    if (change) obstacle.met = []
  }
}

async function checkStall(sim, stopped) {
  const { obstacle } = sim
  const { words } = obstacle
  const fail = (problem) =>
    sim.fail('silent', `${describe(stopped[0])} keeps failing, and ${problem}`)
  const { rollouts, problems } = await readReports(sim)
  const said = `the report says: ${rollouts.map((one) => `${one.verdict}: ${one.message}`)}`
  const objects = Object.values(sim.stores).flatMap((store) =>
    store.resources.flatMap((resource) => store.list(resource)),
  )
  sim.obstacle = undefined
  if ((await readReports(sim)).rollouts.length === 0) return

  if (stopped.some((request) => hidesNames(request, objects)))
    return problems.some((text) => text.includes(words)) || fail('no problem is reported')
  sim.count('obstacles that stalled a rollout')

  // Writes that are refused in one way and then in another are one stall, with one event.
  const isWarning = ({ kind, type, message }) =>
    kind === EVENTS.kind &&
    type === 'Warning' &&
    (message.includes(words) || /refused: (injected|HTTP 404)/.test(message))
  const isWarned =
    sim.mayHaveLostEvent || stopped.some(stopsEvents(obstacle)) || objects.some(isWarning)

  // A fleet's member tells the hub through its binding, and the rollout may well go on without it.
  const [{ cluster, path }] = stopped
  if (stopped.some((one) => /fleetbindings.*status/.test(one.path)))
    return isWarned || fail('no Warning event names it')
  if (cluster !== sim.config.clusters[0].name) {
    const holder = rollouts.flatMap(({ holders }) => holders).find((one) => one.member === cluster)
    // One that waits at a gate is rightly said to wait there.
    const isGated = holder?.reason.startsWith('waits for')
    return !holder || isGated || holder.reason.includes(words) || fail(said)
  }

  const says = (text) => rollouts.some(({ message }) => message.includes(text))
  if (/fleet-abandoned/.test(path) && says('may be left behind')) return
  // One member's refused move is no stall for as long as another member is on its way up.
  const isStarting = ({ state, until }) => state === 'starting' && until !== undefined
  if (says(`was refused: ${words}`) && rollouts.some(({ holders }) => holders.some(isStarting)))
    return
  if (!rollouts.some((rollout) => isStuck(rollout) && rollout.message.includes(words))) fail(said)
  // Headroom writes nothing to an object that may be another controller's.
  if (rollouts.some(({ observed }) => observed)) return
  if (!isWarned) fail('no Warning event names it')
  const isStatusStopped = stopped.some(({ body = '' }) => holdsStatus(body))
  const isStored = ({ status, metadata }) =>
    [...(status?.conditions ?? []), ...Object.values(metadata.annotations ?? {})]
      .map((part) => JSON.stringify(part))
      .some((text) => /Stalled|Failed\W/.test(text) && text.includes(words))
  if (!isStatusStopped && !objects.some(isStored)) fail('no stored status names it')
}

/** Whether, without this list, not even the name of a rollout can be known. */
function hidesNames(request, objects) {
  const kind = classifyRequest(request)
  if (/^LIST sandbox(claims|templates)$/.test(kind))
    return !objects.some(
      ({ kind, metadata }) =>
        kind === 'PodDisruptionBudget' && JSON.stringify(metadata).includes('kube-headroom.dev/'),
    )
  // An op that has ended keeps its status whatever fails, so only the report's problems can tell.
  const ops = objects.filter((object) => object.kind === 'SandboxUpdateOps')
  const hasEnded = ({ status }) => ['Completed', 'Failed'].includes(status?.phase)
  if (kind === 'LIST leases' && ops.length > 0) return ops.every(hasEnded)
  return /^LIST (clonesets|sandboxupdateops|fleetrollouts|\w*placements)$/.test(kind)
}

const stopsEvents =
  ({ stops }) =>
  ({ cluster }) =>
    stops({ cluster, method: 'POST', path: '/api/v1/namespaces/default/events' })

/** What the API would answer now, for all clusters together. */
async function readReports(sim) {
  const { clock, config, controllers } = sim
  const runtime = runtimeOf(sim, { id: 'reader', skew: 0 })
  const locate = async ({ name }) => ({ url: urlOf(name), headers: {} })
  const reading = Promise.all(
    config.clusters.map(async (cluster) => {
      const site = { cluster, config }
      const clients = await connect(site, locate, { runtime })
      const dryRun = (write) => clients.cluster.dryRun(write)
      return report(controllers, { ...clients, site, now: clock.now, dryRun })
    }),
  )
  await clock.run()
  const reports = await reading
  return {
    rollouts: reports.flatMap(({ rollouts }) => rollouts),
    problems: reports.flatMap(({ problems }) => problems),
  }
}
