import { decide } from '../../src/budget/index.ts'

export const SECOND = 1000

/** `count` members, by default available on v1. */
export const members = (prefix, count, fields = {}) =>
  Array.from({ length: count }, (_, index) => ({
    id: `${prefix}${index}`,
    revision: 'v1',
    health: 'serving',
    since: -1e9,
    changedAt: -1e9,
    ...fields,
  }))

/** A rollout whose moves land at once. `fates` says what becomes of a member of each revision. */
export function rollout(initial, policy, fates = {}) {
  let born = 0
  const model = {
    members: structuredClone(initial),
    policy: {
      maxUnavailable: 0,
      rounding: 'down-when-surging',
      update: 'replace',
      revision: 'v2',
      lastGood: 'v1',
      ...policy,
    },
    now: 0,
    /** The moves of each pass that made any. */
    waves: [],
    peak: initial.length,
    decide(extra = {}) {
      const standingOf = (member) =>
        member.standing ?? (member.revision === model.policy.revision ? 'current' : 'outdated')
      return decide({
        members: model.members.map((member) => ({ ...member, standing: standingOf(member) })),
        policy: { spares: (index) => `new${born + index}`, ...model.policy },
        now: model.now,
        ...extra,
      })
    },
    pass() {
      const decision = model.decide()
      for (const { action, member: id, revision } of decision.moves) {
        model.members = model.members.filter((member) => member.id !== id)
        if (action !== 'delete')
          model.members.push({
            id,
            revision,
            health: 'starting',
            since: model.now,
            changedAt: model.now,
          })
        if (action === 'create') born++
      }
      if (decision.moves.length > 0) model.waves.push(decision.moves)
      model.peak = Math.max(model.peak, model.members.length)
      return decision
    },
    /** Passes and start-ups, a second apart, until nothing changes. Returns the last ledger. */
    settle() {
      for (let round = 0; round < 500; round++) {
        const { moves, ledger } = model.pass()
        const starting = model.members.filter(
          (member) => member.health === 'starting' && fates[member.revision] !== 'starting',
        )
        if (moves.length === 0 && starting.length === 0) return ledger
        model.now += SECOND
        for (const member of starting)
          Object.assign(member, { health: fates[member.revision] ?? 'serving', since: model.now })
      }
      throw new Error('the rollout never came to rest')
    },
    set(changes) {
      Object.assign(model.policy, changes)
      return model
    },
    revisions: () =>
      Object.fromEntries(
        Object.entries(Object.groupBy(model.members, (m) => m.revision)).map(([r, all]) => [
          r,
          all.length,
        ]),
      ),
    moved: (action) =>
      model.waves
        .flat()
        .filter((move) => move.action === action)
        .map((move) => move.member),
  }
  return model
}
