/**
 * Holds every write of a fleet to the promises. It goes by what users have asked for and by what
 * really serves in each member. Of a binding it uses the moment of each move, and never the status.
 */
import { BINDINGS, ROLLOUTS } from '../../../src/fleet/schema.ts'
import { auditBudget, DRIFT } from '../oracle.ts'
import {
  CONFIG_MAPS,
  DEPLOYMENTS,
  findImage,
  isBad,
  OTHER,
  readImage,
  SOAK,
  TIMEOUTS,
} from './fleet-clusters.ts'

const readAppliedBy = ({ metadata }) =>
  JSON.parse(metadata.annotations?.['kube-headroom.dev/placed'] ?? '{}')

/** Returns a function to call whenever the fleet is at rest, by when the hub has heard of everything. */
export function auditFleet(sim, fleet) {
  const audit = new FleetAudit(sim, fleet)
  auditCeiling(sim, fleet)
  return () => audit.atRest()
}

class FleetAudit {
  /** Earlier states of what users ask for, each dated by the latest invocation to have begun. */
  #past = []
  /** The invocation that last moved each member, and the image that it was last given. */
  #movedBy = new Map()
  #given = new Map()
  /** Members that stopped serving for a reason that the hub cannot know of yet. */
  #unreported = new Set()
  /** Members that have met an error since their last move, and that have been out of reach. */
  #troubled = new Set()
  #silent = new Set()
  #edited = new Set()
  /** When each member last stopped serving through no move of ours, by the latest invocation to have begun. */
  #lostAt = new Map()
  /** A pass that began earlier may still be going by other labels. */
  #isReconfigured = false
  /** Members that have been out of the configuration since the fleet was last at rest. */
  #unlisted = new Set()
  /** Members from which some user has asked for the workload to be removed. */
  #unwanted = new Set()

  constructor(sim, fleet) {
    Object.assign(this, { sim, fleet })
    fleet.onEdit = () => {
      this.#isReconfigured = true
      this.#remember()
    }
    fleet.onStop = (member, by) => this.#judgeStop(member, by)
    sim.onFault = (request) => this.#noteFault(request)
    sim.onInterrupt = (cluster) => this.#noteFault({ cluster })
    for (const member of fleet.members) {
      const workload = fleet.workloadOf(member)
      if (workload) this.#given.set(member, readImage(workload))
      // Whatever was given a release before the schedule began may have had trouble with it, and still has its leave.
      if (fleet.rollout() && isBad(findImage(fleet.rollout()))) {
        this.#troubled.add(member)
        this.#movedBy.set(member, { id: 0 })
      }
      fleet.stores[member].observe([DEPLOYMENTS, CONFIG_MAPS], (change) =>
        this.#judgeWrite(member, change),
      )
    }
    fleet.hub.observe([ROLLOUTS], () => this.#remember())
    fleet.hub.observe([BINDINGS], ({ before, after, by }) => {
      if (
        !by ||
        after?.spec.rollout !== 'web' ||
        before?.metadata.generation === after.metadata.generation
      )
        return
      this.#remember()
      this.#movedBy.set(after.spec.cluster, { id: by.id, unreported: new Set(this.#unreported) })
      this.#troubled.delete(after.spec.cluster)
      if (!before) this.#judgeFirstInstall(after.spec.revision, by)
    })
  }

  atRest() {
    this.#remember()
    this.#unreported.clear()
    this.#unlisted.clear()
    this.#isReconfigured = false
    this.#silent = new Set(this.fleet.facts.dead)
  }

  #noteFault({ cluster }) {
    this.#troubled.add(cluster)
    if (this.sim.unreachable.has(cluster)) this.#silent.add(cluster)
  }

  #remember() {
    for (const member of this.fleet.members)
      if (!this.fleet.isListed(member)) this.#unlisted.add(member)
    this.#past.push({ latest: this.sim.invocations, ...this.#describeNow() })
  }

  /** No pass can answer for what changes after it began, so it is held to the loosest of these. */
  #statesSince(by) {
    return [...this.#past.filter(({ latest }) => latest >= by.id), this.#describeNow()]
  }

  #describeNow() {
    const { fleet } = this
    const rollout = fleet.rollout()
    const isLive = rollout && !rollout.metadata.deletionTimestamp
    const wanted = new Set([
      ...this.#listWanted(rollout),
      ...this.#listWanted(fleet.rollout(OTHER)),
    ])
    if (rollout) this.#noteUnwanted(rollout)
    return { wanted, floor: isLive ? this.#workOutFloor(rollout) : 0, spec: rollout?.spec }
  }

  /** The objects that a rollout cannot do without, as `member name`. */
  #listWanted(rollout) {
    if (!rollout || rollout.metadata.deletionTimestamp) return []
    const { numberOfClusters = Infinity } = rollout.spec
    const { manifests } = this.fleet.findRolledBackTo(rollout) ?? rollout.spec
    const selected = this.fleet.selected(rollout)
    if (numberOfClusters < selected.length) return []
    return selected.flatMap((member) =>
      manifests.map(({ metadata }) => `${member} ${metadata.name}`),
    )
  }

  #noteUnwanted({ metadata, spec }) {
    const { fleet } = this
    const selected = fleet.selected()
    // A selector that matches nothing is a slip, until somebody approves of it.
    const isSlip = selected.length === 0 && !fleet.facts.isRemovalApproved && !this.#isReconfigured
    const goesFromAll = metadata.deletionTimestamp
      ? spec.deletionPolicy === 'Delete'
      : spec.numberOfClusters < selected.length
    for (const member of fleet.members)
      if (goesFromAll || (!selected.includes(member) && !isSlip)) this.#unwanted.add(member)
  }

  /** The floor, less each of the allowances that docs/guarantees.md lists. */
  #workOutFloor({ spec }) {
    const { fleet } = this
    const { maxUnavailable = 1, maxFailures = 0, stages } = spec.strategy
    const selected = fleet.selected().filter(fleet.isListed)
    const unlisted = fleet.members.filter((member) => !fleet.isListed(member)).length
    const target =
      spec.numberOfClusters === undefined ? selected.length : spec.numberOfClusters - unlisted
    const isBroken = (member) =>
      this.#troubled.has(member) ||
      fleet.facts.sick.has(member) ||
      isBad(this.#given.get(member) ?? '')
    const writtenOff = Math.min(maxFailures, fleet.members.filter(isBroken).length)
    const isExcused = (member) => {
      const isLaterStage = stages && member !== 'm1'
      // Set aside; not yet there, and not yet missed; or broken, with its fix held up by a gate.
      if (this.#silent.has(member) || fleet.facts.dead.has(member)) return true
      if (!fleet.workloadOf(member)) return stages || !fleet.rollout().status?.lastGoodRevision
      const isOutage = this.#given.get(member) === 'v1' && !fleet.facts.unbound.has(member)
      return isLaterStage && !fleet.serves(member) && !isOutage
    }
    return target - maxUnavailable - writtenOff - fleet.members.filter(isExcused).length
  }

  #judgeStop(member, by) {
    const { sim, fleet } = this
    this.#remember()
    // Undoing an edit by hand is no move. Whoever made the edit took the cluster out of the budget.
    const isRepair =
      fleet.facts.serving.get(member) !== this.#given.get(member) && this.#edited.has(member)
    if (!by || isRepair) {
      this.#lostAt.set(member, sim.invocations)
      return void this.#unreported.add(member)
    }
    // A move is judged on the moment at which it was granted, however long the cluster takes to apply it.
    const move = this.#movedBy.get(member) ?? by
    const states = this.#statesSince(move)
    const isExcused = (other) =>
      this.#unreported.has(other) ||
      move.unreported?.has(other) ||
      this.#lostAt.get(other) >= move.id
    const floor = Math.min(...states.map((state) => state.floor))
    const left = fleet.members.filter(
      (other) => other !== member && (fleet.serves(other) || isExcused(other)),
    ).length
    sim.count(left === floor ? 'take-downs to the floor' : 'take-downs above the floor')
    if (left < floor)
      sim.fail('floor', `#${by.id} took down ${member} and left ${left} of ${floor} serving`)
  }

  #judgeWrite(member, { resource, before, after, by }) {
    if (!by && before?.metadata.generation !== after?.metadata.generation) this.#edited.add(member)
    if (!by) return undefined
    if (!after) return this.#judgeDeletion(member, before, by)
    if (resource !== DEPLOYMENTS) return undefined
    const [was, is] = [before && readAppliedBy(before), readAppliedBy(after)]
    if (is.binding === was?.binding && is.generation < was?.generation)
      this.sim.fail('backwards', `#${by.id} took ${member} back to ${readImage(after)}`)
    const image = readImage(after)
    if (image === this.#given.get(member)) return this.#judgeRepair(member, before, after, by)
    this.#remember()
    this.#given.set(member, image)
    const states = this.#statesSince(this.#movedBy.get(member) ?? by)
    this.#judgeGates(member, image, states, by)
    return undefined
  }

  #judgeDeletion(member, { metadata }, by) {
    const object = `${member} ${metadata.name}`
    if (this.#statesSince(by).every(({ wanted }) => wanted.has(object)))
      this.sim.fail('deletion', `#${by.id} deleted ${object}, which a rollout still wants`)
    if (metadata.name === 'web' && !this.#unwanted.has(member))
      this.sim.fail('deletion', `#${by.id} deleted ${object}, which nobody asked for`)
  }

  #judgeRepair(member, before, after, by) {
    const undoesEdit = before && readImage(before) !== readImage(after)
    // A move that was granted before the pause may still land, and bring a release with it.
    const isRelease =
      undoesEdit && readAppliedBy(before).generation !== readAppliedBy(after).generation
    const since = (isRelease && this.#movedBy.get(member)) || by
    if (undoesEdit && this.#statesSince(since).every(({ spec }) => spec?.paused))
      this.sim.fail('gate', `#${by.id} undid an edit in ${member} while the rollout was paused`)
  }

  #judgeGates(member, image, states, by) {
    const { sim, fleet } = this
    const { servedAt, approved } = fleet.facts
    // A cluster may always go back to what it has itself run.
    if (
      member === 'm1' ||
      servedAt.has(`${member} ${image}`) ||
      states.some(({ spec }) => spec?.strategy.stages?.length !== 2)
    )
      return
    sim.count('releases through a gate')
    if (!(servedAt.get(`m1 ${image}`) + SOAK <= sim.clock.now + 2 * DRIFT))
      sim.fail('gate', `#${by.id} gave ${member} ${image} before it had soaked on the canary`)
    // Capacity comes back on the last good revision, in a stage that is open to the present one.
    const isStandIn = states.some(({ spec }) => approved.has(findImage({ spec })))
    if (!approved.has(image) && !isStandIn)
      sim.fail('gate', `#${by.id} gave ${member} ${image}, which nobody had approved`)
  }

  /** Called as one more cluster is about to be bound to this revision. */
  #judgeFirstInstall(revision, by) {
    const { sim, fleet } = this
    const image = fleet.findRevisionImage(revision)
    if (fleet.members.some((member) => fleet.facts.servedAt.has(`${member} ${image}`))) return
    const states = this.#statesSince(by)
    const allowed = Math.max(
      ...states.map(
        ({ spec: { strategy = {} } = {} }) =>
          (strategy.maxUnavailable || 1) + (strategy.maxFailures ?? 0),
      ),
    )
    const isTrying = (member) => {
      const { spec } = fleet.bindingOf(member) ?? {}
      const isWanted = states.every(({ wanted }) => wanted.has(`${member} web`))
      // This create was granted before that move was.
      if (this.#movedBy.get(member)?.id > by.id) return false
      const workload = fleet.workloadOf(member)
      // Where something else runs, a new binding changes nothing until it is given a slot.
      if (workload && readImage(workload) !== image) return false
      // Nor does one whose cluster fell silent before it had begun.
      if (!workload && this.#troubled.has(member)) return false
      return (
        spec?.revision === revision && !spec.withdrawnAt && isWanted && !this.#unlisted.has(member)
      )
    }
    const started = 1 + fleet.members.filter(isTrying).length
    if (started > allowed)
      sim.fail('gate', `#${by.id} made ${started} clusters that try ${image} at once`)
  }
}

/** The ceiling is on bindings, since a cluster holds its place from the moment that it is bound. */
function auditCeiling(sim, fleet) {
  const view = () => {
    const { numberOfClusters, strategy } = fleet.rollout()?.spec ?? {}
    if (!strategy) return undefined
    const isAbandoned = ({ withdrawnAt }) =>
      sim.clock.now + DRIFT >= Date.parse(withdrawnAt) + TIMEOUTS.deletionTimeoutSeconds * 1000
    const bindings = fleet.hub.list(BINDINGS).filter(({ spec }) => spec.rollout === 'web')
    return {
      floor: 0,
      // Labels are no part of a store, so where they decide the target it is taken at its largest.
      ceiling: (numberOfClusters ?? fleet.members.length) + (strategy.maxSurge ?? 1),
      members: bindings.map(({ spec }) => ({ id: spec.cluster, counts: !isAbandoned(spec) })),
    }
  }
  auditBudget(sim, fleet.hub, [ROLLOUTS, BINDINGS], view)
}
