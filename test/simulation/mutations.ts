/**
 * The rules that the promises rest on, each with the edits to `src/` that break it, and the race or
 * the world that must then fail `check`. An edit is `[file, text, replacement]`, and the text must
 * occur exactly once, white space aside.
 */
export const MUTATIONS = [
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
    check: 'floor',
  },
  {
    rule: 'The reservation is read before the members',
    edits: [
      [
        'engine/pass/snapshots.ts',
        'parseReservation(leases?',
        'parseReservation((await listReservations(sources.cluster))',
      ],
    ],
    race: 'a list of members is out of date when it arrives',
    check: 'ceiling',
  },
  {
    rule: 'Nothing is read from a cache',
    edits: [
      [
        'kube/client.ts',
        '{ limit: String(PAGE_SIZE)',
        "{ resourceVersion: '0', limit: String(PAGE_SIZE)",
      ],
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
    edits: [['budget/resend.ts', 'floorAllows(takeDown, counts.available, counts.floor)', 'true']],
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
    edits: [['engine/pass/moves.ts', 'writer.send(write, sendBy)', 'writer.send(write)']],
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
  {
    rule: 'The PDB is read before the sandbox claims',
    edits: [
      [
        'controllers/sandbox-disruption/read.ts',
        'const pdbs = await listOurPdbs(cluster, namespace) const claims = await listClaims(cluster, namespace)',
        'const claims = await listClaims(cluster, namespace); const pdbs = await listOurPdbs(cluster, namespace)',
      ],
    ],
    race: 'a list of claims is out of date when it arrives',
    world: 'sandbox-disruption',
    check: 'protection',
  },
  {
    rule: 'Holders are recorded on the PDB before a pod is marked',
    edits: [['controllers/sandbox-disruption/pdb.ts', 'wouldChange(pdb, changes)', 'false']],
    race: 'a claim comes while a delete of the PDB is on its way',
    world: 'sandbox-disruption',
    check: 'protection',
  },
  {
    rule: 'The PDB is deleted with its version',
    edits: [
      [
        'controllers/sandbox-disruption/pdb.ts',
        'remove(PDBS, pdb.metadata)',
        'remove(PDBS, { ...pdb.metadata, resourceVersion: undefined })',
      ],
    ],
    race: 'a claim comes while a delete of the PDB is on its way',
    world: 'sandbox-disruption',
    check: 'protection',
  },
  {
    rule: 'PDBs are swept where no claim exists',
    edits: [
      [
        'controllers/sandbox-disruption/read.ts',
        'claimsIn.has(key) || pdbsIn.has(key)',
        'claimsIn.has(key)',
      ],
    ],
    race: 'the last claim goes unseen',
    world: 'sandbox-disruption',
    check: 'leftover',
  },
  {
    rule: "A member's objects are read before its binding",
    edits: [['controllers/fleet-member/read.ts', '(await isUnchanged(sweep, known))', 'true']],
    race: 'a cluster is bound again while a pass is about to clear it',
    world: 'fleet',
    check: 'floor',
  },
  {
    rule: "An apply carries its object's uid and version",
    edits: [
      [
        'controllers/fleet-member/objects.ts',
        '{ ...body.metadata, uid, resourceVersion }',
        'body.metadata',
      ],
    ],
    race: 'an apply lands after that of a later release',
    world: 'fleet',
    check: 'backwards',
  },
  {
    rule: 'An object never goes back to an earlier generation of its binding',
    edits: [
      ['controllers/fleet-member/apply.ts', 'appliedBy.generation > ours.generation', 'false'],
    ],
    race: 'the hub is restored from a backup',
    world: 'fleet',
    check: 'backwards',
  },
  {
    rule: 'Objects whose binding is gone are removed',
    edits: [
      [
        'controllers/fleet-member/plan.ts',
        "if (view.task === 'remove')",
        "if (view.task === 'remove' && !rollout.binding) return {}; if (view.task === 'remove')",
      ],
    ],
    race: 'a cluster returns after its binding was abandoned',
    world: 'fleet',
    check: 'leftover',
  },
  {
    rule: 'Objects that were orphaned on purpose stay',
    edits: [['controllers/fleet-member/plan.ts', "if (view.task === 'remove')", 'if (true)']],
    race: 'a rollout that orphans its objects is deleted',
    world: 'fleet',
    check: 'floor',
  },
  {
    rule: 'An inventory outlasts the creates that can still land',
    edits: [['controllers/fleet-member/plan.ts', 'now < orphaningSince + STRAGGLERS', 'false']],
    race: 'objects are orphaned while a create is on its way',
    world: 'fleet',
    check: 'leftover',
  },
  {
    rule: 'A tombstone outlasts them too',
    edits: [
      [
        'controllers/fleet-member/plan.ts',
        '...marks.map((write) => ({ ...write, ...routeToHub(site) })),',
        '',
      ],
    ],
    race: 'objects are removed, and their rollout goes, while a create is on its way',
    world: 'fleet',
    check: 'leftover',
  },
  {
    rule: 'Only the hub orders a removal',
    edits: [['controllers/fleet-member/read.ts', '|| isOrdered)', '|| inventory?.removingSince)']],
    race: 'a tenant of the default namespace forges a removal',
    world: 'fleet',
    check: 'floor',
  },
  {
    rule: 'No object is applied long after it was read',
    edits: [['controllers/fleet-member/apply.ts', 'sendBy: now + APPLY_WINDOW,', '']],
    race: 'a pass wakes to create an object long after the rest were orphaned',
    world: 'fleet',
    check: 'leftover',
  },
  {
    rule: 'A reservation is closed before a finalizer goes',
    edits: [['engine/pass/next.ts', "finalizer === 'cleaning-up' && lease !== 'closed'", 'false']],
    race: 'an op is deleted while a reservation is on its way',
    world: 'sandbox-update',
    check: 'leftover',
  },
  {
    rule: 'An owner with a finalizer is read again once its Lease exists',
    edits: [
      ['engine/pass/next.ts', "finalizer === 'held' && canMove && lease === 'absent'", 'false'],
    ],
    race: 'an op and its Lease are gone when the first reservation arrives',
    world: 'sandbox-update',
    check: 'leftover',
  },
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
    rule: 'An unreadable Lease is waited out',
    edits: [['engine/pass/next.ts', "lease === 'unreadable'", 'false']],
    race: 'the Lease is garbled while a create is on its way',
    check: 'ceiling',
  },
  {
    rule: 'Nothing is written to an observed object',
    edits: [['engine/pass/next.ts', "if (isObserved) return 'observe'", '']],
    race: 'a set is handed back to upstream in mid-release',
    check: 'observed',
  },
  {
    rule: 'Nothing follows a prerequisite that failed',
    edits: [['engine/pass/next.ts', 'if (isBlocked) return undefined', '']],
    race: 'a revision is refused, and its pods are not',
    check: 'order',
  },
  {
    rule: 'A stale snapshot is read again before a move',
    edits: [['engine/pass/next.ts', 'round === 0 && isStale', 'false']],
    race: 'a pod crashes while a slow list is on its way',
    check: 'floor',
  },
  {
    rule: 'A finalizer stays while its Lease cannot be closed',
    edits: [['engine/pass/next.ts', "if (lease !== 'absent') return undefined", '']],
    race: 'an op is deleted while a reservation is on its way, and its Lease cannot be closed',
    world: 'sandbox-update',
    check: 'leftover',
  },
  {
    rule: 'A finalizer does not wait for a Lease that cannot be created',
    edits: [
      ['engine/pass/next.ts', "if (lease !== 'absent') return undefined", 'return undefined'],
    ],
    race: 'an op is deleted in a slow cluster that refuses it a Lease',
    world: 'sandbox-update',
    check: 'stuck',
  },
  {
    rule: 'A failed write reaches the status',
    edits: [['engine/pass/finish.ts', 'own.isFinal ? undefined', 'true ? undefined']],
    race: 'the Lease is refused',
    check: 'stuck',
  },
]
