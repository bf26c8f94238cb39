/** The rules of reservations and conditional writes. */
export const RESERVATION_MUTATIONS = [
  {
    rule: 'Moves are reserved',
    edits: [
      [
        'engine/reservation/reservation.ts',
        'const moves = withMoves(',
        'return expiresAt; const moves = withMoves(',
      ],
    ],
    race: 'two passes see one free place',
    check: 'ceiling',
  },
  {
    rule: 'A reservation has a Lease of its own',
    edits: [
      ['engine/reservation/lease.ts', 'controller, object.owner?.metadata.uid]', 'controller]'],
    ],
    race: 'a neighbour moves while a delete is on its way',
    check: 'floor',
  },
  {
    rule: 'The Lease lasts as long as the rollout',
    edits: [
      ['engine/reservation/lease.ts', 'import { create, patch,', 'import { create, patch, remove,'],
      [
        'engine/reservation/lease.ts',
        'if (lease) return patch(',
        'if (lease && moves.length === 0) return remove(LEASES, lease); if (lease) return patch(',
      ],
    ],
    race: 'a first reservation arrives after another pass has come and gone',
    check: 'ceiling',
  },
  {
    rule: 'The reservation is read before the owner',
    edits: [
      [
        'engine/pass/snapshots.ts',
        'if (isRolloutController(controller) && !areListed) {',
        'const groups = await controller.read(sources, scope); if (isRolloutController(controller) && !areListed) {',
      ],
      [
        'engine/pass/snapshots.ts',
        'const groups = await controller.read(sources, { namespace: scope.namespace, name: scope.name,',
        'void ({',
      ],
    ],
    race: 'a spec is out of date when it arrives',
    check: 'deletion',
  },
  {
    rule: 'The reservation is read before the members',
    edits: [
      [
        'engine/pass/snapshots.ts',
        'const reservation = findReservation(object)',
        'const reservation = parseReservation(await getLease(sources.cluster, leaseAddress(controller.name, object)), sources.now)',
      ],
    ],
    race: 'a list of members is out of date when it arrives',
    check: 'ceiling',
  },
  {
    rule: 'Nothing is read from a cache',
    edits: [
      ['kube/client.ts', '{ limit: String(limit)', "{ resourceVersion: '0', limit: String(limit)"],
    ],
    world: 'cloneset',
    check: 'ceiling',
  },
  {
    rule: 'A reserved move counts as made, wanted or not',
    edits: [
      [
        'budget/classify.ts',
        "if (move.action === 'create') classified.push(",
        "if (move.action === 'create' && move.revision === policy.revision) classified.push(",
      ],
    ],
    race: 'a create of an abandoned release lands late',
    check: 'ceiling',
  },
  {
    rule: 'A reserved delete counts as leaving',
    edits: [['budget/classify.ts', "{ ...one, state: 'leaving', grant }", '{ ...one, grant }']],
    race: 'another pod is to go while a delete is on its way',
    check: 'floor',
  },
  {
    rule: 'A create stays listed after its object is seen',
    edits: [
      [
        'engine/reservation/lease.ts',
        'readAt < lapsesAt(move) &&',
        "readAt < lapsesAt(move) && !(move.action === 'create' && versions.has(move.member)) &&",
      ],
    ],
    race: 'a create lands again after its pod has come and gone',
    check: 'ceiling',
  },
  {
    rule: 'A create stays listed beside a delete of its member',
    edits: [['engine/reservation/lease.ts', "action === 'create' ? 'create' : 'change'", "''"]],
    race: 'a create lands again after its pod has come and gone',
    check: 'ceiling',
  },
  {
    rule: 'A reserved move outlasts the life of a request',
    edits: [
      [
        'engine/reservation/lease.ts',
        'expiresAt + REQUEST_LIFE + CLOCK_SKEW',
        'expiresAt + CLOCK_SKEW',
      ],
    ],
    race: 'a create is sent at the last moment, by a slow clock, and takes the longest time',
    check: 'ceiling',
  },
  {
    rule: 'A reserved move outlasts the skew between clocks',
    edits: [
      [
        'engine/reservation/lease.ts',
        'expiresAt + REQUEST_LIFE + CLOCK_SKEW',
        'expiresAt + REQUEST_LIFE',
      ],
    ],
    race: 'a create is sent at the last moment, by a slow clock, and takes the longest time',
    check: 'ceiling',
  },
  {
    rule: 'A move is sent again only if the floor holds with every reserved move made',
    edits: [['budget/resend.ts', 'floorAllows(takeDown, counts, counts.floor)', 'true']],
    race: 'maxUnavailable falls with two deletes on their way',
    check: 'floor',
  },
  {
    rule: 'A move is sent again only if the ceiling holds with every reserved move made',
    edits: [['budget/resend.ts', 'counts.total <= counts.ceiling', 'true']],
    race: 'maxSurge falls with two creates on their way',
    check: 'ceiling',
  },
  {
    rule: 'A new reservation keeps every move that can still land',
    edits: [['engine/reservation/reservation.ts', 'withMoves(live,', 'withMoves([],']],
    race: 'the target rises while a create is on its way',
    check: 'ceiling',
  },
  {
    rule: 'A reservation is written only if it is as it was read',
    edits: [
      [
        'engine/reservation/lease.ts',
        'patch(LEASES, lease,',
        'patch(LEASES, { ...lease, resourceVersion: undefined },',
      ],
    ],
    race: 'two passes see one free place',
    check: 'ceiling',
  },
  {
    rule: 'A move with an unanswered request is not released',
    edits: [['engine/reservation/backoff.ts', '!outcome.inDoubt', 'true']],
    race: 'a create times out and then lands',
    check: 'ceiling',
  },
  {
    rule: 'No move is sent after its expiry',
    edits: [['engine/pass/moves.ts', 'writer.send(step, sendBy)', 'writer.send(step)']],
    race: 'a pass wakes long after it reserved a move',
    check: 'ceiling',
  },
  {
    rule: "A delete carries its target's version",
    edits: [['kube/write.ts', 'preconditions: { uid, resourceVersion }', 'preconditions: { uid }']],
    race: 'a pod recovers while its delete is on its way',
    check: 'floor',
  },
  {
    rule: "An idempotency key is made from the pass's id",
    edits: [['engine/writer.ts', '#pass}.$', '#pass.length}.$']],
    race: 'two passes see one free place',
    check: 'key',
  },
]
