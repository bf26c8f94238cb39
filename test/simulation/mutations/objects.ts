/** The rules of the timer, the link and the line for connections. */
export const OBJECT_MUTATIONS = [
  {
    rule: 'The proxy drops a request that is late',
    edits: [['proxy/link/worker-clock.ts', 'return now + this.#ahead >= deadline', 'return false']],
    race: 'a proxy reads a create long after its deadline',
    check: 'ceiling',
  },
  {
    rule: "The proxy goes by the Worker's clock",
    edits: [['proxy/link/worker-clock.ts', 'now + this.#ahead >= deadline', 'now >= deadline']],
    race: 'a proxy whose clock is an hour behind reads a create long after its deadline',
    check: 'ceiling',
  },
  {
    rule: 'A socket without pings is given up',
    edits: [['worker/link/sockets.ts', 'now - heardAt < SILENT_AFTER', 'true']],
    race: 'a socket is half open, and a second proxy has an older one',
    check: 'stuck',
  },
  {
    rule: 'A cluster that is connected keeps its name',
    edits: [['worker/link/identity.ts', 'if (connected) {', 'if (false) {']],
    race: 'a second cluster dials while the first is connected',
    check: 'identity',
  },
  {
    rule: 'A cluster keeps its name across a deploy',
    edits: [['worker/link/identity.ts', 'stored?.holder ?? uid', 'uid']],
    race: 'a second cluster dials first after a deploy',
    check: 'identity',
  },
  {
    rule: 'An alarm waits for its pass',
    edits: [
      ['worker/cluster-object.ts', 'return (this.#courier ?? this.#timer)', 'void this.#timer'],
    ],
    race: 'a change comes while a pass is running',
    check: 'overlap',
  },
  {
    rule: 'The agenda keeps the rest of a sweep',
    edits: [
      [
        'worker/schedule/agenda.ts',
        'this.#continuation = chooseContinuation(this.#continuation, message)',
        'return',
      ],
    ],
    race: 'a sweep needs more requests than one alarm has',
    check: 'stuck',
  },
  {
    rule: 'An alarm whose message is forgotten is recalled',
    edits: [['worker/schedule/timer.ts', 'if (alarmAt !== null)', 'if (false)']],
    race: 'an object hibernates until its alarm',
    check: 'stuck',
  },
  {
    rule: 'A write that has waited long for a connection is not sent',
    edits: [['worker/connections.ts', 'mustWait && isWrite &&', 'false &&']],
    race: 'a create waits behind six that hang',
    check: 'ceiling',
  },
  {
    rule: "A move's time to be sent runs on while it waits for a connection",
    edits: [['kube/transport.ts', 'sendBy: call.sendBy,', '']],
    race: 'a create that is reserved at the last moment waits behind six slow ones',
    check: 'ceiling',
  },
].map((mutation) => ({ ...mutation, scheduler: 'objects' }))
