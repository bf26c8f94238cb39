/** Which sandboxes are protected from eviction, and how the protection is put up and taken down. */
import { describe, expect, test } from 'vitest'
import { createWorld, protectedWorld, settings } from '../fake/agent-sandbox.ts'
import { isRead } from '../fake/network.ts'

const POLICY = 'sandbox-disruption-policy'
const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict'
const FINALIZER = 'kube-headroom.dev/pdb-cleanup'

const annotate = (world, kind, name, values) =>
  world.edit(kind, name, { metadata: { annotations: settings(values) } })
const addBudget = (world, name, selector) =>
  world.add({
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name },
    spec: { minAvailable: 1, selector },
  })
const refuseWrites = (world, kind) =>
  world.fail((request) => request.kind === kind && !isRead(request), 403, 'denied by policy')
const expectNothingOfOurs = (world) =>
  expect(JSON.stringify(['Pod', 'SandboxClaim', 'PodDisruptionBudget'].map(world.all))).not.toMatch(
    /headroom|HighlyAvailable|safe-to-evict/,
  )

describe('opting in', () => {
  test.each([
    ['the field', { spec: { enableDisruptionControl: true } }, ['a']],
    ['the annotation', { annotations: settings({ 'disruption-control': 'true' }) }, ['a']],
    ['neither', { spec: { enableDisruptionControl: false } }, []],
    [
      'the field on an unmanaged template',
      { spec: { enableDisruptionControl: true }, annotations: settings({ managed: 'false' }) },
      [],
    ],
  ])('by %s', async (_, template, guarded) => {
    const world = createWorld()
    world.addTemplate('main', template)
    world.addClaim('a')
    await world.settle()
    expect(world.guarded()).toEqual(guarded)
  })

  test('follows the direct reference where only v1alpha1 is served', async () => {
    const world = await protectedWorld(['a'], { 'disruption-control': 'false' })
    world.addTemplate('direct', { spec: { enableDisruptionControl: true } })
    const spec = { warmPoolRef: null, sandboxTemplateRef: { name: 'direct' } }
    world.edit('SandboxClaim', 'a', { spec })
    world.store.resources = world.store.resources.map((resource) =>
      resource.version === 'v1beta1' ? { ...resource, version: 'v1alpha1' } : resource,
    )
    await world.drain()
    expect(world.guarded()).toEqual(['a'])
    expect(world.get('SandboxClaim', 'a').metadata.finalizers).toEqual([FINALIZER])
  })

  test('marks an adopted pod, and neither idle pods nor those of other templates', async () => {
    const world = await protectedWorld([], {}, { idle: 1 })
    const [{ metadata: warm }] = world.all('Pod')
    world.addTemplate('plain')
    world.addClaim('a')
    world.addClaim('b', 'plain')
    await world.settle()
    expect(world.all('Pod')).toHaveLength(3)
    expect(world.guarded()).toEqual([warm.name])
    expect(world.get('Pod', warm.name).metadata.annotations[SAFE_TO_EVICT]).toBe('false')
    expect(world.get('SandboxClaim', 'b').metadata.finalizers).toBeUndefined()
  })

  test('does not follow a Sandbox that belongs to an earlier claim of the same name', async () => {
    const world = await protectedWorld(['a'], { 'disruption-control': 'false' })
    world.delete('SandboxClaim', 'a')
    world.addClaim('a')
    annotate(world, 'SandboxTemplate', 'main', { 'disruption-control': 'true' })
    await world.drain()
    expect(world.pdb()).toBeDefined()
    expect(world.guarded()).toEqual([])
  })

  test('keeps protection when the pool or the template is deleted', async () => {
    const world = await protectedWorld(['a'], { 'max-drain-delay-seconds': '30' })
    world.delete('SandboxWarmPool', 'main')
    world.cordon('old')
    expect((await world.drain()).requeueAt).toBe(world.inSeconds(30))
    world.delete('SandboxTemplate', 'main')
    expect((await world.drain()).requeueAt).toBe(world.inSeconds(600))
    expect(world.guarded()).toEqual(['a'])
  })

  test.each([
    ['max-drain-delay-seconds', '10m'],
    ['disruption-control', 'yes'],
    ['progress-deadline-seconds', '0'],
    ['max-surge', '1'],
  ])('names %s=%s as invalid, and keeps protecting', async (name, value) => {
    const world = await protectedWorld(['a'])
    annotate(world, 'SandboxTemplate', 'main', { [name]: value })
    expect(await world.settle()).toMatchObject({ verdict: 'Stalled', reason: 'InvalidSettings' })
    expect(world.events().at(-1).message).toContain(`annotations.kube-headroom.dev/${name}:`)
    expect(world.guarded()).toEqual(['a'])
  })

  test('reads only the PDBs and the claims of a cluster that has neither', async () => {
    const world = createWorld()
    const { requests } = await world.pass()
    // Every pass lists the reservations.
    expect(requests.map(({ kind }) => kind)).toEqual([
      'Lease',
      'PodDisruptionBudget',
      'SandboxClaim',
    ])
  })
})

describe("other people's keys and budgets", () => {
  test("leaves a pod template's own keys alone, and can still let the pod go", async () => {
    const podMetadata = {
      labels: { [POLICY]: 'HighlyAvailable' },
      annotations: { [SAFE_TO_EVICT]: 'true' },
    }
    const world = await protectedWorld(['a'], { 'max-drain-delay-seconds': '0' }, { podMetadata })
    expect(world.guarded()).toEqual(['a'])
    world.cordon('old')
    await world.settle()
    expect(world.guarded()).toEqual([])
    expect(world.get('Pod', 'a').metadata).toMatchObject(podMetadata)
  })

  test('does not remove an annotation that was there before it', async () => {
    const world = await protectedWorld(['a'], { 'disruption-control': 'false' })
    world.edit('Pod', 'a', { metadata: { annotations: { [SAFE_TO_EVICT]: 'false' } } })
    for (const [value, guarded] of [
      ['true', ['a']],
      ['false', []],
    ]) {
      annotate(world, 'SandboxTemplate', 'main', { 'disruption-control': value })
      await world.settle()
      expect(world.guarded()).toEqual(guarded)
    }
    expect(world.get('Pod', 'a').metadata.annotations[SAFE_TO_EVICT]).toBe('false')
  })

  test('says so when the label has another value', async () => {
    const podMetadata = { labels: { [POLICY]: 'manual-protection' } }
    const world = await protectedWorld(['a'], {}, { podMetadata })
    expect(await world.settle()).toMatchObject({ verdict: 'Stalled', reason: 'LabelTaken' })
    expect(world.reasons('a')).toEqual(['LabelTaken'])
    expect(world.pdb()).toBeUndefined()
  })

  test.each([
    ['every pod', {}, []],
    ['the label that it would add', { matchLabels: { [POLICY]: 'HighlyAvailable' } }, []],
    ['other pods', { matchLabels: { app: 'web' } }, ['a']],
    ['nothing', undefined, ['a']],
  ])('adds no second budget beside one that selects %s', async (_, selector, guarded) => {
    const world = await protectedWorld(['a'])
    addBudget(world, 'mine', selector)
    expect((await world.settle()).verdict).toBe('Complete')
    expect(world.guarded()).toEqual(guarded)
    expect(world.reasons('a').includes('OtherBudget')).toBe(guarded.length === 0)
  })

  test('never changes a budget that merely has its name', async () => {
    const world = await protectedWorld([])
    addBudget(world, 'sandbox-highly-available', { matchLabels: { app: 'web' } })
    const theirs = world.pdb()
    world.addClaim('a')
    expect(await world.settle()).toMatchObject({ verdict: 'Stalled', reason: 'BudgetNameTaken' })
    expect(await world.uninstall()).toMatchObject([{ name: 'a' }])
    await world.settle()
    world.delete('SandboxClaim', 'a')
    await world.settle()
    expect(world.pdb()).toEqual(theirs)
  })
})

describe('the shared PDB', () => {
  test('is repaired after an edit', async () => {
    const world = await protectedWorld(['a'])
    const { spec, metadata } = world.pdb()
    world.edit('PodDisruptionBudget', metadata.name, {
      spec: { minAvailable: null, maxUnavailable: 1, selector: { matchLabels: { app: 'web' } } },
    })
    await world.settle()
    expect(world.pdb().spec).toEqual(spec)
  })

  test.each(['delete', 'mark'])(
    'covers a new claim while the last one leaves, when the %s is sent first',
    async (first) => {
      const world = await protectedWorld(['a'])
      world.delete('SandboxClaim', 'a')
      const leaving = await world.passUntil({ verb: 'delete', kind: 'PodDisruptionBudget' })
      world.addClaim('b')
      world.upstream()
      const arriving = await world.passUntil((request) => !isRead(request))

      // Each sends what it has decided, and is stopped before it can look again and make repairs.
      for (const pass of first === 'delete' ? [leaving, arriving] : [arriving, leaving])
        await pass.continueUntil(isRead)
      const isMarked = POLICY in world.get('Pod', 'b').metadata.labels
      expect([isMarked, world.pdb() !== undefined]).toEqual([first === 'mark', first === 'mark'])
      await world.settle()
      expect(world.guarded()).toEqual(['b'])
    },
  )

  test('a slow pass does not unmark the pod of a claim that it has not seen', async () => {
    const world = await protectedWorld(['a'])
    // It has listed the claims, and has yet to list the pods.
    const slow = await world.passUntil({ verb: 'list', namespace: 'default' })
    world.addClaim('b')
    await world.settle()
    expect((await slow.finish()).writes).toEqual([])
    expect(world.guarded()).toEqual(['a', 'b'])
  })

  test('a mark that lands after an opt-out is found and removed', async () => {
    const world = await protectedWorld(['a'], { 'disruption-control': 'false' })
    annotate(world, 'SandboxTemplate', 'main', { 'disruption-control': 'true' })
    const late = await world.passUntil({ verb: 'patch', kind: 'Pod' })
    annotate(world, 'SandboxTemplate', 'main', { 'disruption-control': 'false' })
    await world.settle()
    expectNothingOfOurs(world)
    await late.continueUntil(isRead)
    expect(world.get('Pod', 'a').metadata.labels).toHaveProperty(POLICY)
    await world.settle()
    expectNothingOfOurs(world)
  })

  test('is swept where no claim is left', async () => {
    const world = await protectedWorld(['a'])
    world.edit('SandboxClaim', 'a', { metadata: { finalizers: null } })
    world.delete('SandboxClaim', 'a')
    await world.settle()
    expectNothingOfOurs(world)
  })

  test('when refused, leaves pods unmarked, says so once, and lets claims go', async () => {
    const world = await protectedWorld([])
    refuseWrites(world, 'PodDisruptionBudget')
    world.addClaim('a')
    world.addClaim('b')
    await world.settle()
    world.delete('SandboxClaim', 'b')
    const { log } = await world.drain()
    expect(log.verdicts).toEqual({ Stalled: 1 })
    expect(log.problems).toEqual([expect.stringMatching(/PodDisruptionBudget.*denied by policy/)])
    expect(world.get('Pod', 'a').metadata.labels).not.toHaveProperty(POLICY)
    expect(world.reasons('a')).toEqual(['BudgetRefused'])
    expect(world.get('SandboxClaim', 'b')).toBeUndefined()
  })
})

describe('leaving', () => {
  test("removes its own finalizer and no one else's", async () => {
    const world = await protectedWorld(['a', 'b'])
    world.edit('SandboxClaim', 'a', { metadata: { finalizers: ['example.com/audit', FINALIZER] } })
    annotate(world, 'SandboxClaim', 'a', { managed: 'false' })
    await world.settle()
    expect(world.get('SandboxClaim', 'a').metadata.finalizers).toEqual(['example.com/audit'])
    expect(world.guarded()).toEqual(['b'])
  })

  test('says once that a pod cannot be unmarked, and keeps the finalizer until it can', async () => {
    const world = await protectedWorld(['a'])
    refuseWrites(world, 'Pod')
    world.delete('SandboxClaim', 'a')
    await world.settle()
    await world.settle()
    expect(world.reasons('a')).toEqual(['Protected', 'PodRefused'])
    expect(world.guarded()).toEqual(['a'])
    world.heal()
    await world.settle()
    expectNothingOfOurs(world)
  })

  test('uninstalling in the middle of a drain leaves every pod and nothing of ours', async () => {
    const world = await protectedWorld(['a', 'b'], { 'max-drain-delay-seconds': '0' })
    world.cordon('old')
    await world.settle()
    await world.uninstall()
    expectNothingOfOurs(world)
    expect(world.all('Pod')).toHaveLength(2)
    expect(await world.uninstall()).toEqual([])
  })
})
