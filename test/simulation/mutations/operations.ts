/** The rules of automatic rollback, windows and freezes. */
const HUB = 'controllers/fleet-hub'
const MEMBER = 'controllers/fleet-member'
const passing = (gate, passes) => [
  `${HUB}/gates.ts`,
  `const ${gate}: FleetGate = { passesRollback: ${!passes},`,
  `const ${gate}: FleetGate = { passesRollback: ${passes},`,
]

export const OPERATION_MUTATIONS = [
  {
    rule: 'A rollback holds, however healthy the clusters are once they are back',
    edits: [
      [
        `${HUB}/history.ts`,
        "return status.reason === 'RolledBack' ? { endedAt: time, ...entry } : entry",
        "return status.reason === 'RolledBack' ? { ...entry, outcome: 'Progressing' } : entry",
      ],
    ],
    race: 'a canary crashes in its soak, and recovers',
    check: 'flap',
  },
  {
    rule: 'A rollout that has been rolled back is not ready',
    edits: [[`${HUB}/rollback.ts`, "verdict: 'Failed', reason: isWhole", 'reason: isWhole']],
    race: 'a canary crashes in its soak, and recovers',
    check: 'stuck',
  },
  {
    rule: 'A deadline sets a rollback off only once every cluster has had another pass',
    edits: [[`${HUB}/rollback.ts`, 'failure.isReported ?', 'true ?']],
    race: 'the Worker is down while a canary starts',
    check: 'rollback',
  },
  {
    rule: 'The progress deadline starts again when an outage ends',
    edits: [[`${HUB}/members.ts`, "'Reconciling', FROZEN]", 'FROZEN]']],
    race: 'a full database holds a canary up past its deadline',
    check: 'rollback',
  },
  {
    rule: 'The progress deadline starts again when a freeze ends',
    edits: [[`${HUB}/members.ts`, "'Reconciling', FROZEN]", "'Reconciling']"]],
    race: 'a freeze comes between a move and its apply',
    check: 'rollback',
  },
  {
    rule: 'A frozen cluster does not fail by the deadline',
    edits: [[`${HUB}/members.ts`, 'isFrozen ||', '']],
    race: 'a freeze comes between a move and its apply',
    check: 'rollback',
  },
  {
    rule: 'A cluster that has leave to apply still obeys a freeze',
    edits: [[`${MEMBER}/read.ts`, 'labels }, now)', 'labels }, Infinity)']],
    race: 'a freeze comes between a move and its apply',
    check: 'freeze',
  },
  {
    rule: 'A freeze keeps drift from being put back',
    edits: [
      [`${MEMBER}/intentions.ts`, 'freeze !== undefined ||', ''],
      [`${MEMBER}/writes.ts`, '!ready || freeze)', '!ready)'],
    ],
    race: 'a workload is deleted in a freeze',
    check: 'freeze',
  },
  {
    rule: 'A rollback does not pass a freeze',
    edits: [passing('freeze', true)],
    race: 'a canary fails while it is frozen',
    check: 'freeze',
  },
  {
    rule: 'A rollback passes a window',
    edits: [passing('window', false)],
    race: 'production fails, and its window shuts',
    check: 'stuck',
  },
  {
    rule: 'A stage is changed only in its windows',
    edits: [[`${HUB}/gates.ts`, 'freeze, window,', 'freeze,']],
    race: 'a release is approved while its window is shut',
    check: 'window',
  },
]
