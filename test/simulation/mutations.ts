/**
 * The rules that the promises rest on, each with the edits to `src/` that break it, and the race or
 * the world that must then fail `check`. An edit is `[file, text, replacement]`, and the text must
 * occur exactly once, white space aside.
 */
export const MUTATIONS = [
  {
    rule: 'Moves are claimed',
    edits: [
      [
        'engine/pass/moves.ts',
        'const write = claimWrite(',
        'return { claim: reading.claim }; const write = claimWrite(',
      ],
    ],
    race: 'two passes see one free place',
    check: 'ceiling',
  },
  {
    rule: 'A claim has a Lease of its own',
    edits: [
      ['engine/reservation/lease.ts', 'controller, subject.owner?.metadata.uid]', 'controller]'],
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
        'if (claim.lease) return patch(',
        `if (claim.lease && entries.length === 0) return remove(LEASES, claim.lease)
         if (claim.lease) return patch(`,
      ],
    ],
    race: 'a first claim arrives after another pass has come and gone',
    check: 'ceiling',
  },
  {
    rule: 'The claim is read before the owner',
    edits: [
      [
        'engine/pass/snapshots.ts',
        'if (!controller.unbudgeted) leases ??=',
        'const groups = await controller.read(sources, scope); if (!controller.unbudgeted) leases ??=',
      ],
      [
        'engine/pass/snapshots.ts',
        'yield* surveyController({ controller,',
        'yield* surveyController({ groups, controller,',
      ],
      [
        'engine/pass/snapshots.ts',
        'const groups = await controller.read(sources, {',
        'const { groups } = part; void (0, {',
      ],
    ],
    race: 'a spec is out of date when it arrives',
    check: 'floor',
  },
  {
    rule: 'The claim is read before the members',
    edits: [
      [
        'engine/pass/snapshots.ts',
        'const claim = parseClaim(claims?',
        'const claim = parseClaim((await listReservations(sources.cluster))',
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
    rule: 'An entry counts as made, wanted or not',
    edits: [
      [
        'budget/classify.ts',
        "if (grant.action === 'create') seats.push(",
        "if (grant.action === 'create' && grant.revision === policy.revision) seats.push(",
      ],
    ],
    race: 'a create of an abandoned release lands late',
    check: 'ceiling',
  },
  {
    rule: 'A claimed delete counts as leaving',
    edits: [['budget/classify.ts', "{ ...seat, state: 'leaving', grant }", '{ ...seat, grant }']],
    race: 'another pod is to go while a delete is on its way',
    check: 'floor',
  },
  {
    rule: 'A create stays listed after its object is seen',
    edits: [
      [
        'engine/reservation/lease.ts',
        'readAt < lapsesAt(entry) &&',
        "readAt < lapsesAt(entry) && !(entry.action === 'create' && versions.has(entry.member)) &&",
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
    rule: 'An entry outlasts the life of a request',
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
    rule: 'An entry outlasts the skew between clocks',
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
    rule: 'An entry is sent again only if the floor holds with every entry made',
    edits: [['budget/resend.ts', 'floorAllows(takeDown, census.available, census.floor)', 'true']],
    race: 'maxUnavailable falls with two deletes on their way',
    check: 'floor',
  },
  {
    rule: 'An entry is sent again only if the ceiling holds with every entry made',
    edits: [['budget/resend.ts', 'census.total <= census.ceiling', 'true']],
    race: 'maxSurge falls with two creates on their way',
    check: 'ceiling',
  },
  {
    rule: 'A new claim keeps every entry that can still land',
    edits: [['engine/pass/moves.ts', 'withGrants(live,', 'withGrants([],']],
    race: 'the target rises while a create is on its way',
    check: 'ceiling',
  },
  {
    rule: 'A claim is written only if it is as it was read',
    edits: [
      [
        'engine/reservation/lease.ts',
        'patch(LEASES, claim.lease,',
        'patch(LEASES, { ...claim.lease, resourceVersion: undefined },',
      ],
    ],
    race: 'two passes see one free place',
    check: 'ceiling',
  },
  {
    rule: 'An entry with an unanswered request is not settled',
    edits: [['engine/reservation/release.ts', '!outcome.inDoubt', 'true']],
    race: 'a create times out and then lands',
    check: 'ceiling',
  },
  {
    rule: 'No move is sent after its expiry',
    edits: [['engine/pass/moves.ts', 'writer.send(write, sendBy)', 'writer.send(write)']],
    race: 'a pass wakes long after it was granted a move',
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
    edits: [['engine/pass/writer.ts', '#pass}.$', '#pass.length}.$']],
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
    edits: [['controllers/fleet-member/place.ts', 'stamp.generation > ours.generation', 'false']],
    race: 'the hub is restored from a backup',
    world: 'fleet',
    check: 'backwards',
  },
  {
    rule: 'Objects whose binding is gone are removed',
    edits: [
      [
        'controllers/fleet-member/step.ts',
        "if (view.task === 'remove')",
        "if (view.task === 'remove' && !binding) return {}; if (view.task === 'remove')",
      ],
    ],
    race: 'a cluster returns after its binding was abandoned',
    world: 'fleet',
    check: 'leftover',
  },
  {
    rule: 'Objects that were orphaned on purpose stay',
    edits: [['controllers/fleet-member/step.ts', "if (view.task === 'remove')", 'if (true)']],
    race: 'a rollout that orphans its objects is deleted',
    world: 'fleet',
    check: 'floor',
  },
  {
    rule: 'An inventory outlasts the creates that can still land',
    edits: [['controllers/fleet-member/step.ts', 'now < orphaningSince + STRAGGLERS', 'false']],
    race: 'objects are orphaned while a create is on its way',
    world: 'fleet',
    check: 'leftover',
  },
  {
    rule: 'A tombstone outlasts them too',
    edits: [
      ['controllers/fleet-member/step.ts', '...marks.map((write) => onHub(site, write)),', ''],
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
    edits: [['controllers/fleet-member/place.ts', 'sendBy: now + APPLY_WINDOW,', '']],
    race: 'a pass wakes to create an object long after the rest were orphaned',
    world: 'fleet',
    check: 'leftover',
  },
  {
    rule: 'A claim is closed before a finalizer goes',
    edits: [
      ['engine/reservation/lease.ts', '!hasMoves && !lease?.annotations?.[CLOSED_KEY]', 'false'],
    ],
    race: 'an op is deleted while a claim is on its way',
    world: 'sandbox-update',
    check: 'leftover',
  },
  {
    rule: 'An owner with a finalizer is read again once its Lease exists',
    edits: [['engine/reservation/lease.ts', 'return hasMoves && !lease', 'return false']],
    race: 'an op and its Lease are gone when the first claim arrives',
    world: 'sandbox-update',
    check: 'leftover',
  },
  {
    rule: 'A status that would not change is not written',
    edits: [
      [
        'engine/status/conditions.ts',
        'if (!wouldChange(object.status, status)) return undefined',
        '',
      ],
    ],
    world: 'cloneset',
    check: 'restless',
  },
  {
    rule: 'A stalled rollout names a way out',
    edits: [
      [
        'budget/verdict.ts',
        "'Stalled', reason, detail, waysOut }",
        "'Stalled', reason, detail, waysOut: [] }",
      ],
    ],
    world: 'cloneset',
    check: 'stuck',
  },
]
