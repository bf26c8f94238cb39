/** Asks a rollout's gate rules about each member, before anything is counted. */
import type { Candidate, Gate, GateRule, Situation } from './types.ts'

/**
 * The same situation, with what the rules hold written on each member and candidate.
 *
 * Take a first release to three clusters, in two stages, with maxUnavailable 1. The floor would be
 * 2, and the one canary could never be updated, since the two others may not exist yet. So each
 * place that a deferring rule keeps empty lowers the floor by one.
 */
export function applyGates(situation: Situation): Situation {
  const { members, policy, gates: rules = [] } = situation
  if (rules.length === 0) return situation
  const listed = typeof policy.spares === 'function' ? [] : policy.spares
  const candidates = listed.map((candidate) => ({ candidate, ...findGate(candidate, rules) }))
  const deferring = candidates.flatMap(({ gate, rule }) => (gate && rule?.defers ? gate : []))

  // A member that serves and is to be replaced stays until its replacement may start.
  const replaced = members
    .filter(({ standing, health }) => standing === 'unwanted' && health === 'serving')
    .map(({ id }) => id)
    .sort()
    .slice(0, deferring.length)
  const inherited = new Map(replaced.map((id, index) => [id, deferring[index]]))
  const held = members.map((member) => ({ member, ...findGate(member, rules) }))
  // Otherwise a later stage's failure would use up the room that its fix needs in the first.
  const awaitingFix = held.filter(
    ({ member, rule }) => rule?.excusesBroken && member.awaitsFix,
  ).length
  return {
    ...situation,
    gates: [],
    members: held.map(({ member, gate }) => ({
      ...member,
      gate: gate ?? inherited.get(member.id),
    })),
    policy: {
      ...policy,
      spares:
        listed.length > 0
          ? candidates.map(({ candidate, gate }) => ({ ...candidate, gate }))
          : policy.spares,
      deferred: (policy.deferred ?? 0) + deferring.length - replaced.length + awaitingFix,
    },
  }
}

function findGate(
  { id, gate: own, isRollback }: Candidate,
  rules: readonly GateRule[],
): { gate?: Gate; rule?: GateRule } {
  if (own) return { gate: own }
  for (const rule of rules) {
    const gate = isRollback && rule.passesRollback ? undefined : rule.holds(id)
    if (gate) return { gate, rule }
  }
  return {}
}
