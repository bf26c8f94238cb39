/** Rollbacks, windows and freezes, each at the moment that is worst for it. */
import { raiseObstacle } from '../obstacles.ts'
import { comeToRest } from '../rest.ts'
import { DEPLOYMENTS, STAGES, WORKLOAD } from '../worlds/fleet-clusters.ts'
import { IN_WINDOWS, operateFleet } from '../worlds/operations.ts'

/** `ends` is the verdict and the reason that the rollout must come to. */
const operating = (stages, ends, play) => async (sim, controls) => {
  const fleet = await operateFleet(sim, { size: 2, subrequests: 10_000, strategy: { stages } })
  const onCanary = (duration = 200) => controls.pass(duration, { cluster: 'm1' })
  await play({ ...controls, sim, fleet, onCanary, rest: () => comeToRest(sim) })
  return () => {
    fleet.check()
    const { verdict, reason } = sim.ledgers.get('web')
    if (`${verdict} ${reason}` !== ends) sim.fail('stuck', `web ends ${verdict} ${reason}`)
  }
}
const AWAITING = 'Waiting AwaitingApproval'
const BACK = 'Failed RolledBack'

/** Keeps the canary's pods from starting, and returns a function that lets them. It is no sickness. */
function delayStart(fleet) {
  fleet.facts.sick.add('m1')
  return () => [fleet.facts.sick.delete('m1'), fleet.report('m1')]
}

async function passFor({ sim, pass, onCanary }, seconds) {
  for (const end = sim.clock.now + seconds * 1000; sim.clock.now < end; ) {
    await onCanary()
    await pass(10_000)
  }
}

export const OPERATION_RACES = {
  'a canary crashes in its soak, and recovers': operating(STAGES, BACK, async (race) => {
    const { fleet, pass, onCanary } = race
    fleet.release('v2')
    await pass()
    await onCanary(4000)
    await onCanary()
    fleet.sicken('m1')
    await onCanary()
    await pass()
    fleet.facts.sick.clear()
    await passFor(race, 60)
  }),

  'production fails, and its window shuts': operating(IN_WINDOWS, BACK, async (race) => {
    const { sim, fleet, rest } = race
    fleet.release('v2')
    await rest()
    fleet.sicken('m2')
    fleet.approve()
    while (fleet.rollout().status.history[0].outcome !== 'RolledBack') await passFor(race, 10)
    fleet.facts.sick.clear()
    await passFor(race, 30)
    if (!fleet.serves('m2') || fleet.facts.serving.get('m2') !== 'v1')
      sim.fail('stuck', 'm2 has not gone back')
  }),

  'a release is approved while its window is shut': operating(
    IN_WINDOWS,
    'Complete Complete',
    async (race) => {
      race.fleet.release('v2')
      await race.rest()
      await race.sim.clock.run(400_000 - (race.sim.clock.now % 300_000))
      race.fleet.approve()
      await race.pass()
    },
  ),

  'the Worker is down while a canary starts': operating(STAGES, AWAITING, async (race) => {
    const { sim, fleet, pass, onCanary } = race
    fleet.release('v2')
    await pass()
    await onCanary(40)
    await sim.clock.run(600_000)
    await pass()
    await pass()
  }),

  'a full database holds a canary up past its deadline': operating(
    STAGES,
    AWAITING,
    async (race) => {
      const { sim, fleet, pass } = race
      fleet.release('v2')
      await pass()
      const start = delayStart(fleet)
      raiseObstacle(sim, 'full database', {
        cluster: 'm1',
        method: 'PATCH',
        path: '/apis/apps/v1/namespaces/default/deployments/web',
      })
      await passFor(race, 200)
      sim.obstacle = undefined
      await passFor(race, 70)
      start()
    },
  ),

  'a freeze comes between a move and its apply': operating(STAGES, AWAITING, async (race) => {
    const { fleet, pass } = race
    fleet.release('v2')
    await pass()
    fleet.freeze('m1', 200)
    const start = delayStart(fleet)
    await passFor(race, 270)
    start()
  }),

  'a canary fails while it is frozen': operating(STAGES, 'Failed RollingBack', async (race) => {
    const { fleet, pass, onCanary } = race
    fleet.release('v2-crash')
    await pass()
    await onCanary()
    fleet.freeze()
  }),

  'a workload is deleted in a freeze': operating(undefined, 'Waiting Frozen', ({ fleet }) => {
    fleet.freeze('m1')
    fleet.stores.m1.delete(DEPLOYMENTS, WORKLOAD)
  }),
}
