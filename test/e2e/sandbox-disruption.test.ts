/** Disruption control against the real eviction API and the real `kubectl drain`. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { claimsIn, startAgentSandbox } from '../rig/agent-sandbox.ts'
import {
  borrowControlPlane,
  headroom,
  install,
  isReady,
  startAuditor,
  startHeadroom,
  startKubelet,
  until,
} from '../rig/index.ts'

const POLICY = 'sandbox-disruption-policy'
const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict'
const FINALIZER = 'kube-headroom.dev/pdb-cleanup'

let plane
let kubelet
let upstream
let worker

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane, ['sandbox-disruption'])
  await plane.restartControllers()
  kubelet = await startKubelet(plane)
  upstream = await startAgentSandbox(plane)
  worker = await startHeadroom(plane, ['--manage', 'sandbox-disruption'], {
    config: { maxDrainDelaySeconds: 900 },
  })
})

afterAll(async () => {
  kubelet?.stop()
  upstream?.stop()
  await worker?.stop()
  await plane?.stop()
})

const isMarked = (pod) => pod.metadata.labels[POLICY] === 'HighlyAvailable'
const isGuarded = (pod) => isReady(pod) && isMarked(pod)
const canEvict = async (space, pod) => (await space.evict(pod, { dryRun: true })) === 201
const waitForEvent = (space, claim, reason) =>
  until(async () => (await space.events(claim))[reason][0])
const drain = (node, seconds) => plane.tryKubectl(['drain', node, `--timeout=${seconds}s`])

/** Waits until the claims' pods are ready and marked, under a PDB that has synced. */
const protectedPods = (space, claims) =>
  until(async () => {
    const pods = await Promise.all(claims.map(space.podOf))
    const { metadata, status } = await space.pdb()
    return pods.every(isGuarded) && status.observedGeneration === metadata.generation && pods
  })

/** Waits until the claim has gone, finalizer and all. */
async function deleteClaim(space, claim) {
  const path = space.path('SandboxClaim', claim)
  await plane.api.delete(path)
  await until(async () => expect((await plane.api.request('GET', path)).status).toBe(404))
}

async function protect(namespace, claims, options = {}) {
  const space = await claimsIn(plane, namespace).create(options)
  for (const claim of claims) await space.claim(claim)
  return { space, pods: await protectedPods(space, claims) }
}

const fetchLedger = async ({ namespace }) =>
  (await (await worker.fetch(`/api/v1/clusters/${plane.name}/rollouts`)).json()).find(
    (rollout) => rollout.namespace === namespace,
  )

describe.concurrent('disruption control', () => {
  test('refuses the eviction of either claimed pod, and keeps the PDB until the last claim goes', async () => {
    const { space, pods } = await protect('pair', ['one', 'two'], { idle: 1 })
    expect(pods[0].metadata.name).toMatch(/^main-/)
    for (const claim of ['one', 'two']) {
      await until(async () => {
        expect((await space.podOf(claim)).metadata.annotations[SAFE_TO_EVICT]).toBe('false')
        const { metadata } = await plane.api.get(space.path('SandboxClaim', claim))
        expect(metadata.finalizers).toEqual([FINALIZER])
      })
      expect(await space.evict(await space.podOf(claim))).toBe(429)
    }
    await until(async () =>
      expect((await space.pdb()).status).toMatchObject({
        currentHealthy: 2,
        disruptionsAllowed: 0,
        conditions: [{ reason: 'InsufficientPods' }],
      }),
    )
    const [idle] = await until(async () => {
      const unmarked = (await space.pods()).filter((pod) => isReady(pod) && !isMarked(pod))
      return unmarked.length === 1 && unmarked
    })
    expect(idle.metadata.annotations[SAFE_TO_EVICT]).toBe('true')
    expect(await canEvict(space, idle)).toBe(true)

    await deleteClaim(space, 'one')
    expect(await space.evict(pods[1])).toBe(429)
    await deleteClaim(space, 'two')
    await until(async () => expect(await space.pdb()).toBeUndefined())
  })

  test('removes the PDB when the last claims go at once', async () => {
    const { space } = await protect('together', ['one', 'two'])
    await plane.api.delete(space.path('SandboxClaim'))
    await until(async () => expect(await plane.api.list(space.path('SandboxClaim'))).toEqual([]))
    await until(async () => expect(await space.pdb()).toBeUndefined())
  })

  test('lets an unready pod go, and protects its replacement', async () => {
    const { space, pods } = await protect('unready', ['sick', 'well'])
    await kubelet.setReady(pods[0], false)
    expect(await space.evict(pods[0])).toBe(201)
    const [replacement] = await protectedPods(space, ['sick', 'well'])
    expect(replacement.metadata.uid).not.toBe(pods[0].metadata.uid)
    expect(await space.evict(replacement)).toBe(429)
  })

  test("leaves a pod to the user's own budget, and says why", async () => {
    const podMetadata = { labels: { app: 'agent' } }
    const { space, pods } = await protect('own', ['one'], { podMetadata })
    const spec = { minAvailable: 0, selector: { matchLabels: podMetadata.labels } }
    await plane.api.create(space.pdbs, { metadata: { name: 'mine' }, spec })

    expect((await waitForEvent(space, 'one', 'OtherBudget')).message).toMatch(/Budget mine/)
    expect(isMarked(await space.podOf('one'))).toBe(false)
    expect(await plane.api.list(space.pdbs)).toMatchObject([{ metadata: { generation: 1 }, spec }])
    await until(() => canEvict(space, pods[0]))
  })

  test('first refuses kubectl drain, and then lets it finish one pod at a time', async () => {
    const claims = ['one', 'two', 'three']
    const { space } = await protect('drain', claims)
    await space.addNode('b')
    const audit = await startAuditor(plane, { path: space.path('Pod'), floor: 2, ceiling: 3 })

    const refused = await until(async () => {
      const result = await drain('drain-a', 3)
      return /would violate the pod's disruption budget/.test(result.stderr) && result
    })
    expect(refused.code).not.toBe(0)
    expect(audit.removed).toEqual([])
    const warning = await waitForEvent(space, 'one', 'DrainPending')
    const deadline = Date.parse(/from (\S+) on/.exec(warning.message)[1])
    expect(warning.type).toBe('Warning')
    expect((deadline - Date.parse(warning.firstTimestamp)) / 1000).toBeCloseTo(600, -2)

    const annotations = { 'kube-headroom.dev/max-drain-delay-seconds': '1' }
    await plane.api.patch(space.path('SandboxTemplate', 'main'), { metadata: { annotations } })
    expect(await drain('drain-a', 150)).toMatchObject({ code: 0 })
    const moved = await protectedPods(space, claims)
    expect(moved.map((pod) => pod.spec.nodeName)).toEqual(['drain-b', 'drain-b', 'drain-b'])
    expect(await audit.finish()).toMatchObject({ violations: [], created: 3, trough: 2 })
  })

  test('lets a drain finish although no replacement finds a node', async () => {
    const settings = { 'max-drain-delay-seconds': 0, 'progress-deadline-seconds': 2 }
    const { space } = await protect('full', ['one', 'two'], { settings })
    expect(await drain('full-a', 150)).toMatchObject({ code: 0 })
    await waitForEvent(space, 'one', 'ReleaseOverdue')
    expect((await space.pods()).filter(isReady)).toEqual([])
  })

  test('releases one pod of a cordoned node, and protects it again when the node is uncordoned', async () => {
    const settings = { 'max-drain-delay-seconds': 0 }
    const { space, pods } = await protect('undo', ['one', 'two'], { settings })
    await space.cordon('a')
    const released = await until(
      async () => (await space.pods()).find((pod) => !isMarked(pod)) ?? false,
    )
    await worker.sweeps(2)
    for (const pod of pods)
      expect(await canEvict(space, pod)).toBe(pod.metadata.uid === released.metadata.uid)
    expect((await fetchLedger(space)).holders).toMatchObject([
      {
        member: released.metadata.name,
        reason: expect.stringContaining('not yet evicted'),
        until: expect.any(String),
      },
    ])

    await space.cordon('a', false)
    await until(async () => (await fetchLedger(space)).reason === 'Protected')
    expect(await space.evict(released)).toBe(429)
  })

  test("holds a template to the operator's cap", async () => {
    const settings = { 'max-drain-delay-seconds': 86_400 }
    const { space } = await protect('capped', ['one'], { settings })
    await space.cordon('a')
    await waitForEvent(space, 'one', 'DrainPending')
    const { verdict, holders } = await fetchLedger(space)
    expect(verdict).toBe('Waiting')
    expect((Date.parse(holders[0].until) - Date.now()) / 1000).toBeCloseTo(900, -2)
  })

  test('takes everything off when the template opts out', async () => {
    const { space, pods } = await protect('out', ['one'])
    const annotations = { 'kube-headroom.dev/disruption-control': null }
    await plane.api.patch(space.path('SandboxTemplate', 'main'), { metadata: { annotations } })
    await until(async () => {
      const claim = await plane.api.get(space.path('SandboxClaim', 'one'))
      const { metadata } = await space.podOf('one')
      expect(
        JSON.stringify([claim.metadata.finalizers, metadata.labels, metadata.annotations]),
      ).not.toMatch(/headroom|disruption|safe-to-evict/)
    })
    await until(async () => expect(await space.pdb()).toBeUndefined())
    expect(await space.evict(pods[0])).toBe(201)
  })

  test('never leaves a marked pod without its PDB as claims come and go', async () => {
    const { space } = await protect('churn', ['claim-0'])
    // Resource versions of one etcd put the two streams in one order.
    const history = []
    const note = (describe) => (type, object) =>
      history.push({ at: Number(object.metadata.resourceVersion), ...describe(type, object) })
    const watches = await Promise.all([
      plane.api.watch(
        space.pdbs,
        note((type) => ({ hasPdb: type !== 'DELETED' })),
      ),
      plane.api.watch(
        space.path('Pod'),
        note((type, pod) => ({
          pod: pod.metadata.name,
          marked: type !== 'DELETED' && isMarked(pod),
        })),
      ),
    ])
    for (let round = 1; round <= 6; round++) {
      await plane.api.delete(space.path('SandboxClaim', `claim-${round - 1}`))
      if (round % 3 === 0) await until(async () => !(await space.pdb()))
      await space.claim(`claim-${round}`)
      await protectedPods(space, [`claim-${round}`])
    }
    await until(() => history.some(({ pod, marked }) => pod === 'claim-6' && marked))
    await until(() => history.findLast((event) => 'hasPdb' in event).hasPdb)
    for (const watch of watches) watch.stop()

    const marked = new Set()
    let hasPdb = true
    for (const event of history.sort((a, b) => a.at - b.at)) {
      hasPdb = event.hasPdb ?? hasPdb
      if (event.marked) marked.add(event.pod)
      else marked.delete(event.pod)
      if (!hasPdb) expect([...marked]).toEqual([])
    }
    expect(history.filter((event) => event.hasPdb === false).length).toBeGreaterThanOrEqual(2)
  })
})

describe('at rest', () => {
  test('a sweep writes nothing and meets no problem', async () => {
    await until(async () =>
      expect(await worker.sweeps(2)).toMatchObject([
        { writes: 0, problems: [] },
        { writes: 0, problems: [] },
      ]),
    )
  })
})

describe('with the Worker stopped', () => {
  beforeAll(async () => {
    const [{ space }] = await Promise.all([protect('held', ['one']), protect('away', ['one'])])
    await space.cordon('a')
    await waitForEvent(space, 'one', 'DrainPending')
    await worker.stop()
  })

  test('the command on the PDB lifts protection', async () => {
    const space = claimsIn(plane, 'away')
    const pods = await space.pods()
    expect(await space.evict(pods[0])).toBe(429)
    const { annotations } = (await space.pdb()).metadata
    const [program, ...args] = annotations['kube-headroom.dev/lift-protection'].split(' ')
    expect(program).toBe('kubectl')
    await plane.kubectl(args)
    expect(await space.evict(pods[0])).toBe(201)
  })

  test('explain names what holds a drain, and uninstall lets it through', async () => {
    const space = claimsIn(plane, 'held')
    const target = ['--kubeconfig', plane.kubeconfig]
    const explained = await headroom(['explain', 'namespace/held', '-n', 'held', ...target])
    expect(explained.stdout).toMatch(/one\s+is protected on cordoned node held-a/)

    expect(await headroom(['uninstall', ...target])).toMatchObject({ code: 0 })
    expect(await space.evict(await space.podOf('one'))).toBe(201)
    await deleteClaim(space, 'one')
  })
})
