/** A fleet, and the things that its operators do on purpose and by mistake. */
import { BINDINGS, ROLLOUTS } from '../../../src/fleet/schema.ts'
import { comeToRest } from '../rest.ts'
import { patchField } from './fields.ts'
import {
  DEPLOYMENTS,
  deployFleet,
  findImage,
  listsShared,
  OTHER,
  WEB,
  WORKLOAD,
} from './fleet-clusters.ts'
import { OPENINGS } from './fleet-openings.ts'
import { auditFleet } from './fleet-oracle.ts'
import { checkFleet } from './fleet-rest.ts'

const BUDGETS = [
  { maxUnavailable: 1, maxSurge: 0 },
  { maxUnavailable: 1, maxSurge: 1 },
  { maxUnavailable: 1, maxSurge: 1 },
  { maxUnavailable: 0, maxSurge: 1 },
]
const IMAGES = [
  ...Array(8).fill(''),
  '-crash',
  '-stuck',
  '-refused',
  '-refused-early',
  '-forbidden',
]

export async function fleetWorld(sim) {
  const { random } = sim
  const size = sim.isLarge ? 3 : 2
  const { past, begin, mayPick } = random.pick(OPENINGS)
  const numberOfClusters = mayPick ? random.pick([undefined, size - 1]) : undefined
  const fleet = await deployFleet(sim, { size, numberOfClusters, past })
  const deletionPolicy = random.pick(['Orphan', 'Delete'])
  if (mayPick)
    fleet.edit({ strategy: { ...random.pick(BUDGETS), maxFailures: random.pick([0, 0, 1]) } })
  const atRest = auditFleet(sim, fleet)

  let releases = 1
  const draw = () => `v${++releases}${random.pick(IMAGES)}`
  const check = () => {
    atRest()
    checkFleet(sim, fleet, fleet.rollout()?.spec.deletionPolicy ?? deletionPolicy)
  }
  return {
    release: () => begin(fleet, draw, random),
    disturbances: listDisturbances(sim, fleet, { draw, deletionPolicy }),
    waysOut: listWaysOut(sim, fleet, () => `v${++releases}`),
    calm() {
      sim.unreachable = new Set(fleet.facts.dead)
    },
    async checkRest() {
      check()
      if (fleet.facts.dead.size === 0 || sim.failure || random.chance(0.3)) return
      sim.note?.('world: the dead clusters return')
      fleet.facts.dead.clear()
      sim.unreachable.clear()
      await comeToRest(sim)
      check()
    },
  }
}

function listDisturbances(sim, fleet, { draw, deletionPolicy }) {
  const { random, clock } = sim
  const { members, hub } = fleet
  const onMember = (action) => () => action(random.pick(members))
  const soon = (action) => clock.after(random.between(0, 9000), action)
  const perhapsSoon = (action) => random.chance(0.7) && soon(action)
  const label = (key, value) =>
    onMember((member) => {
      fleet.configure(member, { labels: { [key]: value } })
      perhapsSoon(() => fleet.configure(member, { labels: { [key]: 'no' } }))
    })
  const deselect = (...dropped) => [
    fleet.selectAllBut(...dropped),
    perhapsSoon(() => fleet.selectAllBut()),
  ]
  const editByHand = onMember(
    (member) =>
      fleet.bindingOf(member) &&
      fleet.workloadOf(member) &&
      fleet.setImageByHand(member, 'by-hand'),
  )
  return {
    release: () => fleet.release(draw()),
    'revert the source': () => fleet.release('v1'),
    undo: () => fleet.undo(),
    approve: () => [fleet.approve(), soon(() => fleet.approve())],
    'a cluster is deselected': onMember(deselect),
    'the selector matches nothing': () => deselect(...members),
    'a label deselects a cluster': label('retired', 'yes'),
    'a label brings an override': label('size', 'big'),
    'a cluster is left out of the configuration': onMember((member) => {
      fleet.configure(member, { isListed: false })
      soon(() => fleet.configure(member, { isListed: true }))
    }),
    'change the budget': () => fleet.edit({ strategy: random.pick(BUDGETS) }),
    scale: () => fleet.edit({ numberOfClusters: random.between(1, members.length) }),
    pause: () => [
      fleet.edit({ paused: true }),
      perhapsSoon(editByHand),
      perhapsSoon(() => fleet.edit({ paused: false })),
    ],
    'the rollout is deleted': () => fleet.edit({ deletionPolicy }) && hub.delete(ROLLOUTS, WEB),
    'a binding is deleted by hand': onMember(
      (member) =>
        fleet.bindingOf(member) &&
        fleet.facts.unbound.add(member) &&
        hub.delete(BINDINGS, fleet.bindingOf(member).metadata),
    ),
    'a workload is edited by hand': editByHand,
    'a workload is deleted by hand': onMember(
      (member) => fleet.workloadOf(member) && fleet.stores[member].delete(DEPLOYMENTS, WORKLOAD),
    ),
    'the policy is lifted': () => {
      fleet.facts.hasPolicy = false
    },
    'an object changes hands': () => {
      if (!fleet.rollout() || !fleet.rollout(OTHER)) return
      const toOther = !listsShared(fleet.rollout(OTHER))
      fleet.releaseOther(toOther)
      fleet.release(findImage(fleet.rollout()), !toOther)
    },
    'a workload crashes': onMember((member) => [
      fleet.facts.sick.add(member),
      fleet.report(member),
    ]),
    'a cluster dies': onMember((member) => [
      fleet.facts.dead.add(member),
      sim.unreachable.add(member),
    ]),
  }
}

/** Each goes by the remedy's own field or command, so one that names the wrong one changes nothing. */
function listWaysOut(sim, fleet, drawFix) {
  const { members, facts } = fleet
  const set =
    (value) =>
    ({ field }, name) =>
      void fleet.edit(patchField(field, value).spec, { name })
  const selectAll = () => {
    for (const member of members) fleet.configure(member, { labels: { retired: 'no' } })
    fleet.selectAllBut()
  }
  const run =
    (verb, action) =>
    ({ command }) =>
      void (command === `headroom ${verb} web` && action())
  return {
    Resume: run('resume', () => fleet.edit({ paused: false })),
    RollBack: (remedy, name) => name === 'web' && run('undo', () => fleet.undo())(remedy),
    Approve: run('approve', () => fleet.approve()),
    ReleaseFix(_, name) {
      if (name === 'web') fleet.release(drawFix(), false)
      else fleet.releaseOther(false)
    },
    RepairMember({ member }) {
      // An image that cannot work is beyond repair, and the cluster is removed instead.
      if (!facts.sick.delete(member) && !facts.dead.delete(member)) return false
      sim.unreachable.delete(member)
      return void fleet.report(member)
    },
    RemoveCause() {
      facts.hasPolicy = false
    },
    Upgrade: () => false,
    Adopt: set(true),
    RaiseMaxUnavailable: set(members.length),
    RaiseMaxSurge: set(members.length),
    RaiseMaxStarting: set(members.length),
    RaiseMaxFailures: set(members.length),
    LowerTarget: (remedy, name) => set(fleet.rollout().spec.numberOfClusters - 1)(remedy, name),
    AddMember: () => fleet.selected().length < members.length && selectAll(),
    LabelCluster: () =>
      members.some((member) => fleet.labels(member).retired === 'yes') && selectAll(),
    CorrectSelector: ({ field }) =>
      field === 'spec.clusterSelector'
        ? selectAll()
        : fleet.edit({ strategy: { stages: [{ name: 'canary' }] } }),
    RemoveStage: ({ field }) => {
      const { stages } = fleet.rollout().spec.strategy
      fleet.edit({
        strategy: {
          stages: stages.filter((_, index) => field !== `spec.strategy.stages[${index}]`),
        },
      })
    },
  }
}
