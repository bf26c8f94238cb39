/** A fleet as it is run day to day: with automatic rollback, a window for production, and freezes. */
import { formatUnfreeze, toFreezeMetadata } from '../../../src/fleet/freeze.ts'
import { ROLLOUTS } from '../../../src/fleet/schema.ts'
import { LEASES } from '../../../src/kube/resources.ts'
import { stamp } from '../../fake/clock.ts'
import { comeToRest } from '../rest.ts'
import { patchField } from './fields.ts'
import { DEPLOYMENTS, deployFleet, STAGES, WEB, WORKLOAD } from './fleet-clusters.ts'
import { auditFleet } from './fleet-oracle.ts'
import { auditOperations, WINDOW } from './operations-oracle.ts'

const IMAGES = ['', '', '', '-crash', '-stuck', '-refused', '-refused-early']
const [CANARY, PROD] = STAGES
export const IN_WINDOWS = [CANARY, { ...PROD, windows: [WINDOW] }]

/** A fleet that is complete on `v1`, with the oracles running and the operator's commands. */
export async function operateFleet(sim, { size, strategy, ...settings }) {
  const fleet = await deployFleet(sim, { size, ...settings })
  const { hub } = fleet
  fleet.edit({ strategy: { onFailure: 'Undo', ...strategy } })
  const atRest = auditFleet(sim, fleet)
  const audit = auditOperations(sim, fleet)
  const inForce = new Map()

  const lift = (command) => {
    const { metadata, record } = inForce.get(command) ?? {}
    if (!inForce.delete(command)) return
    hub.delete(LEASES, metadata)
    record.until = Math.min(record.until, sim.clock.now)
  }
  return Object.assign(fleet, {
    /** As `headroom freeze` does. With no member it is for all, and with no seconds, until lifted. */
    freeze(member = undefined, seconds = undefined) {
      const until = seconds && stamp(sim.clock.now + seconds * 1000)
      const clusterSelector = member ? { matchLabels: { 'kube-headroom.dev/cluster': member } } : {}
      const terms = { clusterSelector, reason: 'a holiday', until }
      const [command, metadata] = [formatUnfreeze(terms), toFreezeMetadata(terms)]
      lift(command)
      hub.create(LEASES, { metadata })
      inForce.set(command, { metadata, record: audit.noteFreeze(member, until) })
    },
    lift,
    liftAll: () => [...inForce.keys()].map(lift),
    /** As `headroom release --force` does. */
    retry() {
      const [{ outcome, startedAt }] = fleet.rollout().status.history
      if (outcome !== 'RolledBack') return
      audit.noteRequest()
      hub.patch(ROLLOUTS, WEB, {
        metadata: { annotations: { 'kube-headroom.dev/retry': startedAt } },
      })
    },
    sicken(member) {
      audit.noteSickness()
      fleet.facts.sick.add(member)
      fleet.report(member)
    },
    check: () => [atRest(), audit.checkRest()],
  })
}

export async function operationsWorld(sim) {
  const { random, clock } = sim
  const stages = random.pick([undefined, STAGES, IN_WINDOWS, IN_WINDOWS])
  const fleet = await operateFleet(sim, { size: sim.isLarge ? 3 : 2, strategy: { stages } })
  const { members, facts } = fleet
  const soon = (action) => clock.after(random.between(0, 9000), action)
  const onMember = (action) => () => action(random.pick(members))
  const freeze = () =>
    fleet.freeze(random.pick([undefined, ...members]), random.pick([undefined, 8, 300]))
  const heal = (member) => {
    if (!facts.sick.delete(member) && !facts.dead.delete(member)) return false
    sim.unreachable.delete(member)
    return void fleet.report(member)
  }
  let releases = 1
  const release = () => fleet.release(`v${++releases}${random.pick(IMAGES)}`)
  const raise = ({ field }) => void fleet.edit(patchField(field, members.length).spec)

  return {
    release() {
      release()
      if (random.chance(0.4)) soon(freeze)
      if (random.chance(0.3)) soon(() => [fleet.sicken('m1'), soon(() => heal('m1'))])
    },
    disturbances: {
      release,
      freeze,
      unfreeze: fleet.liftAll,
      undo: () => fleet.undo(),
      retry: fleet.retry,
      approve: () => [fleet.approve(), soon(() => fleet.approve())],
      'a workload crashes': onMember(fleet.sicken),
      'a workload is deleted in a freeze': onMember((member) => {
        fleet.freeze(member)
        if (fleet.workloadOf(member))
          [fleet.sicken(member), fleet.stores[member].delete(DEPLOYMENTS, WORKLOAD), heal(member)]
      }),
      'a cluster dies': onMember((member) => [facts.dead.add(member), sim.unreachable.add(member)]),
    },
    waysOut: {
      Unfreeze: ({ command }) => fleet.lift(command),
      Approve: ({ command }) => void (command === 'headroom approve web' && fleet.approve()),
      ReleaseFix: () => void fleet.release(`v${++releases}`),
      RollBack: ({ command }) => void (command === 'headroom undo web' && fleet.undo()),
      AcceptRollback: ({ command }) =>
        fleet.undo(/^headroom undo web --to (\S+)$/.exec(command)[1]),
      RepairMember: ({ member }) => heal(member),
      RemoveCause() {
        facts.hasPolicy = false
      },
      Upgrade: () => false,
      RaiseMaxUnavailable: raise,
      RaiseMaxStarting: raise,
      RaiseMaxFailures: raise,
    },
    calm() {
      sim.unreachable = new Set(facts.dead)
    },
    async checkRest() {
      fleet.check()
      if (facts.dead.size === 0 || sim.failure || random.chance(0.3)) return
      sim.note?.('world: the dead clusters return')
      for (const member of facts.dead) heal(member)
      await comeToRest(sim)
      fleet.check()
    },
  }
}
