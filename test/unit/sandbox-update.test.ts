import { describe, expect, test } from 'vitest'
import { sandboxUpdate } from '../../src/controllers/sandbox-update/index.ts'
import { DumpReader } from '../../src/kube/dump.ts'
import { httpFailure } from '../../src/kube/errors.ts'
import { canonicalJson, mergePatch } from '../../src/kube/json.ts'
import { FAILS_AT, nextSandboxStatus } from '../rig/sandbox-controller.ts'
import {
  isInFlight,
  OURS,
  opOf,
  sandboxOf,
  UPSTREAM,
  upgradeOf,
  withImage,
} from '../rig/sandbox-updates.ts'

const FAILS = { exec: { command: ['false'] } }
const BOTH_STATES = { stateFilter: { states: ['Running', 'Paused'] } }
const failingAt = (step) => ({ annotations: { [FAILS_AT]: step } })

/** One namespace in memory. Its clock moves only when it is told to. */
class Namespace {
  now = Date.parse('2026-01-01T00:00:00Z')
  objects = []
  events = []
  peak = 0
  #made = 0

  constructor(...sandboxes) {
    this.add(...sandboxes)
    while (this.react());
  }

  add(...objects) {
    for (const object of objects) {
      const creationTimestamp = new Date(this.now).toISOString()
      const given = { uid: `uid-${++this.#made}`, generation: 1, creationTimestamp }
      this.objects.push({ ...object, metadata: { ...given, ...object.metadata } })
    }
    return this
  }

  get = (name) => this.objects.find(({ metadata }) => metadata.name === name)
  message = (name) => this.get(name).status.conditions[0].message
  reader = () => new DumpReader(this.objects.map((value) => ({ origin: 'memory', value })))

  edit(name, patch) {
    const object = this.get(name)
    const next = mergePatch(object, patch)
    if (canonicalJson(next.spec) !== canonicalJson(object.spec)) next.metadata.generation++
    Object.assign(object, next)
    this.peak = Math.max(this.peak, this.objects.filter(isInFlight).length)
  }

  /** One reconcile of every sandbox. Says whether any changed. */
  react() {
    const changed = this.objects.filter((object) => {
      const status = object.kind === 'Sandbox' && nextSandboxStatus(object, this.now)
      return status && Object.assign(object, { status })
    })
    return changed.length > 0
  }

  async plan(name, turn = {}, cluster = this.reader()) {
    const [group] = await sandboxUpdate.read({ cluster, now: this.now }, {})
    const subject = (await group.load()).find((one) => one.name === name)
    const quiet = { now: this.now, granted: [], refused: [], rejected: [], seed: 'seed' }
    return sandboxUpdate.step(subject, { ...quiet, ...turn })
  }

  /** Makes the writes of one step, and returns them. */
  async step(name) {
    const { prepare = [], moves = [], upkeep = [], status } = await this.plan(name)
    const work = [...prepare, ...moves.map(({ write }) => write), ...upkeep]
    const writes = work.length > 0 || !status ? work : [status]
    for (const write of writes) {
      this.edit(write.name, write.body)
      this.events.push(...(write.events ?? []))
    }
    return writes
  }

  /** Steps until there is nothing to write, with the Sandbox controller standing still. */
  async drain(name) {
    while ((await this.step(name)).length > 0);
    return this.get(name).status
  }

  /** Lets the op and the Sandbox controller take turns until both are at rest. */
  async settle(name) {
    do await this.drain(name)
    while (this.react())
    return this.get(name).status
  }

  run = (op) => this.add(op).settle(op.metadata.name)
}

const boxes = (...names) => names.map((name) => sandboxOf(name))
const members = ({ moves = [] }) => moves.map(({ move }) => move.member)

describe('the limit', () => {
  test.for([
    [undefined, 1],
    [0, 1],
    [-3, 1],
    ['0%', 1],
    [2, 2],
    ['50%', 3],
  ])('of %j lets %i of five be in flight, failures or not', async ([maxUnavailable, peak]) => {
    const space = new Namespace(sandboxOf('a', failingAt('PreUpgrade')), ...boxes(...'bcde'))
    const status = await space.run(opOf(UPSTREAM, 'up', { updateStrategy: { maxUnavailable } }))
    expect(status).toMatchObject({ phase: 'Failed', updatedReplicas: 4, failedReplicas: 1 })
    expect(space.peak).toBe(peak)
  })

  test('counts a start that another pass has claimed', async () => {
    const space = new Namespace(...boxes('a', 'b')).add(opOf(OURS, 'up'))
    const [expiresAt, lapsesAt] = [space.now + 5000, space.now + 35_000]
    const granted = [{ action: 'update', member: 'b', revision: 'up', expiresAt, lapsesAt }]
    expect(members(await space.plan('up'))).toEqual(['a'])
    expect(members(await space.plan('up', { granted }))).toEqual([])
  })

  test('still counts an upgrade whose sandbox has left the selector', async () => {
    const space = new Namespace(...boxes('a', 'b')).add(opOf(OURS, 'up'))
    await space.drain('up')
    space.edit('a', { metadata: { labels: { app: null } } })
    expect(members(await space.plan('up'))).toEqual([])
  })
})

describe('a failure', () => {
  test('under Abort ends the op only once the upgrades in flight have ended', async () => {
    const space = new Namespace(sandboxOf('a', failingAt('PreUpgrade')), ...boxes('b', 'c'))
    space.add(opOf(OURS, 'up', { updateStrategy: { maxUnavailable: 2, failurePolicy: 'Abort' } }))
    await space.drain('up')
    space.react()
    expect(await space.drain('up')).toMatchObject({ phase: 'Updating', updatingReplicas: 1 })
    expect(space.message('up')).toContain('Still in flight: b')
    expect(await space.settle('up')).toMatchObject({ phase: 'Failed', updatedReplicas: 1 })
    expect(space.message('up')).toContain(
      'Stopped with 1 untouched, because failurePolicy is Abort',
    )
  })

  test('that mends itself counts as updated, and loses its label', async () => {
    const space = new Namespace(sandboxOf('a', failingAt('Checkpoint')), sandboxOf('b'))
    const patch = { metadata: { labels: { release: 'two' } } }
    space.add(opOf(OURS, 'up', { patch, updateStrategy: { type: 'CheckpointRestore' } }))
    while (!(await space.drain('up')).failedReplicas) space.react()
    expect(space.message('up')).toContain('a (CheckpointFailed)')
    space.edit('a', { metadata: { annotations: { [FAILS_AT]: null } } })
    expect(await space.settle('up')).toMatchObject({ phase: 'Completed', updatedReplicas: 2 })
    expect(space.get('a').metadata.labels).not.toHaveProperty([`${UPSTREAM}/upgrade-failed`])
  })

  test('is reported once, in whatever order the lists come', async () => {
    const space = new Namespace(
      sandboxOf('a', failingAt('PreUpgrade')),
      sandboxOf('b', failingAt('PostUpgrade')),
      sandboxOf('c'),
    ).add(opOf(OURS, 'up', { updateStrategy: { progressDeadlineSeconds: 60 } }))
    while ((await space.drain('up')).failedReplicas < 2) space.react()
    space.edit('up', { spec: { paused: true } })
    space.add(sandboxOf('d'))
    while (space.react());
    await space.drain('up')
    space.get('up').status = undefined
    space.now += 3_600_000

    const writes = []
    for (let pass = 0; pass < 20; pass++) {
      space.objects.push(...space.objects.splice(pass % 4, 1))
      space.now += 1000
      writes.push(...(await space.step('up')))
    }
    expect(writes.map(({ subresource }) => subresource)).toEqual(['status'])
    expect(space.message('up')).toContain('Failed: a (PreUpgradeFailed), b (PostUpgradeFailed).')
    expect((await space.plan('up')).ledger.nextDeadline).toBeUndefined()
    expect(space.events.filter(({ reason }) => reason === 'SandboxUpgradeFailed')).toHaveLength(2)
  })

  test('to patch a sandbox holds no slot, and is announced', async () => {
    const space = new Namespace(...boxes('a', 'b')).add(opOf(OURS, 'up'))
    const refused = [{ member: 'a', message: 'denied by policy', retryAt: space.now + 2000 }]
    expect(members(await space.plan('up', { refused }))).toEqual(['b'])
    space.edit('b', { spec: { template: withImage('agent:v2') } })
    const { ledger, status } = await space.plan('up', { refused })
    expect(ledger.verdict).toBe('Stalled')
    expect(ledger.message).toContain('a was refused: denied by policy')
    expect(status.events.at(-1)).toMatchObject({ type: 'Warning', reason: 'PatchFailed' })
  })
})

describe('an upgrade that never ends', () => {
  test('stalls the op aloud, until a deadline is set', async () => {
    const space = new Namespace(...boxes('a', 'b'))
    await space.run(opOf(UPSTREAM, 'up', { patch: withImage('agent:hang') }))
    space.now += 600_000
    await space.settle('up')
    expect(space.message('up')).toMatch(/a is starting \(UpgradePod\).*set a progress deadline/)
    expect(space.events.at(-1)).toMatchObject({ type: 'Warning', reason: 'NotStarting' })

    space.edit('up', { metadata: { annotations: { [`${OURS}/progress-deadline-seconds`]: '60' } } })
    expect(await space.settle('up')).toMatchObject({ failedReplicas: 1, updatingReplicas: 1 })
    expect((await space.plan('up')).ledger.nextDeadline).toBe(space.now + 60_000)
  })

  test('while resuming is failed once, and its template is left alone', async () => {
    const template = withImage('agent:hang')
    const space = new Namespace(sandboxOf('a', { spec: { paused: true, template } }))
    const updateStrategy = { progressDeadlineSeconds: 60 }
    await space.run(opOf(OURS, 'up', { ...BOTH_STATES, updateStrategy }))
    space.now += 60_000
    expect(await space.settle('up')).toMatchObject({ phase: 'Failed', failedReplicas: 1 })
    expect(space.get('a').spec.template).toEqual(template)
    expect(space.get('a').metadata.annotations).not.toHaveProperty([
      `${UPSTREAM}/upgrade-resume-trigger`,
    ])
  })
})

describe("an earlier op's result", () => {
  test("is not taken for a retry's, though the retry asks for just the same", async () => {
    const space = new Namespace(sandboxOf('a', failingAt('PostUpgrade')), sandboxOf('b'))
    await space.run(opOf(OURS, 'first'))
    space.add(opOf(OURS, 'retry'))
    expect(await space.drain('retry')).toMatchObject({ replicas: 1, updatingReplicas: 1 })
    expect(await space.settle('retry')).toMatchObject({ phase: 'Failed', failedReplicas: 1 })

    space.add(opOf(OURS, 'last'))
    await space.drain('last')
    space.edit('a', { metadata: { annotations: { [FAILS_AT]: null } } })
    expect(await space.settle('last')).toMatchObject({ phase: 'Completed', updatedReplicas: 1 })
  })

  test('is not taken for that of a namesake', async () => {
    const space = new Namespace(sandboxOf('a'))
    await space.run(opOf(OURS, 'up'))
    space.objects.pop()
    space.add(opOf(UPSTREAM, 'up', { patch: withImage('agent:v3') }))
    expect(members(await space.plan('up'))).toEqual(['a'])
  })

  test.for([
    ['the patch sets a field that Go drops', { spec: { unknownField: true } }, {}],
    ['the sandbox is paused just after the write', withImage('agent:v3'), { paused: true }],
  ])('does not count when %s', async ([, patch, meanwhile]) => {
    const space = new Namespace(sandboxOf('a'))
    await space.run(opOf(OURS, 'first'))
    await space.add(opOf(OURS, 'second', { patch })).drain('second')
    space.edit('a', { spec: meanwhile })
    expect(await space.settle('second')).toMatchObject({ phase: 'Completed', updatedReplicas: 0 })
    expect(upgradeOf(space.get('a')).reason).toBe('Succeeded')
    expect(space.message('second')).toContain('a (the patch started no upgrade)')
  })

  test('does not hide a real upgrade in the same second, whose hooks replace the old ones', async () => {
    const space = new Namespace(sandboxOf('a'))
    const hook = { exec: { command: ['sync'] }, timeoutSeconds: 5 }
    await space.run(opOf(OURS, 'first', { lifecycle: { preUpgrade: hook } }))
    const spec = { patch: withImage('agent:v3'), lifecycle: { postUpgrade: hook } }
    expect(await space.run(opOf(OURS, 'second', spec))).toMatchObject({ updatedReplicas: 1 })
    expect(space.get('a').spec).toEqual({ template: spec.patch, lifecycle: spec.lifecycle })
  })
})

describe('a paused sandbox', () => {
  const asleep = () => new Namespace(sandboxOf('a', { spec: { paused: true } }))

  test('gets its template once it has resumed, unless the op is paused', async () => {
    const space = asleep().add(opOf(OURS, 'up', BOTH_STATES))
    await space.drain('up')
    space.edit('up', { spec: { paused: true } })
    await space.settle('up')
    expect((await space.plan('up')).ledger.verdict).toBe('Paused')
    expect(space.get('a').spec.template).toEqual(withImage('agent:v1'))
    space.edit('up', { spec: { paused: false } })
    expect(await space.settle('up')).toMatchObject({ phase: 'Completed', updatedReplicas: 1 })
    expect(space.get('a').status.phase).toBe('Paused')
  })

  test('is upgraded even if its user wakes it first', async () => {
    const space = asleep().add(opOf(OURS, 'up', BOTH_STATES))
    await space.drain('up')
    space.edit('a', { spec: { paused: false }, status: { phase: 'Running' } })
    expect(await space.settle('up')).toMatchObject({ updatedReplicas: 1 })
    expect(space.get('a').spec.template).toEqual(withImage('agent:v2'))
  })
})

test.for([
  ['has only a templateRef', { spec: { template: undefined, templateRef: { name: 'base' } } }],
  ['already matches', { spec: { template: withImage('agent:v2') } }],
  ['phase Paused', { spec: { paused: true } }],
  ['being deleted', { deletionTimestamp: '2026-01-01T00:00:00Z' }],
  ['spec.template: ', { spec: { template: 'text' } }],
  [
    'belongs to a SandboxSet',
    {
      ownerReferences: [
        {
          apiVersion: `${UPSTREAM}/v1alpha1`,
          kind: 'SandboxSet',
          name: 's',
          uid: 's',
          controller: true,
        },
      ],
    },
  ],
])('a sandbox is skipped, untouched, with the reason "%s"', async ([why, extras]) => {
  const space = new Namespace(sandboxOf('a', extras), sandboxOf('b'))
  const before = structuredClone(space.get('a'))
  expect(await space.run(opOf(OURS, 'up'))).toMatchObject({ phase: 'Completed', replicas: 1 })
  expect(space.message('up')).toContain(`Skipped: a (${why}`)
  expect(space.get('a')).toEqual(before)
})

const withCpu = (cpu) => ({ name: 'agent', image: 'agent:v1', resources: { limits: { cpu } } })

test.for([
  ['already matches', [withCpu(1)]],
  ['already matches', null],
  ['the patch would leave container agnet without an image', [{ name: 'agnet', args: ['-v'] }]],
  ['the patch would leave no container', [{ name: 'agent', $patch: 'delete' }]],
])('a patch is not sent, with the reason "%s"', async ([why, containers]) => {
  const template = { spec: { containers: [withCpu('1000m')] } }
  const space = new Namespace(sandboxOf('a', { spec: { template } }))
  await space.run(opOf(OURS, 'up', { patch: { spec: { containers } } }))
  expect(space.message('up')).toContain(`Skipped: a (${why})`)
  expect(space.get('a').metadata.generation).toBe(1)
})

const RESTORING = { updateStrategy: { type: 'CheckpointRestore' } }

test.for([
  [
    'spec.patch.spec.containers[0]: needs',
    { ...RESTORING, patch: { spec: { containers: [null] } } },
  ],
  ['spec.patch.spec.template: is no field', { patch: { spec: { template: {} } } }],
  ['spec.patch.spec: must be an object', { patch: { spec: 'text' } }],
  ['spec.patch.spec.containers: CheckpointRestore cannot change an image', RESTORING],
  ['spec.lifecycle.preUpgrade.exec: ', { lifecycle: { preUpgrade: {} } }],
  ['spec.updateStrategy.maxUnavailable: ', { updateStrategy: { maxUnavailable: 'half' } }],
  ['spec.selector.matchLabels', { selector: { matchLabels: { 'a,b': 'c' } } }],
  ['failure-policy: does not apply', {}, { annotations: { [`${OURS}/failure-policy`]: 'Abort' } }],
  ['metadata.name: must fit a label', {}, { name: 'a'.repeat(64) }],
])('an invalid op says "%s" and holds up no other', async ([problem, spec, metadata]) => {
  const bad = opOf(OURS, 'bad', spec, metadata)
  const space = new Namespace(sandboxOf('a'))
  expect(await space.run(bad)).toMatchObject({ phase: 'Pending', replicas: 0 })
  expect(space.message(bad.metadata.name)).toContain(problem)
  expect(await space.run(opOf(OURS, 'good'))).toMatchObject({ updatedReplicas: 1 })
})

test('the oldest op runs, and one that has begun keeps its turn', async () => {
  const space = new Namespace(...boxes('a', 'b')).add(opOf(OURS, 'y'))
  space.add(opOf(OURS, 'w', {}, { creationTimestamp: '2026-01-01T00:00:01Z' }))
  expect((await space.plan('w')).ledger.message).toContain(`sandboxupdateops.${OURS}/y`)
  await space.step('y')
  space.add(opOf(UPSTREAM, 'x'))
  expect((await space.plan('x')).ledger.reason).toBe('Queued')
  await space.settle('y')
  expect((await space.plan('x')).ledger.reason).toBe('Complete')
})

test('a deleted op lets an upgrade finish with its hooks, and outlives its claims', async () => {
  const space = new Namespace(sandboxOf('a'))
  await space.run(opOf(OURS, 'first'))
  const spec = { patch: withImage('agent:v3'), lifecycle: { postUpgrade: FAILS } }
  await space.add(opOf(OURS, 'up', spec)).drain('up')
  space.edit('up', { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } })
  await space.step('up')
  expect(space.get('a').metadata.labels).toEqual({ app: 'agent' })
  expect((await space.plan('up', { granted: [{ member: 'b' }] })).upkeep).toEqual([])
  await space.settle('up')
  expect(space.get('up').metadata.finalizers).toEqual([])
  expect(upgradeOf(space.get('a')).reason).toBe('PostUpgradeFailed')
})

test('an op says so if the cluster has no Sandboxes, or a write of its own is refused', async () => {
  const space = new Namespace(sandboxOf('a')).add(opOf(OURS, 'up'))
  const list = (resource, ...rest) =>
    resource.kind === 'Sandbox'
      ? Promise.reject(httpFailure(404, 'not found'))
      : space.reader().list(resource, ...rest)
  expect((await space.plan('up', {}, { list })).ledger.reason).toBe('NoSandboxKind')
  const rejected = [{ write: (await space.plan('up')).prepare[0], message: 'forbidden' }]
  expect((await space.plan('up', { rejected })).ledger.reason).toBe('WriteRefused')
})

test('uninstalling lifts the marks and the finalizer, and rolls nothing back', async () => {
  const space = new Namespace(sandboxOf('a'))
  await space.run(opOf(OURS, 'up'))
  for (const { name, body } of await sandboxUpdate.uninstall(space.reader())) space.edit(name, body)
  expect(space.get('up').metadata.finalizers).toEqual([])
  expect(JSON.stringify(space.get('a').metadata)).not.toMatch(/headroom|update-ops/)
  expect(space.get('a').spec.template).toEqual(withImage('agent:v2'))
})

test('a finished op costs no list of sandboxes, and keeps its ledger', async () => {
  const space = new Namespace(sandboxOf('a', failingAt('PreUpgrade')))
  await space.run(opOf(OURS, 'up'))
  const dump = space.reader()
  const list = (resource, ...rest) =>
    resource.kind === 'Sandbox' ? Promise.reject(new Error('listed')) : dump.list(resource, ...rest)
  expect(await space.plan('up', {}, { list })).toEqual({
    ledger: expect.objectContaining({ verdict: 'Failed', target: 1, message: space.message('up') }),
  })
})
