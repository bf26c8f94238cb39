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
  {
    rule: 'A single 500 is retried',
    edits: [['kube/transport.ts', '[0, 429, 500,', '[0, 429,']],
    race: 'one list meets a single 500',
    check: 'hasty',
  },
  {
    rule: "Only the API server's 404 says that a kind is not served",
    edits: [['kube/not-found.ts', "? 'API server' : 'unknown'", "? 'API server' : 'API server'"]],
    race: 'a gateway answers a list of claims with a 404',
    check: 'protection',
  },
  {
    rule: 'A move that fails is given time to pass',
    edits: [['engine/pass/failing-moves.ts', '!transient || now >= since + TRANSIENT_FOR', 'true']],
    race: 'creates meet a 500 for a few seconds',
    check: 'hasty',
  },
  {
    rule: 'A move that keeps failing is shown as refused',
    edits: [['engine/pass/failing-moves.ts', 'if (!failing)', 'if (true)']],
    race: 'every delete of a pod meets a 500',
    check: 'cause',
  },
  {
    rule: 'A status does not tell the time of the next attempt',
    edits: [['engine/pass/failing-moves.ts', 'backoffs.length === 0', 'true']],
    race: 'a policy keeps every pod from being deleted',
    check: 'restless',
  },
  {
    rule: 'An event tells of a status that cannot be written',
    edits: [['engine/pass/finish.ts', "outcome.failure.code !== 'Unreachable'", '!isTransient']],
    race: 'a status cannot be written',
    check: 'silent',
  },
  {
    rule: 'A reader finds by a dry run what no pass could store',
    edits: [
      ['engine/pass/report.ts', 'if (failure) return withError', 'if (false) return withError'],
    ],
    race: 'a status cannot be written',
    check: 'silent',
  },
  {
    rule: 'A stall names the latest error',
    edits: [['engine/status/errors.ts', '&& isStill', '']],
    race: 'a lasting error follows another',
    check: 'silent',
  },
  {
    rule: 'A new error has a new event',
    edits: [['engine/status/transitions.ts', '|| isNewError', '']],
    race: 'one refusal follows another',
    check: 'silent',
  },
  {
    rule: 'A failed rollout tells of a refused create',
    edits: [['engine/pass/budget.ts', "told.verdict === 'Failed' ?", 'false ?']],
    race: 'a set that has failed cannot bring its capacity back',
    check: 'silent',
  },
  {
    rule: 'A set that cannot be loaded is still listed',
    edits: [['controllers/cloneset/read.ts', 'list: listAnyway', 'list']],
    race: "Kruise's Lease cannot be read",
    check: 'silent',
  },
  {
    rule: 'A namespace is listed although one list fails',
    edits: [
      [
        'controllers/sandbox-disruption/read.ts',
        'failures.length > 0 && keys.length === 0',
        'failures.length > 0',
      ],
    ],
    race: 'pods cannot be listed in a protected namespace',
    check: 'silent',
  },
  {
    rule: 'A refused move of a rollout with no owner has an event',
    edits: [
      [
        'engine/status/publish.ts',
        'isStalledByRequest(status))',
        'status.reason === error?.reason)',
      ],
    ],
    race: 'a policy refuses the release of a sandbox that has been warned',
    check: 'silent',
  },
  {
    rule: 'A pod whose replacement would fail too is not offered for deletion',
    edits: [['controllers/cloneset/status.ts', '|| wouldFailAgain(set, pod)', '']],
    world: 'cloneset',
    check: 'way out',
  },
  {
    rule: 'A revision that never ran is not the last good one',
    edits: [['controllers/cloneset/status.ts', 'replicas > 0 &&', '']],
    race: 'a set is given two bad releases while it has no pods',
    check: 'way out',
  },
  {
    rule: "A CloneSet's history ends a release that another has followed",
    edits: [['controllers/cloneset/record-release.ts', 'endEntry(entry, before, time)', 'entry']],
    world: 'cloneset',
    check: 'stuck',
  },
]
