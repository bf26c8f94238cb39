/** The rules by which a tick may rest. */
const SET = 'proxy/rest/watch-set.ts'
const WITNESS = 'engine/pass/witness.ts'
const REST = 'engine/pass/rest.ts'

export const RESTING_MUTATIONS = [
  {
    rule: 'The token changes when a watch ends',
    edits: [[SET, "if (watch?.state === 'open') this.#ended++", '']],
    race: 'a watch breaks before a change',
  },
  {
    rule: 'A watch that has not been heard from ends',
    edits: [[SET, 'if (now >= lapsesAt) this.#end(key)', '{}']],
    race: 'a watch stalls before a change',
  },
  {
    rule: 'One short watch shows that the API server has hung',
    edits: [['proxy/rest/target.ts', 'seconds: 15', 'seconds: 120']],
    race: 'the watches hang before a change',
  },
  {
    rule: 'A read gets the token only once its watch is open',
    edits: [[SET, "this.#isIn('open', target)", "!this.#isIn('refused', target)"]],
    race: 'a set is scaled while its watch is opening',
  },
  {
    rule: 'A read without a token spoils the sweep',
    edits: [
      [
        WITNESS,
        'if (!token || token',
        'if (init.method === "GET" && !token) token = this.#tokens[scope]; else if (!token || token',
      ],
    ],
    race: 'the RBAC lets a proxy watch all but the sets',
  },
  {
    rule: 'A watch that is refused is not asked for again at once',
    edits: [[SET, 'if (isRefused)', 'if (false)']],
    race: 'the RBAC lets a proxy watch all but the sets',
    check: 'restless',
  },
  {
    rule: "All of a sweep's reads have one token",
    edits: [[WITNESS, '|| token !== (this.#tokens[scope] ?? token)', '']],
    race: 'a second proxy relays one of the reads',
  },
  {
    rule: 'A kind that is not served is covered by a watch on the CRDs',
    edits: [
      [
        'proxy/rest/target.ts',
        '/apis/apiextensions.k8s.io/v1/customresourcedefinitions',
        '/api/v1/nodes',
      ],
    ],
    race: 'a kind is installed while its cluster rests',
  },
  {
    rule: 'A watch that no sweep needs is dropped',
    edits: [[SET, 'this.#now() >= watch.readAt + UNUSED_AFTER', 'false']],
    race: 'a sweep stops reading a kind',
    check: 'restless',
  },
  {
    rule: "A hub's members share their watches",
    edits: [['proxy/rest/target.ts', "scope === 'members'", 'false']],
    race: 'two members read their hub',
    check: 'restless',
  },
  {
    rule: "A tick rests only on its note's token",
    edits: [[REST, 'note.token !== state?.tokens.own ||', '']],
    race: 'a set is scaled while its cluster rests',
  },
  {
    rule: "A member rests only on its hub's token too",
    edits: [[REST, 'hubToken === note.hubToken', 'true']],
    race: 'a release begins while the members rest',
  },
  {
    rule: 'A deploy ends a rest',
    edits: [[REST, '|| note.deployment !== deployment', '']],
    race: 'a deploy has a resting cluster manage its sets',
  },
  {
    rule: 'A rest ends after ten minutes',
    edits: [[WITNESS, 'startedAt + SWEEP_EVERY', 'startedAt + 2 * SWEEP_EVERY']],
    race: 'nothing changes for a quarter of an hour',
  },
  {
    rule: 'A resting tick renews the heartbeat',
    edits: [[REST, 'runtime.now() < (note.beatAt ?? Infinity)', 'true']],
    race: 'nothing changes for a quarter of an hour',
  },
  {
    rule: 'The last tick before a deadline sweeps',
    edits: [[REST, 'Math.max(message.expiresAt, runtime.now())', 'runtime.now()']],
    race: 'a freeze ends over an edit while the member rests',
  },
  {
    rule: 'A rest ends with a freeze',
    edits: [['controllers/fleet-member/read.ts', 'validUntil: freeze?.until,', '']],
    race: 'a freeze ends over an edit while the member rests',
  },
  {
    rule: 'No rest begins if the plan for its end has work',
    edits: [[WITNESS, 'at: this.#until - 1', 'at: snapshot.at']],
    race: 'a removal is watched for stragglers while the member rests',
  },
  {
    rule: "No rest begins while upstream's controller is taken for alive",
    edits: [[WITNESS, 'return object.upstreamController === undefined', 'return true']],
    race: 'Kruise dies while its sets are observed',
  },
  {
    rule: 'No rest begins if the outbox would change before its end',
    edits: [['engine/notify/recorder.ts', 'now: time', 'now: this.#pass.now()']],
    race: 'a notice may be told again while its cluster rests',
  },
  {
    rule: 'No rest begins while a notification waits',
    edits: [['engine/notify/recorder.ts', '|| stored.pending.length > 0', '']],
    race: "a courier's wake-ups are lost while nothing else changes",
  },
  {
    rule: 'A tick that is merged with another message does not rest',
    edits: [['engine/pass/batch.ts', 'rest: undefined,', '']],
    race: 'a change event comes with a tick, and the watch has stalled',
  },
].map((mutation) => ({ check: 'asleep', ...mutation }))
