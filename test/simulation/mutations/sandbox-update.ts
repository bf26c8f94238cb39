/** The rules of an op: its failures, its turn, its patch and its ways out. */
const inOp = (file, text, replacement) => [
  [`controllers/sandbox-update/${file}`, text, replacement],
]
const world = 'sandbox-update'

export const SANDBOX_UPDATE_MUTATIONS = [
  {
    rule: 'Moves are decided again after a slow prerequisite',
    edits: [['engine/pass/moves.ts', 'pass.runtime.now() - startedAt > STALE_AFTER', 'false']],
    race: 'a pass is frozen after it has noted a start, and the op fails meanwhile',
    world,
    check: 'failures',
  },
  {
    rule: 'A failed sandbox counts once it has been deleted',
    edits: inOp('observe.ts', 'listLost(spec.tried, targets)', '[]'),
    world,
    check: 'failures',
  },
  {
    rule: 'A sandbox is noted on its op before it is started',
    edits: inOp(
      'writes.ts',
      'updateTried(before, rollout, moves)',
      'updateTried(before, rollout, [])',
    ),
    race: 'a pass dies as it starts a sandbox, which fails and is deleted before the next',
    world,
    check: 'failures',
  },
  {
    rule: 'A sandbox that finishes in mid-upgrade has failed',
    edits: inOp('classify.ts', 'ineligible && isStarted && generation !== undefined', 'false'),
    world,
    check: 'cause',
  },
  {
    rule: 'A failure that was seen stands when its sandbox is skipped',
    edits: inOp('classify.ts', 'if (failure && ', 'if (false && '),
    world,
    check: 'cause',
  },
  {
    rule: 'A sandbox that loses its labels has still been started',
    edits: inOp('classify.ts', '(hasLostMarks && !isTriggered)', 'false'),
    world,
    check: 'failures',
  },
  {
    rule: 'An op starts nothing until it has been read with its finalizer',
    edits: inOp('writes.ts', '!sandbox || !hasOurFinalizer(op)', '!sandbox'),
    race: 'an op is created, and runs, while the finalizer of another is on its way',
    world,
    check: 'turn',
  },
  {
    rule: 'An op writes to those behind it before it takes the turn',
    edits: inOp('writes.ts', 'holdBackOthers(op, queue))', '[])'),
    race: 'an op asks for the turn while one behind it is taking it',
    world,
    check: 'turn',
  },
  {
    rule: 'The ops are listed again once one has asked for the turn',
    edits: inOp('read.ts', 'head && isAskingForTurn(head)', 'false'),
    race: 'two ops of different groups ask for the turn between the lists of two passes',
    world,
    check: 'turn',
  },
  {
    rule: 'A patch that Go could not decode is never written',
    edits: inOp('op.ts', "...findTypeProblems(patch, 'spec.patch'),", ''),
    world,
    check: 'undecodable',
  },
  {
    rule: 'Nobody is told to edit a field that cannot be edited',
    edits: inOp('observe.ts', 'op.isBeyondRepair ?', 'false ?'),
    world,
    check: 'way out',
  },
]
