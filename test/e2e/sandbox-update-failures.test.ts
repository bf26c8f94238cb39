/** Ops whose patch is broken, on a real API server, which prunes and stores what a fake one might not. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { findTypeProblems } from '../../src/kube/pod-types.ts'
import {
  borrowControlPlane,
  headroom,
  install,
  startHeadroom,
  temporaryFolder,
  until,
} from '../rig/index.ts'
import { startSandboxController } from '../rig/sandbox-controller.ts'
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

const withContainer = (fields) => ({
  spec: { containers: [{ name: 'agent', image: 'agent:v2', ...fields }] },
})
const MISTYPED = withContainer({ env: [{ name: 'PORT', value: 8080 }] })
const PROBLEM = 'spec.patch.spec.containers[0].env[0].value: must be a string'

describe.concurrent.for([OURS, UPSTREAM])('an op of %s', (group) => {
  test('tries three of eight sandboxes, though each is deleted as soon as it fails', async () => {
    const space = sandboxesIn(plane, `reaped-${group.slice(0, 4)}`)
    await space.create([...'abcdefgh'].map((name) => sandboxOf(name)))
    const deletions = new Map()
    const reaper = await plane.api.watch(space.path, (_, sandbox) => {
      const { name } = sandbox.metadata
      if (upgradeOf(sandbox)?.reason === 'UpgradePodFailed' && !deletions.has(name))
        deletions.set(name, plane.api.delete(`${space.path}/${name}`))
    })
    const patch = withImage('agent:crash')
    const op = await space.run(
      group === OURS
        ? opOf(group, 'up', { patch, updateStrategy: { maxFailures: 2 } })
        : opOf(group, 'up', { patch }, { annotations: { [`${OURS}/max-failures`]: '2' } }),
    )
    const status = await until(async () => {
      const { status } = await plane.api.get(op.path)
      return ['Completed', 'Failed'].includes(status?.phase) && status
    })
    await worker.sweeps()
    reaper.stop()
    await Promise.all(deletions.values())

    expect([...deletions.keys()]).toEqual(['a', 'b', 'c'])
    expect(status).toMatchObject({ phase: 'Failed', replicas: 8, failedReplicas: 3 })
    expect(await space.images()).toEqual(Array(5).fill('agent:v1'))
  })

  test('writes no template that Go could not decode, and its way out works as typed', async () => {
    const space = sandboxesIn(plane, `mistyped-${group.slice(0, 4)}`)
    await space.create([sandboxOf('a')])
    const op = await space.run(opOf(group, 'up', { patch: MISTYPED }))
    await until(async () => (await plane.api.get(op.path)).status)
    await worker.sweeps()
    expect(await space.images()).toEqual(['agent:v1'])

    const { message } = await op.reaches('InvalidSpec')
    expect(message).toContain(PROBLEM)
    await plane.kubectl(/run: kubectl ([^)]+)\)/.exec(message)[1].split(' '))
    const patch = withContainer({ env: [{ name: 'PORT', value: '8080' }] })
    await (await space.run(opOf(group, 'up', { patch }))).reaches('Complete')
  })
})

test('a plan from files refuses such a patch too', async () => {
  const file = join(temporaryFolder(), 'dump.json')
  const inAgents = { namespace: 'agents' }
  const items = [opOf(OURS, 'up', { patch: MISTYPED }, inAgents), sandboxOf('a', inAgents)]
  writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }))
  const { stdout } = await headroom(['plan', '-f', file])
  expect(stdout.replace(/\s+/g, ' ')).toContain(PROBLEM)
})

const VALUES = [
  'text',
  '1Gi',
  '1GB',
  '5.',
  '1e3',
  '',
  '2030-01-01T00:00:00Z',
  8080,
  -1,
  1.5,
  2 ** 31,
  1e19,
  true,
  null,
  [],
  ['a'],
  [1],
  {},
]
const PLACES = [
  (value) => withContainer({ env: [{ name: 'A', value }] }),
  (args) => withContainer({ args }),
  (containerPort) => withContainer({ ports: [{ containerPort }] }),
  (cpu) => withContainer({ resources: { limits: { cpu } } }),
  (port) => withContainer({ readinessProbe: { tcpSocket: { port } } }),
  (securityContext) => withContainer({ securityContext }),
  (stdin) => withContainer({ stdin }),
  (notYetInvented) => withContainer({ notYetInvented }),
  (sizeLimit) => ({ spec: { volumes: [{ name: 'a', emptyDir: { sizeLimit } }] } }),
  (supplementalGroups) => ({ spec: { securityContext: { supplementalGroups } } }),
  (activeDeadlineSeconds) => ({ spec: { activeDeadlineSeconds } }),
  (nodeSelector) => ({ spec: { nodeSelector } }),
  (creationTimestamp) => ({ metadata: { creationTimestamp } }),
]

test('a template has a type problem exactly if the API server cannot decode it', async () => {
  const path = '/api/v1/namespaces/default/podtemplates?dryRun=All'
  const disagreements = []
  for (const template of PLACES.flatMap((place) => VALUES.map(place))) {
    const { status } = await plane.api.request('POST', path, { metadata: { name: 'a' }, template })
    // What is decoded and then found invalid gets 422.
    expect([201, 400, 422]).toContain(status)
    if ((status === 400) !== findTypeProblems(template, '').length > 0)
      disagreements.push(`${status} ${JSON.stringify(template)}`)
  }
  expect(disagreements).toEqual([])
})
