/** How a fleet's schedule begins: the past that it has, and the first thing that an operator does. */
import { BINDINGS, ROLLOUTS } from '../../../src/fleet/schema.ts'
import { CONTROLLER_REVISIONS, EVENTS, LEASES } from '../../../src/kube/resources.ts'
import { applyPatch } from '../../fake/patches.ts'
import { STAGES } from './fleet-clusters.ts'

async function completeOnV1(fleet, rest, numberOfClusters) {
  fleet.create('v1', { numberOfClusters })
  await rest()
}

export async function nothingYet() {}

async function deployedByHand(fleet, rest) {
  for (const member of fleet.members) fleet.setImageByHand(member, 'theirs')
  await rest()
}

export async function refusedInTwo(fleet, rest) {
  await completeOnV1(fleet, rest)
  fleet.edit({ strategy: { maxFailures: 1 } })
  fleet.release('v0-refused')
  await rest()
}

export async function adoptionRefused(fleet, rest) {
  await deployedByHand(fleet, rest)
  fleet.create('v0-forbidden', { adopt: true, strategy: { maxUnavailable: 3 } })
  await rest()
  fleet.edit({ strategy: { maxUnavailable: 1 } })
}

async function oneIsDown(fleet, rest) {
  await completeOnV1(fleet, rest)
  fleet.facts.sick.add('m2')
  fleet.report('m2')
  await rest()
}

export async function onlyOnTheCanary(fleet, rest) {
  fleet.create('v1')
  fleet.selectAllBut('m2', 'm3')
  await rest()
}

export async function failedInProd(fleet, rest) {
  await completeOnV1(fleet, rest)
  fleet.edit({ strategy: { stages: STAGES } })
  fleet.release('v0')
  await rest()
  fleet.facts.sick.add('m2')
  fleet.approve()
  await rest()
}

export async function backedUp(fleet, rest) {
  await completeOnV1(fleet, rest)
  for (const image of ['v0', 'v00']) {
    fleet.facts.backup = [...fleet.hub.history]
    fleet.release(image)
    await rest()
  }
}

export async function sharing(fleet, rest) {
  await completeOnV1(fleet, rest)
  fleet.release('v1', true)
  fleet.releaseOther(false)
  await rest()
}

/** The FleetRollouts and FleetBindings of the backup, as a file of them would have them. */
function readBackup({ facts }) {
  const latest = new Map(
    facts.backup.map((change) => [`${change.resource.kind} ${change.key}`, change]),
  )
  return [...latest.values()].flatMap(({ resource, after }) => {
    if (!after || ![ROLLOUTS, BINDINGS].includes(resource)) return []
    const { name, labels, annotations, finalizers } = after.metadata
    return {
      resource,
      object: { metadata: { name, labels, annotations, finalizers }, spec: after.spec },
    }
  })
}

export const RESTORES = {
  'the hub is wiped, and a backup applied'(fleet) {
    const { hub } = fleet
    for (const resource of [ROLLOUTS, BINDINGS, CONTROLLER_REVISIONS, LEASES]) {
      for (const { metadata } of hub.list(resource)) {
        hub.patch(resource, metadata, { metadata: { finalizers: null } })
        hub.delete(resource, metadata)
      }
    }
    for (const { resource, object } of readBackup(fleet)) hub.create(resource, object)
  },
  'a backup is applied over the hub'(fleet) {
    for (const { resource, object } of readBackup(fleet)) {
      const { spec } = fleet.hub.get(resource, object.metadata)
      fleet.hub.patch(resource, object.metadata, { ...object, spec: applyPatch(spec, object.spec) })
    }
  },
  "the hub's etcd is restored"({ hub, facts, members }) {
    // Each cluster deletes the binding that has gone back in time.
    for (const member of members) facts.unbound.add(member)
    const { length } = hub.history
    hub.restore(facts.backup)
    // A uid is made from the version, and none may be given out twice.
    while (hub.history.length < length)
      hub.create(EVENTS, { metadata: { name: `${hub.history.length}` } })
  },
}

/** `begin` is given the fleet, a function that draws the next image, and the source of chance. */
export const OPENINGS = [
  { weight: 8, past: completeOnV1, mayPick: true, begin: (fleet, draw) => fleet.release(draw()) },
  {
    weight: 2,
    past: completeOnV1,
    mayPick: true,
    begin: (fleet, _, random) => fleet.selectAllBut(random.pick(fleet.members)),
  },
  {
    weight: 3,
    past: completeOnV1,
    begin: (fleet, draw) => [fleet.edit({ strategy: { stages: STAGES } }), fleet.release(draw())],
  },
  { weight: 1, past: nothingYet, begin: (fleet, draw) => fleet.create(draw()) },
  {
    weight: 1,
    past: deployedByHand,
    begin: (fleet, draw, random) => fleet.create(draw(), { adopt: random.chance(0.8) }),
  },
  { weight: 1, past: refusedInTwo, begin: (fleet, draw) => fleet.release(draw()) },
  { weight: 1, past: adoptionRefused, begin: (fleet, draw) => fleet.release(draw()) },
  { weight: 1, past: oneIsDown, begin: (fleet, draw) => fleet.release(draw()) },
  {
    weight: 1,
    past: onlyOnTheCanary,
    begin: (fleet) => [fleet.edit({ strategy: { stages: STAGES } }), fleet.selectAllBut()],
  },
  {
    weight: 1,
    past: failedInProd,
    begin: (fleet, draw, random) => (random.chance(0.7) ? fleet.release(draw()) : fleet.undo()),
  },
  {
    weight: 2,
    past: backedUp,
    begin: (fleet, _, random) => random.pick(Object.values(RESTORES))(fleet),
  },
  {
    weight: 2,
    past: sharing,
    begin: (fleet, _, random) => [
      fleet.releaseOther(random.chance(0.7)),
      fleet.release('v1', random.chance(0.3)),
    ],
  },
].flatMap((opening) => Array(opening.weight).fill(opening))
