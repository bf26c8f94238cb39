/** The rules by which a notification arrives at least once, under one id, and does not flood. */
const RECORD = 'engine/notify/record.ts'
const DELIVERY = 'engine/notify/delivery.ts'

export const NOTIFY_MUTATIONS = [
  {
    rule: 'A notification stays in the outbox until the receiver has taken it',
    edits: [[DELIVERY, 'if (problem === undefined) strikeOff(', 'strikeOff(']],
    race: 'a receiver is down, and then throttles',
    check: 'untold',
  },
  {
    rule: "A courier's claim lapses",
    edits: [[DELIVERY, 'retryAt: now + CLAIM_FOR', 'retryAt: now * 2']],
    race: 'a courier dies before its request is sent',
    check: 'untold',
  },
  {
    rule: 'A courier claims an attempt before it makes it',
    edits: [[DELIVERY, 'retryAt: now + CLAIM_FOR', 'retryAt: now']],
    race: 'two ticks find the same notification waiting',
    check: 'flood',
  },
  {
    rule: 'A request is sent again as it was',
    edits: [[DELIVERY, 'tried.length > 0 ? tried : owed', 'owed']],
    race: "Slack's answer is lost, and there is more news before the next attempt",
    check: 'id',
  },
  {
    rule: 'Retry-After is heeded',
    edits: [[DELIVERY, 'Math.min(retryAfter, LONGEST_RETRY_AFTER)', '0']],
    race: 'a receiver is down, and then throttles',
    check: 'flood',
  },
  {
    rule: 'Slack gets a burst, and then one message a minute',
    edits: [[DELIVERY, 'every: 60_000', 'every: 0']],
    race: 'thirty rollouts stall one after another',
    check: 'flood',
  },
  {
    rule: 'A pass wakes a courier that is overdue',
    edits: [[DELIVERY, 'isUntried ? Number.MAX_VALUE : now', 'isUntried ? now : -1']],
    race: 'every object is wiped while a receiver is down',
    check: 'untold',
  },
  {
    rule: 'No pass waits for a receiver',
    edits: [
      [
        'worker/schedule/timer.ts',
        'wakeCouriers(env, cluster, owed)',
        '...owed.map((one) => deliver(startRound(deployment, env), config.clusters[0], one))',
      ],
      [
        'worker/schedule/timer.ts',
        "import { wakeCouriers } from '../notify/courier.ts'",
        "import { deliver, startRound } from '../notify/deliver.ts'",
      ],
    ],
    race: 'a receiver hangs while a release goes on',
    check: 'delay',
  },
  {
    rule: 'The outbox is written only if it is as it was read',
    edits: [
      [
        'engine/notify/store.ts',
        'patch(LEASES, lease,',
        'patch(LEASES, { ...lease, resourceVersion: undefined },',
      ],
    ],
    race: 'a pass dies as it records a stall, and its write lands late',
    check: 'flood',
  },
  {
    rule: 'A notice that has ended stays quiet for an hour',
    edits: [[RECORD, 'const QUIET_FOR = HOUR', 'const QUIET_FOR = 0']],
    race: 'a rollout stalls again and again, and then for good',
    check: 'flood',
  },
  {
    rule: 'A notice that has returned is told once its hour is over',
    edits: [[RECORD, 'if (!ongoing.has(key))', 'if (false)']],
    race: 'a rollout stalls again and again, and then for good',
    check: 'untold',
  },
  {
    rule: 'What a history has on record is told once',
    edits: [[RECORD, '&& !(key in outbox.told)', '']],
    race: 'a release is complete, and two hours pass',
    check: 'replay',
  },
  {
    rule: 'History from before notifications were on is not told',
    edits: [[RECORD, 'Math.max(outbox.since, now - NEWS_FOR)', 'now - NEWS_FOR']],
    race: 'notifications are turned on just after a release',
    check: 'replay',
  },
  {
    rule: 'A release that was over when it was first seen is not told',
    edits: [[RECORD, '&& !isHistory', '']],
    race: 'a courier dies before its request is sent',
    check: 'replay',
  },
  {
    rule: 'A release is complete once, whatever its members do afterwards',
    edits: [[RECORD, "end || told === id ? id : ''", "end ? id : ''"]],
    race: 'a pod goes down and comes back after its release',
    check: 'replay',
  },
  {
    rule: 'A sighting of an older generation is passed over',
    edits: [[RECORD, 'if (generation < knownGeneration) return', '']],
    race: 'a pass that saw the release before is slow to record it',
    check: 'replay',
  },
  {
    rule: 'A failure is told from the history, even once it is over',
    edits: [
      ['controllers/fleet-hub/notices.ts', 'history.flatMap(', 'history.slice(0, 1).flatMap('],
    ],
    race: 'a fleet is rolled back while no pass can write the outbox',
    check: 'untold',
  },
  {
    rule: 'Drift is recorded before it is corrected',
    edits: [['engine/notify/recorder.ts', '&& !(await this.#record(drift))', '']],
    race: 'a pass dies as it corrects drift',
    check: 'untold',
  },
]
