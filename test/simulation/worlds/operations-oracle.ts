/**
 * Holds a fleet to its freezes, its windows and its rollbacks. It goes by what the operator has done
 * and by what really runs. The floor, soaks and approvals are the fleet oracle's to check.
 */
import { renderMessage } from '../../../src/engine/status/render.ts'
import { BINDINGS, ROLLOUTS } from '../../../src/fleet/schema.ts'
import { checkRest, DRIFT } from '../oracle.ts'
import { CONFIG_MAPS, DEPLOYMENTS, findImage, isBad, readImage } from './fleet-clusters.ts'

/** Open for the first 45 seconds of every fifth minute. The zone is five and a half hours off UTC. */
export const WINDOW = { schedule: '*/5 * * * *', duration: '45s', timeZone: 'Asia/Kolkata' }
const [PERIOD, OPEN_FOR] = [300_000, 45_000]

const wasOpenBetween = (from, to) => Math.floor(to / PERIOD) * PERIOD + OPEN_FOR > from

export function auditOperations(sim, fleet) {
  const { hub, facts } = fleet
  const freezes = []
  /** Each member that has been taken off the spec's image, with that image, since a user last asked for one. */
  let left = new Set()
  let askedAt = 0
  let hasBeenSick = false
  const noteRequest = () => {
    left = new Set()
    askedAt = sim.invocations
  }
  const isFrozenNow = (member) =>
    freezes.some((one) => (one.member ?? member) === member && sim.clock.now < one.until)

  /** No pass can answer for a freeze that came after it began. */
  function judgeFrozen(member, by, what) {
    const isFrozen = freezes.some(
      (one) =>
        (one.member ?? member) === member &&
        one.latest < by.id &&
        sim.clock.now + DRIFT < one.until,
    )
    if (isFrozen) sim.fail('freeze', `#${by.id} ${what} while ${member} was frozen`)
  }

  function judgeMove(member, [was, is], by) {
    judgeFrozen(member, by, `gave ${member} ${is}`)
    if (left.has(`${member} ${is}`))
      sim.fail('flap', `#${by.id} gave ${member} ${is} a second time`)
    if (by.id > askedAt && was === findImage(fleet.rollout())) left.add(`${member} ${was}`)
    const hasWindows = member !== 'm1' && fleet.rollout().spec.strategy.stages?.[1].windows
    if (!hasWindows || facts.servedAt.has(`${member} ${is}`)) return
    sim.count('moves in a window')
    if (!wasOpenBetween(by.startedAt - DRIFT, sim.clock.now + DRIFT))
      sim.fail('window', `#${by.id} gave ${member} ${is} while its window was shut`)
  }

  function judgeRollback({ revision }) {
    const image = fleet.findRevisionImage(revision)
    sim.count('rollbacks')
    if (!isBad(image) && !hasBeenSick && !sim.hasBeenRefused)
      sim.fail('rollback', `${image} was rolled back, and nothing was wrong with it`)
  }

  for (const member of fleet.members) {
    fleet.stores[member].observe([DEPLOYMENTS, CONFIG_MAPS], ({ resource, by }) => {
      if (by) judgeFrozen(member, by, `wrote a ${resource.kind}`)
    })
  }
  hub.observe([BINDINGS], ({ before, after, by }) => {
    if (!by || !before || before.spec.revision === after.spec.revision) return
    const images = [before, after].map(({ spec }) => fleet.findRevisionImage(spec.revision))
    judgeMove(after.spec.cluster, images, by)
  })
  hub.observe([ROLLOUTS], ({ before, after }) => {
    if (findImage(before) !== findImage(after)) noteRequest()
    const [[was], [is]] = [before.status.history, after.status.history]
    if (is.outcome === 'RolledBack' && was.outcome !== 'RolledBack') judgeRollback(is)
  })

  return {
    noteRequest,
    noteSickness() {
      hasBeenSick = true
    },
    /** Returns the record, whose `until` is to be brought forward when the freeze is lifted. */
    noteFreeze(member, until) {
      freezes.push({ member, latest: sim.invocations, until: until ? Date.parse(until) : Infinity })
      return freezes.at(-1)
    },
    checkRest: () => checkOutcome(sim, fleet, fleet.members.filter(isFrozenNow)),
  }
}

function checkOutcome(sim, fleet, frozen) {
  const { members, facts } = fleet
  const { spec, status, metadata } = fleet.rollout()
  const ledger = sim.ledgers.get('web')
  const fail = (problem) =>
    sim.fail('stuck', `web ${problem}. ${ledger.verdict}: ${renderMessage(ledger)}`)
  const runs = (member, image) =>
    facts.serving.get(member) === image && readImage(fleet.workloadOf(member)) === image
  const [{ outcome, revision, returnedTo }] = status.history
  const isRolledBack = outcome === 'RolledBack'
  const wanted = fleet.findRevisionImage(isRolledBack ? returnedTo : revision)
  const behind = members.filter((member) => !runs(member, wanted))
  const isDone = behind.length <= (spec.strategy.maxFailures ?? 0)
  const isHeld = frozen.length + facts.dead.size + facts.sick.size > 0
  const isUndo = metadata.annotations?.['kube-headroom.dev/undo'] === revision

  if (fleet.findRevisionImage(revision) !== findImage({ spec }))
    return fail('has no entry for its spec')
  if (frozen[0] && !renderMessage(ledger).includes('until it is lifted (a holiday)'))
    return fail('does not tell of its freeze')
  if (ledger.verdict === 'Complete' && outcome !== 'Complete')
    return fail(`is complete, and ${outcome}`)
  if (ledger.reason === 'RolledBack' && !isDone)
    return fail(`is said to be back, and ${behind} is not`)
  if (isRolledBack && ledger.verdict !== 'Failed') return fail('hides that it was rolled back')
  if (isRolledBack && !isHeld && ledger.reason !== 'RolledBack') return fail('has not gone back')
  if (
    ledger.verdict === 'Failed' &&
    !isRolledBack &&
    !isUndo &&
    revision !== status.lastGoodRevision
  )
    return fail('has failed, and is not rolled back')
  const excuse =
    isHeld || isRolledBack || ledger.reason === 'AwaitingApproval' || (isUndo && isBad(wanted))
  return checkRest(sim, 'web', { isDone, excuse })
}
