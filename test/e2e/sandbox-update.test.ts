/** SandboxUpdateOps on a real API server, with a stand-in for the Sandbox controller. */
import * as fc from 'fast-check'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { patchProblems, strategicMerge } from '../../src/kube/strategic-merge.ts'
import { borrowControlPlane, install, startHeadroom, until } from '../rig/index.ts'
import { templatesWithPatches } from '../rig/pod-templates.ts'
import { FAILS_AT, startSandboxController } from '../rig/sandbox-controller.ts'
import {
  OURS,
  opOf,
  sandboxesIn,
  sandboxOf,
  UPSTREAM,
  upgradeOf,
  withImage,
} from '../rig/sandbox-updates.ts'

let plane
let standIn
let worker

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane, ['sandbox-update'])
  standIn = await startSandboxController(plane, { stepTakes: 0 })
  worker = await startHeadroom(plane, ['--manage', 'sandbox-update'])
})

afterAll(async () => {
  standIn?.stop()
  await worker?.stop()
  await plane?.stop()
})

const FAILING_HOOK = { postUpgrade: { exec: { command: ['sh', '-c', 'exit 1'] } } }

async function createSandboxes(name, count, extras = (_index) => ({})) {
  const space = sandboxesIn(plane, name)
  await space.create(
    Array.from({ length: count }, (_, index) =>
      sandboxOf(`box-${String(index).padStart(3, '0')}`, extras(index)),
    ),
  )
  return space
}

const POLICIES = [
  { fields: {}, annotations: {}, tried: 5, reason: 'SandboxesFailed' },
  {
    fields: { failurePolicy: 'Abort' },
    annotations: { [`${OURS}/failure-policy`]: 'Abort' },
    tried: 1,
    reason: 'Aborted',
  },
  {
    fields: { maxFailures: 2 },
    annotations: { [`${OURS}/max-failures`]: '2' },
    tried: 3,
    reason: 'TooManyFailures',
  },
]

describe.concurrent('a SandboxUpdateOps', () => {
  test.for([OURS, UPSTREAM].flatMap((group) => POLICIES.map((policy) => ({ group, ...policy }))))(
    'of $group with $fields tries $tried of five sandboxes whose hook fails',
    async ({ group, fields, annotations, tried, reason }) => {
      const space = await createSandboxes(`${group.slice(0, 4)}-${tried}`, 5)
      const audit = await space.audit(1)
      const spec = { lifecycle: FAILING_HOOK }
      const op = await space.run(
        group === OURS
          ? opOf(group, 'up', { ...spec, updateStrategy: fields })
          : opOf(group, 'up', spec, { annotations }),
      )

      const status = await op.reaches(reason)
      expect(status).toMatchObject({
        phase: 'Failed',
        replicas: 5,
        failedReplicas: tried,
        updatedReplicas: 0,
        updatingReplicas: 0,
      })
      expect(await audit.finish()).toMatchObject({ violations: [], peak: 1 })
      const sandboxes = await space.list()
      for (const { metadata } of sandboxes.slice(0, tried)) {
        expect(status.message).toContain(`${metadata.name} (PostUpgradeFailed)`)
        expect(metadata.labels[`${UPSTREAM}/upgrade-failed`]).toBe('true')
      }
      for (const { metadata } of sandboxes.slice(tried)) expect(metadata.generation).toBe(1)
      await until(async () => {
        const warnings = await op.events('SandboxUpgradeFailed')
        expect(warnings.map(({ type }) => type)).toEqual(Array(tried).fill('Warning'))
      })
    },
  )

  test('resumes a paused sandbox, upgrades it and leaves it paused', async () => {
    const space = await createSandboxes('paused', 3, (index) => ({ spec: { paused: index > 0 } }))
    const op = await space.run(
      opOf(UPSTREAM, 'up', { stateFilter: { states: ['Running', 'Paused'] } }),
    )
    expect(await op.reaches('Complete')).toMatchObject({ phase: 'Completed', updatedReplicas: 3 })
    await space.settled()
    const sandboxes = await space.list()
    expect(sandboxes.map(({ status }) => status.phase)).toEqual(['Running', 'Paused', 'Paused'])
    for (const sandbox of sandboxes) {
      expect(upgradeOf(sandbox).reason).toBe('Succeeded')
      expect(sandbox.spec.template).toEqual(withImage('agent:v2'))
      expect(sandbox.spec.upgradePolicy).toBeUndefined()
    }
  })

  test('waits for an older op of the other group, which cleans up when it is deleted', async () => {
    const space = await createSandboxes('queue', 2)
    const stuck = await space.run(opOf(UPSTREAM, 'stuck', { patch: withImage('agent:hang') }))
    await stuck.reaches('Progressing')
    const next = await space.run(opOf(OURS, 'next'))
    expect(await next.reaches('Queued')).toMatchObject({
      phase: 'Pending',
      message: expect.stringContaining(`Waits for sandboxupdateops.${UPSTREAM}/stuck`),
    })
    expect(await space.images()).toEqual(['agent:hang', 'agent:v1'])

    await stuck.remove()
    expect(await next.reaches('Complete')).toMatchObject({ updatedReplicas: 2 })
    await next.remove()
    for (const { metadata, spec } of await space.list()) {
      expect(metadata.labels).toEqual({ app: 'agent' })
      expect(metadata.annotations).toBeUndefined()
      expect(spec).toEqual({ template: withImage('agent:v2') })
    }
  })

  test('gives up on upgrades that outlast the progress deadline', async () => {
    const space = await createSandboxes('deadline', 2)
    const op = await space.run(
      opOf(OURS, 'up', {
        patch: withImage('agent:hang'),
        updateStrategy: { progressDeadlineSeconds: 1 },
      }),
    )
    const { failedReplicas, message } = await op.reaches('SandboxesFailed')
    expect(failedReplicas).toBe(2)
    expect(message).toContain('box-001 (ProgressDeadlineExceeded)')
  })

  test("only shows the next move while upstream's controller has the op, and makes it when told to", async () => {
    const space = await createSandboxes('upstream', 2)
    await plane.api.patch(`${space.path}/box-000`, {
      metadata: { labels: { [`${UPSTREAM}/update-ops`]: 'up' } },
      spec: {
        template: withImage('agent:v2'),
        upgradePolicy: { type: 'Recreate' },
        lifecycle: FAILING_HOOK,
      },
    })
    const finalizers = [`${UPSTREAM}/sandboxupdateops-protection`]
    const op = await space.run(opOf(UPSTREAM, 'up', { lifecycle: FAILING_HOOK }, { finalizers }))
    await until(async () => {
      const rollouts = await (await worker.fetch('/api/v1/clusters/rig/rollouts')).json()
      expect(rollouts.find(({ namespace }) => namespace === 'upstream')).toMatchObject({
        observed: expect.stringContaining('finalizer'),
        moves: [{ action: 'update', member: 'box-001' }],
      })
    })
    await worker.sweeps(1)
    expect(await space.images()).toEqual(['agent:v2', 'agent:v1'])
    expect((await plane.api.get(op.path)).status).toBeUndefined()

    await plane.api.patch(op.path, { metadata: { annotations: { [`${OURS}/managed`]: 'true' } } })
    expect(await op.reaches('SandboxesFailed')).toMatchObject({ failedReplicas: 2 })
  })

  test('of our group can be paused and resumed, but its change cannot be edited', async () => {
    const space = await createSandboxes('edits', 1)
    const op = await space.run(opOf(OURS, 'up', { paused: true }))
    await op.reaches('Paused')
    for (const spec of [
      { patch: withImage('agent:v3') },
      { selector: { matchLabels: { app: 'other' } } },
      { lifecycle: FAILING_HOOK },
    ]) {
      await expect(plane.api.patch(op.path, { spec })).rejects.toThrow('cannot be changed')
    }
    expect(await space.images()).toEqual(['agent:v1'])
    await plane.api.patch(op.path, { spec: { paused: false } })
    await op.reaches('Complete')
    expect(await space.images()).toEqual(['agent:v2'])
  })
})

test('an op does not hold up the deletion of its namespace, where no Lease can be made', async () => {
  const space = await createSandboxes('doomed', 1)
  const op = await space.run(opOf(OURS, 'op'))
  await op.reaches('Complete')
  // What the namespace controller would do.
  await plane.api.delete('/api/v1/namespaces/doomed')
  const leases = '/apis/coordination.k8s.io/v1/namespaces/doomed/leases'
  await plane.api.delete(leases)
  await op.remove()
  expect(await plane.api.list(leases)).toEqual([])
  expect((await space.list())[0].metadata.labels).toEqual({ app: 'agent' })
})

test('an op counts 200 sandboxes exactly when one in ten fails, and a second run retries only those', async () => {
  const space = await createSandboxes('many', 200, (index) =>
    index % 10 === 3 ? { annotations: { [FAILS_AT]: 'PostUpgrade' } } : {},
  )
  const audit = await space.audit(20)
  const spec = { updateStrategy: { maxUnavailable: '10%' } }
  const first = await space.run(opOf(OURS, 'first', spec))
  const status = await first.reaches('SandboxesFailed', { timeout: 150_000 })
  expect(status).toMatchObject({ replicas: 200, updatedReplicas: 180, failedReplicas: 20 })
  expect(status.message.match(/box-\d\d3 \(PostUpgradeFailed\)/g)).toHaveLength(20)
  expect(await first.events('SandboxUpgradeFailed')).toHaveLength(20)
  expect((await audit.finish()).violations).toEqual([])
  expect(audit.removed).toHaveLength(200)

  const again = await space.audit(2)
  const second = await space.run(opOf(OURS, 'second', spec))
  expect(await second.reaches('SandboxesFailed')).toMatchObject({
    replicas: 20,
    failedReplicas: 20,
  })
  expect((await again.finish()).violations).toEqual([])
  expect(again.removed).toHaveLength(20)
})

test("the strategic merge agrees with the API server's on generated pod templates", async () => {
  const path = '/api/v1/namespaces/default/podtemplates'
  const type = 'application/strategic-merge-patch+json'
  const cases = await fc.sample(templatesWithPatches, { seed: 1, numRuns: 200 })
  for (const [index, { template, patch }] of cases.entries()) {
    const metadata = { name: `case-${index}` }
    const stored = await plane.api.create(path, { metadata, template })
    const theirs = await plane.api.patch(`${path}/${metadata.name}`, { template: patch }, type)
    // The server's defaults are put on our result too.
    const ours = await plane.api.create(`${path}?dryRun=All`, {
      metadata: { name: 'ours' },
      template: strategicMerge(stored.template, patch),
    })
    expect(patchProblems(patch, 'patch')).toEqual([])
    expect(ours.template, JSON.stringify({ template, patch })).toEqual(theirs.template)
  }
})
