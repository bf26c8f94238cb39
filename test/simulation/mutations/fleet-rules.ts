/** The rules that keep an operator's ordinary mistakes from costing a fleet its budget or its objects. */
const HUB = 'controllers/fleet-hub'
const MEMBER = 'controllers/fleet-member'

export const FLEET_RULE_MUTATIONS = [
  {
    rule: 'A cluster is free to take only on evidence that nothing serves there',
    edits: [[`${HUB}/members.ts`, "mayServe: serving !== 'NothingServes'", 'mayServe: false']],
    race: 'a fix follows a refused adoption',
    check: 'floor',
  },
  {
    rule: 'Members that may serve are counted on, so that one of them can be given a fix',
    edits: [['budget/take-down.ts', '(isDoubtful ? presumed : 0)', '0']],
    race: 'a fix follows a half-applied release',
    check: 'stuck',
  },
  {
    rule: 'The floor does not count on a cluster that has never served',
    edits: [['budget/counts.ts', '!member.hasNeverServed &&', '']],
    race: 'a cluster that is to go falls silent while its successor is new',
    check: 'floor',
  },
  {
    rule: "A cluster's progress deadline runs from its first report",
    edits: [[`${HUB}/members.ts`, ', findStart(binding))', ')']],
    race: 'a cluster begins only after its deadline',
    check: 'floor',
  },
  {
    rule: 'Leave to apply is for one generation of one binding',
    edits: [
      [
        'fleet/moved.ts',
        'leave?.uid === metadata.uid && leave.generation === metadata.generation',
        'leave !== undefined',
      ],
    ],
    race: 'a backup is applied to a wiped hub',
    check: 'floor',
  },
  {
    rule: 'Only a cluster that has run a revision skips the gates on its way back to it',
    edits: [[`${HUB}/stages.ts`, 'spec.approval && gated > 0', 'spec.approval && !isReturn']],
    race: "a canary's release is widened to production",
    check: 'gate',
  },
  {
    rule: 'A maxUnavailable of 0 is never overridden',
    edits: [[`${HUB}/observe.ts`, 'zeroCountsAsOne: false', 'zeroCountsAsOne: true']],
    race: 'maxUnavailable is 0 and there is no cluster to surge into',
    check: 'floor',
  },
  {
    rule: 'The last copy is removed only with an approval',
    edits: [[`${HUB}/observe.ts`, '!isMost && !isLastCopy', '!isMost']],
    race: 'the selector drops the only copy',
    check: 'deletion',
  },
  {
    rule: 'A first install goes maxUnavailable at a time',
    edits: [[`${HUB}/observe.ts`, 'isProven ? undefined : firstInstalls', 'undefined']],
    race: 'a first install crashes',
    check: 'gate',
  },
  {
    rule: 'Clusters that were bound during an outage start maxUnavailable at a time too',
    edits: [['budget/take-down.ts', 'target.member.isNew && starts <= 0', 'false']],
    race: 'a first install meets an outage, and all clusters return at once',
    check: 'gate',
  },
  {
    rule: 'A cluster that leaves the configuration is not withdrawn from',
    edits: [[`${HUB}/unlisted.ts`, '!clusters.has(binding.spec.cluster) &&', 'false &&']],
    race: 'a cluster is left out of the configuration for a moment',
    check: 'deletion',
  },
  {
    rule: 'Leave to remove is checked again at the moment of removal',
    edits: [[`${MEMBER}/deletion-policy.ts`, 'await isWanted(hub, rollout, () => true)', 'false']],
    race: 'a selector is corrected before the cluster has acted on it',
    check: 'deletion',
  },
  {
    rule: 'An object that another rollout lists is handed over',
    edits: [[`${MEMBER}/discard.ts`, 'if (heir)', 'if (false)']],
    race: 'one rollout drops an object that another lists',
    check: 'deletion',
  },
  {
    rule: 'A pause stops the repair of drift',
    edits: [[`${MEMBER}/intentions.ts`, 'rollout?.paused === true ||', '']],
    race: 'a workload is mended by hand during a pause',
    check: 'gate',
  },
  {
    rule: 'A fix may enter the first stage, whatever has failed in a later one',
    edits: [[`${HUB}/members.ts`, "standing === 'outdated' && !isProven", 'false']],
    race: 'a fix follows a failure in the second stage, which has used the budget',
    check: 'stuck',
  },
  {
    rule: 'A cluster that stops serving on an unproven revision has failed',
    edits: [[`${HUB}/members.ts`, 'if (wasHealthy && isProven) return', 'if (wasHealthy) return']],
    race: 'the canary crashes in its soak',
    check: 'stuck',
  },
  {
    rule: 'A limit is offered as a way out only if raising it would move something',
    edits: [['budget/verdict.ts', 'wouldMoveWith(situation, limits)', 'true']],
    world: 'fleet',
    check: 'way out',
  },
  {
    rule: 'A selected cluster counts for as long as it can be bound again',
    edits: [[`${HUB}/observe.ts`, '.filter(({ metadata }) => metadata.deletionTimestamp)', '']],
    race: 'a cluster is selected again while its removal is overdue',
    check: 'floor',
  },
]
