/** The rules of the engine's state machine. */
export const STATE_MACHINE_MUTATIONS = [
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
    rule: 'A finalizer stays while the garbage collector takes the Lease',
    edits: [['engine/pass/plan.ts', 'isCollecting || resetEnd', 'resetEnd']],
    race: 'an op is deleted in the foreground while a move is on its way',
    world: 'sandbox-update',
    check: 'leftover',
  },
  {
    rule: 'A Lease that is missing at a deletion is waited out',
    edits: [['engine/pass/next.ts', "lease === 'absent' ? 'reset-reservation' :", '']],
    race: 'an op is deleted in the foreground while a move is on its way',
    world: 'sandbox-update',
    check: 'leftover',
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
]
