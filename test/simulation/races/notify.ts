/** Races of notifications: passes and couriers that die or overlap, receivers that fail, and clusters that flap. */
import { reportPod, startKubelet } from '../kubelet.ts'
import { Objects } from '../objects/objects.ts'
import { createRandom } from '../random.ts'
import { ANSWERS, turnOnNotifications } from '../receivers.ts'
import { comeToRest } from '../rest.ts'
import { addCloneSet, deployCloneSets } from '../worlds/cloneset.ts'
import { DEPLOYMENTS, deployFleet, WORKLOAD } from '../worlds/fleet-clusters.ts'
import { auditCloneSets, auditHistories, checkNotified } from '../worlds/notify.ts'
import { answeredAfter, dies } from './script.ts'

const OUTBOX_WRITE = /PATCH .*headroom-outbox/
const rolling = { maxUnavailable: 1, maxSurge: 0 }

function turnOn(sim) {
  sim.delivers = ({ cause }) => cause === 'tick' || cause === 'resync'
  return turnOnNotifications(sim)
}

/** A race over CloneSets of one pod each. On the objects, couriers deliver, and otherwise the ticks. */
const overSets =
  (play, { names = ['web'], onObjects = false } = {}) =>
  async (sim, controls) => {
    if (onObjects) sim.scheduler = new Objects(sim, createRandom(1), () => true)
    const store = deployCloneSets(sim, { subrequests: 10_000 })
    const spec = { replicas: 1, rolling, progressDeadlineSeconds: undefined }
    const sets = names.map((name) => addCloneSet(sim, store, name, spec))
    startKubelet(sim, store, { slowest: 50, lingering: 0 })
    const audit = auditCloneSets(sim)
    const receivers = await turnOn(sim)
    const [web] = sets
    const tick = (duration = 1000) => sim.tick() ?? sim.clock.run(duration)
    const complete = async (image) => {
      web.release(image)
      for (let passes = 0; passes < 3; passes++) await controls.pass(2000)
    }
    const setReady = (set, isReady) =>
      reportPod(
        store,
        set.pods()[0],
        isReady,
        sim.clock.now,
        isReady ? undefined : 'CrashLoopBackOff',
      )
    // An invalid budget is a stall at once.
    const setStalled = (set, isStalled) => set.roll({ maxUnavailable: isStalled ? 'many' : 1 })
    const helpers = { tick, complete, setReady, setStalled }
    const check = await play({ ...controls, ...receivers, ...helpers, sim, sets, web })
    return () => {
      checkNotified(sim, receivers, audit)
      check?.()
    }
  }

const overFleet = (play) => async (sim, controls) => {
  const fleet = await deployFleet(sim, { size: 2, subrequests: 10_000 })
  const audit = auditHistories(sim)
  const receivers = await turnOn(sim)
  const check = await play({ ...controls, ...receivers, sim, fleet })
  return () => {
    checkNotified(sim, receivers, audit)
    check?.()
  }
}

/** The receiver gives these answers, and then takes everything. */
function script(receiver, ...names) {
  receiver.answer = () => ANSWERS[names.shift() ?? 'ok']
}

const expectCount = (sim, check, what, found, expected) =>
  found === expected || sim.fail(check, `${what}: ${found}, and not ${expected}`)

export const NOTIFY_RACES = {
  'a courier dies before its request is sent': overSets(async ({ shaky, complete }) => {
    script(shaky, 'is never reached, as its sender dies')
    await complete('v2')
  }),

  'a receiver is down, and then throttles': overSets(
    async ({ shaky, complete }) => {
      script(shaky, 'down', 'is gone', 'throttles')
      await complete('v2')
    },
    { onObjects: true },
  ),

  "Slack's answer is lost, and there is more news before the next attempt": overSets(
    async ({ slack, complete, tick }) => {
      script(slack, 'takes it, and its answer is lost')
      await complete('v2')
      await tick(11_000)
      await complete('v3')
    },
  ),

  'two ticks find the same notification waiting': overSets(
    async ({ sim, steady, complete, tick }) => {
      await complete('v2')
      steady.answer = () => ({ ...ANSWERS.ok, wait: 5000 })
      await tick()
      await tick(10_000)
      return () => expectCount(sim, 'flood', 'copies', steady.taken.length, 1)
    },
  ),

  'a receiver hangs while a release goes on': overSets(
    async ({ sim, steady, shaky, web, setStalled, pass, tick }) => {
      script(shaky, 'hangs', 'hangs')
      setStalled(web, true)
      await pass(500)
      setStalled(web, false)
      web.release('v2')
      await tick(6000)
      expectCount(sim, 'delay', 'told to the other receiver', steady.told.length, 2)
    },
    { onObjects: true },
  ),

  'every object is wiped while a receiver is down': overSets(
    async ({ sim, shaky, complete }) => {
      shaky.answer = () => ANSWERS.down
      await complete('v2')
      sim.scheduler.restart()
      for (const host of sim.scheduler.hosts.values()) host.wipe()
      script(shaky)
    },
    { onObjects: true },
  ),

  'a pass that saw the release before is slow to record it': overSets(
    async ({ next, pass, complete, setStalled, sets: [, api] }) => {
      await complete('v2')
      setStalled(api, true)
      next(/PATCH .*api\/status/, answeredAfter(9000))
      await pass()
      await complete('v3')
    },
    { names: ['web', 'api'] },
  ),

  'a pod goes down and comes back after its release': overSets(
    async ({ web, complete, setReady, pass }) => {
      await complete('v2')
      for (const isReady of [false, true]) await (setReady(web, isReady) && pass())
    },
  ),

  'a rollout stalls again and again, and then for good': overSets(
    async ({ sim, steady, web, setStalled, tick }) => {
      for (let flaps = 0; flaps <= 10; flaps++)
        await (setStalled(web, flaps % 2 === 0) && tick(60_000))
      await sim.clock.run(3_600_000)
      return () => expectCount(sim, 'untold', 'stalls told', steady.told.length, 2)
    },
  ),

  'thirty rollouts stall one after another': overSets(
    async ({ sim, slack, sets, setStalled, pass }) => {
      for (const set of sets) await (setStalled(set, true) && pass(1500))
      return () => slack.taken.length <= 11 || sim.fail('flood', `${slack.taken.length} messages`)
    },
    { names: Array.from({ length: 30 }, (_, index) => `web${index}`), onObjects: true },
  ),

  'a fleet is rolled back while no pass can write the outbox': overFleet(
    async ({ sim, fleet, steady }) => {
      sim.obstacle = {
        stops: ({ method, path }) => method !== 'GET' && path.includes('headroom-outbox'),
        status: 500,
        words: 'injected: HTTP 500',
        met: [],
      }
      fleet.edit({ strategy: { onFailure: 'Undo' } })
      fleet.release('v2-refused')
      for (let ticks = 0; ticks < 12; ticks++) await (sim.tick() ?? sim.clock.run(20_000))
      expectCount(sim, 'script', 'told early', steady.told.length, 0)
      fleet.release('v3')
      for (let ticks = 0; ticks < 2; ticks++) await (sim.tick() ?? sim.clock.run(20_000))
      sim.obstacle = undefined
      const events = () => steady.told.map(({ event }) => event).join()
      return () => expectCount(sim, 'untold', 'events', events(), 'Failed,RolledBack,Complete')
    },
  ),

  'a release is complete, and two hours pass': overFleet(async ({ sim, fleet }) => {
    fleet.release('v2')
    await comeToRest(sim)
    await comeToRest(sim)
  }),

  'notifications are turned on just after a release': async (sim) => {
    const fleet = await deployFleet(sim, { size: 2, subrequests: 10_000 })
    fleet.release('v2')
    await comeToRest(sim)
    const audit = auditHistories(sim)
    const receivers = await turnOn(sim)
    return () => checkNotified(sim, receivers, audit)
  },

  'a pass dies as it corrects drift': overFleet(async ({ sim, fleet, steady, next, pass }) => {
    const spec = { template: { spec: { containers: [{ image: 'edited' }] } } }
    fleet.stores.m1.patch(DEPLOYMENTS, WORKLOAD, { spec })
    next(/PATCH m1.*deployments/, dies(1))
    await pass(1000, { cluster: 'm1' })
    const drift = () => steady.told.filter(({ event }) => event === 'Drift')
    return () => expectCount(sim, 'untold', 'drift told', drift().length, 1)
  }),

  'a pass dies as it records a stall, and its write lands late': overSets(
    async ({ sim, steady, web, setStalled, next, pass }) => {
      setStalled(web, true)
      next(OUTBOX_WRITE, dies(20_000))
      await pass()
      await pass()
      await (sim.tick() ?? sim.clock.run(30_000))
      return () => expectCount(sim, 'flood', 'stalls told', steady.told.length, 1)
    },
  ),
}
