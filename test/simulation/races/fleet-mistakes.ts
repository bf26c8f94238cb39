/** What operators do to a fleet, one thing at a time and with no fault, under the world's own checks. */
import { comeToRest } from '../rest.ts'
import { deployFleet, OTHER, STAGES } from '../worlds/fleet-clusters.ts'
import {
  adoptionRefused,
  backedUp,
  failedInProd,
  nothingYet,
  onlyOnTheCanary,
  RESTORES,
  refusedInTwo,
  sharing,
} from '../worlds/fleet-openings.ts'
import { auditFleet } from '../worlds/fleet-oracle.ts'
import { checkFleet } from '../worlds/fleet-rest.ts'
import { dies } from './script.ts'

/** Three clusters with this past. `ends` is the verdict and the reason that the rollout must come to. */
const after =
  (past, play, ends = 'Complete Complete') =>
  async (sim, controls) => {
    const fleet = await deployFleet(sim, { size: 3, subrequests: 10_000, past })
    auditFleet(sim, fleet)
    const everyMember = async () => {
      for (const cluster of fleet.members) await controls.pass(200, { cluster })
    }
    await play({ ...controls, sim, fleet, everyMember, rest: () => comeToRest(sim) })
    return () => {
      checkFleet(sim, fleet)
      const { verdict, reason } = sim.ledgers.get('web')
      if (`${verdict} ${reason}` !== ends) sim.fail('stuck', `web ends ${verdict} ${reason}`)
    }
  }
const completion = undefined

export const MISTAKES = {
  'a fix follows a refused adoption': after(adoptionRefused, ({ fleet }) => fleet.release('v2')),

  'a fix follows a half-applied release': after(refusedInTwo, ({ fleet }) => {
    fleet.edit({ strategy: { maxFailures: 0 } })
    fleet.release('v2')
  }),

  'a backup is applied to a wiped hub': after(backedUp, ({ fleet }) =>
    RESTORES['the hub is wiped, and a backup applied'](fleet),
  ),

  "a canary's release is widened to production": after(
    onlyOnTheCanary,
    ({ fleet }) => [fleet.edit({ strategy: { stages: STAGES } }), fleet.selectAllBut()],
    'Waiting AwaitingApproval',
  ),

  'maxUnavailable is 0 and there is no cluster to surge into': after(
    completion,
    ({ fleet }) => [fleet.edit({ strategy: { maxUnavailable: 0 } }), fleet.release('v2')],
    'Stalled NoRoom',
  ),

  'the selector drops the only copy': after(
    onlyOnTheCanary,
    ({ fleet }) => fleet.selectAllBut(...fleet.members),
    'Stalled NoClusters',
  ),

  'a first install crashes': after(
    nothingYet,
    ({ fleet }) => fleet.create('v1-crash'),
    'Failed TooManyFailures',
  ),

  'a first install meets an outage, and all clusters return at once': after(
    nothingYet,
    async ({ sim, fleet, rest }) => {
      sim.unreachable = new Set(fleet.members)
      fleet.create('v1-crash')
      await rest()
      sim.unreachable.clear()
      await rest()
      const reached = fleet.members.filter(fleet.workloadOf)
      if (reached.length !== 1) sim.fail('gate', `the install reached ${reached}`)
    },
    'Failed TooManyFailures',
  ),

  'a cluster that is to go falls silent while its successor is new': after(
    onlyOnTheCanary,
    async ({ sim, fleet, pass }) => {
      fleet.edit({ strategy: { maxUnavailable: 0, maxSurge: 1 } })
      fleet.selectAllBut('m1', 'm3')
      await pass()
      sim.unreachable.add('m1')
      await pass(3000, { cluster: 'm1' })
      await pass(40, { cluster: 'm2' })
      fleet.configure('m2', { labels: { size: 'big' } })
      await pass()
      if (fleet.bindingOf('m1').spec.withdrawnAt) sim.fail('floor', 'm1 goes before m2 has served')
      sim.unreachable.clear()
      fleet.edit({ strategy: { maxUnavailable: 1 } })
    },
  ),

  'a cluster begins only after its deadline': after(completion, async ({ sim, fleet, pass }) => {
    fleet.edit({ strategy: { maxFailures: 1 } })
    fleet.release('v2')
    await pass()
    const cluster = fleet.members.find((member) => fleet.bindingOf(member).metadata.generation > 1)
    await sim.clock.run(200_000)
    await pass(40, { cluster })
    await pass()
    const moved = fleet.members.filter((member) => fleet.bindingOf(member).metadata.generation > 1)
    if (moved.length > 1 && !fleet.serves(cluster))
      sim.fail('floor', `${cluster} was written off at its first step`)
  }),

  'a cluster is left out of the configuration for a moment': after(completion, async (race) => {
    race.fleet.configure('m2', { isListed: false })
    await race.pass(7000)
    await race.pass()
    race.fleet.configure('m2', { isListed: true })
    if (race.fleet.bindingOf('m2')?.metadata.generation !== 1)
      race.sim.fail('deletion', 'the binding of m2 was withdrawn')
  }),

  'a selector is corrected before the cluster has acted on it': after(completion, async (race) => {
    race.fleet.selectAllBut('m2')
    await race.pass()
    race.fleet.selectAllBut()
    await race.everyMember()
  }),

  'a cluster is selected again while its removal is overdue': after(completion, async (race) => {
    const { sim, fleet, pass } = race
    fleet.selectAllBut('m2')
    await pass()
    race.next(/DELETE hub\/fleetbindings/, dies())
    await pass(200, { cluster: 'm2' })
    await sim.clock.run(60_000)
    fleet.selectAllBut()
    fleet.release('v2')
    await pass()
    for (const cluster of ['m1', 'm3']) await pass(200, { cluster })
  }),

  'one rollout drops an object that another lists': after(sharing, async ({ fleet, rest }) => {
    fleet.releaseOther(true)
    fleet.edit({ adopt: true }, OTHER)
    await rest()
    fleet.release('v1', false)
  }),

  'a workload is mended by hand during a pause': after(completion, ({ fleet }) => {
    fleet.edit({ paused: true })
    fleet.setImageByHand('m2', 'by-hand')
  }),

  'a fix follows a failure in the second stage, which has used the budget': after(
    failedInProd,
    async ({ sim, fleet, pass }) => {
      fleet.release('v2')
      await pass()
      if (fleet.bindingOf('m1').spec.revision !== fleet.rollout().status.revision)
        sim.fail('stuck', 'the fix does not reach the canary')
    },
    'Waiting AwaitingApproval',
  ),

  'the canary crashes in its soak': after(
    completion,
    async ({ sim, fleet, pass, everyMember }) => {
      fleet.edit({ strategy: { stages: STAGES } })
      fleet.release('v2')
      await pass()
      await everyMember()
      await sim.clock.run(3000)
      await everyMember()
      fleet.facts.sick.add('m1')
      fleet.report('m1')
      await everyMember()
      await pass()
      if (sim.ledgers.get('web').verdict !== 'Failed')
        sim.fail('stuck', 'the canary has not failed')
    },
    'Failed TooManyFailures',
  ),
}
