/** The rules of what a status says. */
export const STATUS_MUTATIONS = [
  {
    rule: 'A status that would not change is not written',
    edits: [['engine/status/conditions.ts', 'wouldChange(owner.status, changes)', 'true']],
    world: 'cloneset',
    check: 'restless',
  },
  {
    rule: 'A stalled rollout names a way out',
    edits: [
      [
        'budget/verdict.ts',
        "'Stalled', reason, causes, remedies }",
        "'Stalled', reason, causes, remedies: [] }",
      ],
      ['engine/pass/budget.ts', 'isBroken &&', 'false &&'],
    ],
    world: 'cloneset',
    check: 'stuck',
  },
  {
    rule: 'A failed write reaches the status',
    edits: [['engine/pass/finish.ts', 'own.isFinal ? undefined', 'true ? undefined']],
    race: 'the Lease is refused',
    check: 'stuck',
  },
]
