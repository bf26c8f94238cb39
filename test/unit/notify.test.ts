/** What passes put in the outbox, on the fake clusters. The simulation has the races, and notify-post.test.ts the requests. */
import { describe, expect, test } from 'vitest'
import { claim, settle } from '../../src/engine/notify/delivery.ts'
import { emptyOutbox } from '../../src/engine/notify/outbox.ts'
import { record } from '../../src/engine/notify/record.ts'
import { configSchema } from '../../src/protocol/config.ts'
import { EPOCH } from '../fake/clock.ts'
import { release, settledFleet } from '../fake/fleet.ts'
import { stage, WorkloadFleet } from '../fake/workloads.ts'
import { configMap } from '../rig/fleet.ts'
import { stageSet } from './cloneset-stage.ts'

const KEY = 'kube-headroom.dev/outbox'
const parse = (notify) => configSchema.parse({ clusters: [], notify }).notify
const [HOOK, OTHER] = parse(['HOOK', 'OTHER'].map((urlSecret) => ({ urlSecret, format: 'json' })))

function turnOn(cluster, settings = {}) {
  cluster.wait(5)
  Object.assign(cluster.site.config, { notify: [HOOK], ...settings })
  return cluster.drain()
}

const listPending = (cluster) =>
  JSON.parse(cluster.get('Lease', 'headroom-outbox').metadata.annotations[KEY]).pending.map(
    ({ notification }) => notification,
  )
const listEvents = (cluster) => listPending(cluster).map(({ event }) => event)

describe('a fleet', () => {
  test('tells of a failure, its rollback, an approval and the fix, each once', async () => {
    const stages = [stage('canary', ['a']), stage('prod', ['b'], { approval: true })]
    const fleet = await WorkloadFleet.start('ab', {
      strategy: { onFailure: 'Undo', progressDeadlineSeconds: 60, stages },
    })
    await turnOn(fleet.hub)
    const good = fleet.rollout.status.revision
    fleet.broken.add('v2')
    await fleet.release('v2')
    for (const seconds of [70, 100, 7200]) await fleet.after(seconds)
    expect(await fleet.state()).toBe('Failed RolledBack')
    await fleet.release('v3')
    fleet.approve()
    await fleet.settle()

    const { revision } = fleet.rollout.status
    expect(listPending(fleet.hub)).toMatchObject([
      {
        event: 'Failed',
        message: expect.stringMatching(/"to v2" failed.* a \(.*headroom undo web/),
      },
      { event: 'RolledBack', message: expect.stringContaining(`rolled back to ${good}`) },
      {
        event: 'AwaitingApproval',
        command: `headroom approve web --stage prod --revision ${revision}`,
      },
      { event: 'Complete', revision, command: 'headroom history web' },
    ])
  })

  test('tells of a rollback that is stuck', async () => {
    const fleet = await WorkloadFleet.start('ab', {
      strategy: { onFailure: 'Undo', progressDeadlineSeconds: 60 },
    })
    await turnOn(fleet.hub, { notify: parse([{ ...HOOK, on: ['Stalled', 'RolledBack'] }]) })
    fleet.broken.add('v2')
    await fleet.release('v2')
    fleet.broken.add('v1')
    for (const seconds of [70, 100, 100]) await fleet.after(seconds)
    expect(fleet.outcomes()[0]).toBe('RolledBack')
    expect(listEvents(fleet.hub)).toEqual(['Stalled'])
  })

  test('tells once of each of its rollouts that a flapping cluster stalls', async () => {
    const fleet = await settledFleet(2, { strategy: { progressDeadlineSeconds: 60 } })
    for (const name of ['api', 'db'])
      fleet.create(
        {
          manifests: [configMap('default', name, {})],
          strategy: { progressDeadlineSeconds: 60 },
        },
        name,
      )
    await fleet.settle()
    await turnOn(fleet.hub)
    for (let flaps = 0; flaps < 5; flaps++) {
      fleet.members.a.fail({}, 0)
      for (const seconds of [0, 200]) await (fleet.hub.wait(seconds) ?? fleet.settle())
      expect((await fleet.ledger()).verdict, (await fleet.ledger()).message).toBe('Stalled')
      fleet.members.a.heal()
      await fleet.settle()
    }
    const told = listPending(fleet.hub).map(({ event, rollout }) => `${event} ${rollout.name}`)
    expect(told.sort()).toEqual(['Stalled api', 'Stalled db', 'Stalled web'])
  })

  test.for([
    ['Correct', 'DriftCorrected'],
    ['Warn', 'DriftDetected'],
  ])(
    'with drift: %s tells once of edits that keep coming, without their values',
    async ([drift, reason]) => {
      const { hub, members } = await settledFleet(1, { drift })
      await turnOn(hub)
      for (const value of ['hidden-1', 'hidden-2', 'hidden-3']) {
        members.a.edit('ConfigMap', 'app', { data: { value } })
        await members.a.drain()
      }
      expect(listPending(members.a)).toMatchObject([{ event: 'Drift', cluster: 'a', reason }])
      expect(JSON.stringify(listPending(members.a))).not.toContain('hidden')
    },
  )

  test('rolls on while its outbox cannot be written, and is told of afterwards', async () => {
    const fleet = await settledFleet(2)
    await turnOn(fleet.hub)
    fleet.hub.fail({ name: 'headroom-outbox', verb: 'patch' }, 403, 'a policy refuses')
    fleet.edit(release('v2'))
    await fleet.settle()
    expect(fleet.values()).toBe('v2 v2')
    expect((await fleet.hub.pass()).log.problems).toEqual(['outbox: a policy refuses'])
    fleet.hub.heal()
    await fleet.hub.drain()
    expect(listEvents(fleet.hub)).toEqual(['Complete'])
  })
})

describe('a pass', () => {
  const asksForOutbox = ({ name }) => name === 'headroom-outbox'

  test('at rest reads the outbox once, and not at all with no receiver or in observe mode', async () => {
    const { cluster } = await stageSet()
    const { requests: plain } = await cluster.pass()
    expect(plain.filter(asksForOutbox)).toEqual([])
    const { requests } = await turnOn(cluster)
    expect(requests.filter(asksForOutbox)).toMatchObject([{ verb: 'get' }])
    expect(requests).toHaveLength(plain.length + 1)
    expect((await turnOn(cluster, { observe: true })).requests.filter(asksForOutbox)).toEqual([])
  })

  test('tells nothing of a rollout that it only observes', async () => {
    const set = await stageSet()
    set.cluster.site.cluster.manage = []
    set.edit({ updateStrategy: { maxUnavailable: 'many' } })
    await turnOn(set.cluster)
    expect([(await set.ledger()).verdict, listEvents(set.cluster)]).toEqual(['Stalled', []])
  })

  test('that spends its quota still records what it has seen, within that quota', async () => {
    const set = await stageSet()
    const { apiVersion, kind, spec } = set.get()
    const invalid = { ...spec, updateStrategy: { maxUnavailable: 'many' } }
    for (let index = 0; index < 40; index++)
      set.cluster.add({ apiVersion, kind, metadata: { name: `set-${index}` }, spec: invalid })
    set.cluster.site.config.notify = [HOOK]
    set.cluster.requestQuota = 48
    const { requests } = await set.cluster.pass()
    expect(requests.length).toBeLessThanOrEqual(48)
    const reached = set.cluster
      .all('CloneSet')
      .filter(({ metadata, status }) => metadata.name !== 'web' && status)
    expect(reached.length).toBeLessThan(40)
    expect(listEvents(set.cluster)).toEqual(reached.map(() => 'Stalled'))
  })

  test('starts a garbled outbox afresh and says so, and uninstall removes it', async () => {
    const { cluster } = await stageSet()
    await turnOn(cluster)
    cluster.edit('Lease', 'headroom-outbox', { metadata: { annotations: { [KEY]: '{' } } })
    await expect(cluster.pass()).rejects.toThrow('outbox: it was unreadable')
    expect(listEvents(cluster)).toEqual([])
    await cluster.uninstall()
    expect(cluster.get('Lease', 'headroom-outbox')).toBeUndefined()
  })
})

describe('an outbox', () => {
  const notice = { key: '', reason: 'Why', message: 'é'.repeat(5000), command: 'headroom status' }
  const sight = (index, parts) => ({
    subject: String(index).padStart(14, '0'),
    rollout: { kind: 'CloneSet', name: `set-${index}` },
    notices: [],
    ...parts,
  })
  const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index)
  const stall = (index) =>
    sight(index, { notices: [{ ...notice, event: 'Stalled', isOngoing: true }] })
  const add = (outbox, sightings, now = EPOCH) =>
    record(outbox, sightings, { cluster: 'main', receivers: [HOOK, OTHER], now })
  const attemptWith = (outbox, receiver, answer, now = EPOCH) => {
    const { outbox: claimed, attempt } = claim(outbox, receiver, now)
    return attempt && { ...settle(claimed, receiver, { attempt, answer, now }), attempt }
  }

  test('stays within an annotation, and a dead receiver costs a live one nothing', () => {
    const end = { ...notice, event: 'Complete' }
    const release = { id: 'r'.repeat(14), generation: 1, createdAt: 0, end }
    const resting = range(5000, 1000).map((index) => sight(index, { release }))
    const stalls = range(100).map(stall)
    let { outbox, problems } = add(emptyOutbox(EPOCH), [...resting, ...stalls])
    expect(problems).toEqual([expect.stringContaining('it is full')])
    outbox = attemptWith(outbox, OTHER, { problem: 'HTTP 404' }).outbox

    const heard = new Set()
    for (let rounds = 0; rounds < 5; rounds++) {
      expect(Buffer.byteLength(JSON.stringify(outbox))).toBeLessThan(250 * 1024)
      for (let sent = attemptWith(outbox, HOOK, {}); sent; sent = attemptWith(outbox, HOOK, {})) {
        heard.add(sent.attempt.notifications[0].rollout.name)
        outbox = sent.outbox
      }
      outbox = add(outbox, [...resting, ...stalls]).outbox
    }
    expect(heard.size).toBe(100)
    expect(outbox.routes.OTHER.lost).toMatchObject({ why: 'the outbox was full' })
    expect(add(outbox, [...resting, ...stalls]).outbox).toEqual(outbox)
  })

  test('gives up a request that is refused twice, and any other only after four days', () => {
    let { outbox } = add(emptyOutbox(EPOCH), [stall(1), stall(2)])
    for (const now of [EPOCH, EPOCH + 2000]) {
      outbox = attemptWith(outbox, HOOK, { problem: 'HTTP 400', isRefusal: true }, now).outbox
      outbox = attemptWith(outbox, OTHER, { problem: 'HTTP 404' }, now).outbox
    }
    expect(outbox.pending.map(({ to }) => to)).toEqual([['OTHER'], ['HOOK', 'OTHER']])
    expect(outbox.routes.HOOK.lost).toMatchObject({ count: 1, why: 'HTTP 400' })
    const later = add(outbox, [], EPOCH + 4 * 86_400_000)
    expect([later.outbox.pending, later.outbox.routes.OTHER.lost.count]).toEqual([[], 2])
    expect(later.problems).toHaveLength(2)
  })
})

test.for([
  [{ urlSecret: 'https://example.com/hidden' }, 'must be the name of a Worker secret'],
  [{ format: 'teams' }, 'format'],
  [{ on: ['Fail'] }, 'AwaitingApproval'],
  [{ format: 'slack', signingSecret: 'KEY' }, 'has no use'],
  [{ urlSecret: 'HOOK' }, 'HOOK is listed twice'],
])('a receiver with %j is refused', ([fields, words]) => {
  const { error } = configSchema.safeParse({
    clusters: [],
    notify: [HOOK, { ...OTHER, ...fields }],
  })
  expect(error.message).toContain(words)
  expect(error.message).not.toContain('hidden')
})
