/** CloneSets or a fleet, with receivers. What they must hear comes from the objects, and not from the outbox. */
import { V1BETA1 as SETS } from '../../../src/controllers/cloneset/schema.ts'
import { ROLLOUTS } from '../../../src/fleet/schema.ts'
import { ANSWERS, checkDelivered, turnOnNotifications } from '../receivers.ts'
import { cloneSetWorld } from './cloneset.ts'
import { fleetWorld } from './fleet.ts'
import { operationsWorld } from './operations.ts'

export async function notifyWorld(sim) {
  const { random, clock } = sim
  const isFleet = random.chance(0.4)
  const world = await (isFleet ? random.pick([fleetWorld, operationsWorld]) : cloneSetWorld)(sim)
  const audit = (isFleet ? auditHistories : auditCloneSets)(sim)
  const receivers = await turnOnNotifications(sim)

  const mendsAt = clock.now + random.pick([3000, 20_000, 60_000])
  for (const receiver of [receivers.shaky, receivers.slack])
    receiver.answer = () => {
      const name = clock.now < mendsAt ? random.pick(Object.keys(ANSWERS)) : 'ok'
      if (name !== 'ok') sim.inject(`a receiver ${name}`)
      return ANSWERS[name]
    }
  return {
    ...world,
    async checkRest() {
      checkNotified(sim, receivers, audit)
      await world.checkRest()
    },
  }
}

/** `audit` is given what was told, and checks it against what has happened. */
export function checkNotified(sim, receivers, audit) {
  checkDelivered(sim, receivers)
  const { told } = receivers.steady
  audit(told)
  for (const [name, { verdict, reason }] of sim.ledgers) {
    const isTrouble = ({ event, rollout }) => rollout.name === name && event === verdict
    if ((verdict === 'Stalled' || verdict === 'Failed') && !told.some(isTrouble))
      sim.fail('untold', `nobody has heard that ${name} is ${verdict}: ${reason}`)
  }
}

const count = (told, event, name, revision = undefined) =>
  told.filter(
    (one) =>
      one.event === event &&
      one.rollout.name === name &&
      (revision ?? one.revision) === one.revision,
  ).length

/** A new template that is rolled out whole is told, and no template more often than it was set. */
export function auditCloneSets(sim) {
  const store = sim.stores.main
  const edits = new Map()
  store.observe([SETS], ({ before, after }) => {
    if (JSON.stringify(before?.spec.template) === JSON.stringify(after?.spec.template)) return
    const { name } = (after ?? before).metadata
    edits.set(name, (edits.get(name) ?? 0) + 1)
  })
  return (told) => {
    for (const { metadata, status } of store.list(SETS)) {
      const { name } = metadata
      if (count(told, 'Complete', name) > (edits.get(name) ?? 0))
        sim.fail('replay', `${name} was told to be complete more often than it was released`)
      const isNew = status.updateRevision?.endsWith('-first') === false
      const isDone = sim.ledgers.get(name)?.reason === 'Complete'
      if (isNew && isDone && count(told, 'Complete', name, status.updateRevision) === 0)
        sim.fail('untold', `nobody has heard that ${status.updateRevision} is complete`)
    }
  }
}

const listEvents = ({ outcome, failedAt, endedAt }) => [
  ...(failedAt ? ['Failed'] : []),
  ...(endedAt && (outcome === 'Complete' || outcome === 'RolledBack') ? [outcome] : []),
]

/** Whatever a history comes to record from now on is told, and nothing that it recorded before. */
export function auditHistories(sim) {
  const { hub } = sim.stores
  const list = (rollout) =>
    (rollout?.status?.history ?? []).flatMap((entry) =>
      listEvents(entry).map((event) => {
        const { name, uid } = rollout.metadata
        return [`${uid} ${entry.startedAt} ${event}`, { event, name, revision: entry.revision }]
      }),
    )
  const old = new Map(hub.list(ROLLOUTS).flatMap(list))
  const recorded = new Map()
  hub.observe([ROLLOUTS], ({ after }) => {
    for (const [key, what] of list(after)) if (!old.has(key)) recorded.set(key, what)
  })
  return (told) => {
    for (const [key, { event, name, revision }] of hub.list(ROLLOUTS).flatMap(list))
      if (!old.has(key) && count(told, event, name, revision) === 0)
        sim.fail('untold', `nobody has heard ${event} of ${revision}`)
    for (const { event, rollout, revision } of told) {
      if (event !== 'Complete' && event !== 'RolledBack') continue
      const times = [...recorded.values()].filter(
        (one) => one.event === event && one.revision === revision,
      )
      if (count(told, event, rollout.name, revision) > times.length)
        sim.fail('replay', `${event} of ${revision} was told more often than it happened`)
    }
  }
}
