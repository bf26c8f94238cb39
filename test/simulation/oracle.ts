import { renderMessage } from '../../src/engine/status/render.ts'
import { CACHE_AGE, CLOCK_SKEW } from './faults.ts'

/** How far a Worker's clock may be from the cluster's. */
export const DRIFT = CLOCK_SKEW / 2

/**
 * Checks floor and ceiling at every write to `resources`. It uses nothing of the product.
 *
 * `view()` describes one rollout as the store has it now, or is undefined if there is none:
 * `{ floor, ceiling, members: [{ id, counts, availableAt, isSurplus }] }`. A member `counts` against
 * the ceiling. `availableAt` is the end of its soak, and undefined unless it serves. `isMove`
 * tells a Worker's moves from its reports of what has happened anyway.
 *
 * No controller can answer for what happens between its read and its write. So a write is held to
 * the loosest limits in force since its invocation began, and members that others took down since
 * then are counted in its favour. Whatever any Worker did counts against it. If it was given a
 * list from a cache, that favour begins two seconds earlier.
 */
export function auditBudget(sim, store, resources, view, isMove = (_change) => true) {
  // Both are dated by the latest invocation to have begun, which is finer than the clock.
  const past = []
  const lossesToOthers = []
  const noteLoss = () => lossesToOthers.push({ latest: sim.invocations, at: sim.clock.now })

  function judgeTakeDown(victim, after, by) {
    const { now } = sim.clock
    const since = past.filter(({ latest }) => latest >= by.id)
    const isSurplus = ({ members }) => members.some((m) => m.id === victim.id && m.isSurplus)
    // One too many goes even below the floor, as long as it is only soaking.
    if (victim.availableAt > by.startedAt - DRIFT && since.some(isSurplus)) return void noteLoss()
    const floor = Math.min(...since.map((state) => state.floor))
    const left = after.members.filter(({ availableAt }) => availableAt <= now + DRIFT).length
    const excused = lossesToOthers.filter(
      ({ latest, at }) => latest >= by.id || (by.hasUsedCache && at >= by.startedAt - CACHE_AGE),
    ).length
    sim.count(left + excused === floor ? 'take-downs to the floor' : 'take-downs above the floor')
    if (left + excused < floor)
      sim.fail('floor', `#${by.id} took down ${victim.id} and left ${left} of ${floor} available`)
  }

  function judgeAddition(member, after, by) {
    const since = past.filter(({ latest }) => latest >= by.id)
    const ceiling = Math.max(...since.map((state) => state.ceiling))
    const total = after.members.filter(({ counts }) => counts).length
    sim.count(total === ceiling ? 'additions to the ceiling' : 'additions under the ceiling')
    if (total > ceiling)
      sim.fail('ceiling', `#${by.id} added ${member.id} and made ${total}, over ${ceiling}`)
  }

  store.observe(resources, (change) => {
    const by = isMove(change) ? change.by : undefined
    const before = view()
    if (!before) return undefined
    past.push({ ...before, latest: sim.invocations })
    return () => {
      const after = view()
      if (!after) return
      for (const member of before.members) {
        if (member.availableAt === undefined) continue
        if (after.members.some((m) => m.id === member.id && m.availableAt !== undefined)) continue
        if (by) judgeTakeDown(member, after, by)
        else noteLoss()
      }
      for (const member of by ? after.members : [])
        if (!before.members.some(({ id }) => id === member.id)) judgeAddition(member, after, by)
    }
  })
}

/**
 * Checks that one Worker never runs two passes of a cluster at once. It gives the Worker's pool of
 * memory, which a pass opens first of all and releases last, and which never makes one wait.
 */
export function auditOverlap(sim) {
  const running = new Set()
  return {
    open(cluster) {
      if (running.has(cluster)) sim.fail('overlap', `one Worker runs two passes of ${cluster}`)
      running.add(cluster)
      return { reserve: () => true, release: () => running.delete(cluster) }
    },
  }
}

/** A count, or a percentage of `total` in whole members. */
export function share(amount, total, round) {
  return typeof amount === 'number' ? amount : Math[round]((amount.slice(0, -1) * total) / 100)
}

/**
 * The second promise, for a rollout at rest. `excuse` is the world's own reason why it may be
 * unfinished, if there is one, and `isDone` whether the cluster really is as the spec asks.
 */
export function checkRest(sim, name, { isDone, excuse }) {
  const ledger = sim.ledgers.get(name)
  if (!ledger) return sim.fail('stuck', `${name} has no ledger`)
  const { verdict, holders, remedies } = ledger
  const fail = (problem) =>
    sim.fail('stuck', `${name} ${problem}. ${verdict}: ${renderMessage(ledger)}`)
  sim.count(`ended ${verdict}`)
  if (verdict === 'Complete') return isDone || fail('is called complete and is not')
  if (!excuse) return fail('has no reason to be unfinished')
  if (verdict === 'Progressing') return fail('is called progressing and does not move')
  if (remedies.length === 0) return fail('names neither a deadline nor a way out')
  const namesNobody =
    holders.length === 0 &&
    !/Paused|Queued|InvalidSpec|NoRoom|NoClusters|NoSpare|MembersFailed/.test(ledger.reason)
  return namesNobody && verdict !== 'Failed' && fail('names no holder')
}
