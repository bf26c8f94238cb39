/** What a release stored opens whole: it is killed in mid-rollout, and today's version takes over. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { claimsIn } from '../rig/agent-sandbox.ts'
import { cloneSetIn } from '../rig/clonesets.ts'
import { across, configMap, imagesOf, rolloutOn } from '../rig/fleet.ts'
import { until } from '../rig/index.ts'
import { startRelay } from '../rig/relay.ts'
import { OURS, opOf, sandboxesIn, sandboxOf } from '../rig/sandbox-updates.ts'
import { allowLaterDeadlines, expectToAgree } from './compare.ts'
import { MANAGED, SET_UP_TIMEOUT, startFleet } from './fleet.ts'
import { defineRollouts, eventually, inEach, ROLLOUT_NAMES } from './rollouts.ts'
import { releases, today } from './versions.ts'

const RESERVATION_KEY = 'kube-headroom.dev/claim'

describe.for(releases)('after $name is killed in mid-rollout', (release) => {
  let fleet
  let relay
  let rollouts
  /** What the release left and said, and the same once today's Worker has swept the frozen fleet. */
  const [before, after] = [{}, {}]
  let reservation
  let deleted
  let firstRevision

  async function readApi() {
    const authorization = `Bearer ${fleet.secrets.HEADROOM_API_TOKEN}`
    const url = `${fleet.workerUrl}/api/v1/clusters/hub/rollouts`
    const listed = await (await fetch(url, { headers: { authorization } })).json()
    return byName(
      listed.filter(({ namespace, name }) => !/reserved|deleted/.test(namespace + name)),
    )
  }

  beforeAll(async () => {
    fleet = await startFleet()
    await fleet.applyManifests(release)
    await fleet.useProxy(release)
    relay = await startRelay(fleet.proxyUrl, (request, forward) =>
      reservation?.isLost(request) ? undefined : forward(),
    )
    await Promise.all([fleet.thaw(), fleet.startWorker(release, relay.url)])

    rollouts = defineRollouts(fleet, release)
    ;[reservation, deleted] = await Promise.all([
      prepareReservation(fleet),
      createFinalized(fleet),
      inEach(rollouts, 'settle'),
    ])
    fleet.freeze()
    await inEach(rollouts, 'begin')
    await fleet.sweeps(1)
    before.api = await readApi()
    firstRevision = (await rolloutOn(fleet.planes, 'staged').bindings()).find(
      ({ spec }) => spec.cluster === 'member',
    ).spec.revision
    await fleet.applyManifests(today)
    await fleet.useProxy(today)
    await reservation.begin()
    await fleet.stopWorker()
    await reservation.prolong()

    before.stored = await inEach(rollouts, 'read')
    before.dump = await dumpHub(fleet)
    before.at = new Date().toISOString()
    for (const { path } of deleted) await fleet.hub.api.delete(path)

    await fleet.startWorker(today)
    await fleet.sweeps(2)
    after.stored = await inEach(rollouts, 'read')
    after.api = await readApi()
    await fleet.thaw()
  }, SET_UP_TIMEOUT)

  afterAll(async () => {
    relay?.stop()
    await fleet?.stop()
  })

  test('nothing is restarted, applied again or pruned while no member turns ready', () => {
    expect(after.stored).toEqual(before.stored)
  })

  test('a move that is still listed on a Lease keeps its place in the budget', () => {
    expect(reservation.audit).toMatchObject({ created: 0, removed: [] })
  })

  test('the API gives each rollout the same revision, figures and verdict', () => {
    const controllers = new Set(Object.values(before.api).map(({ controller }) => controller))
    expect(controllers).toEqual(new Set([...MANAGED, 'fleet']))
    expectToAgree(allowLaterDeadlines(after.api, before.api), before.api)
  })

  describe.concurrent('once members turn ready', () => {
    test.for(ROLLOUT_NAMES)('%s finishes within budget, and keeps what was updated', (name) =>
      rollouts[name].finish(before.stored[name]),
    )

    test('the listed move is made once it has expired, and no other beside it', () =>
      reservation.finish())

    test('what was given a finalizer can be deleted, and is cleaned up', async () => {
      for (const { path, isCleanedUp } of deleted) {
        await eventually(
          async () => [path, (await fleet.hub.api.request('GET', path)).status],
          [path, 404],
        )
        await eventually(async () => [path, await isCleanedUp()], [path, true])
      }
    })
  })

  test('plan reads the stored objects, reservations included, as the release does', async () => {
    const args = ['plan', '-f', '-', '--now', before.at, '--config', fleet.configFile]
    const [current, released] = await Promise.all(
      [today, release].map(async (version) => {
        const input = before.dump
        const printed = await version.command([...args, '--context=hub', '-o', 'json'], { input })
        return byName(JSON.parse(printed))
      }),
    )
    expect(released['CloneSet reserved/reserved'].holders).toMatchObject([
      { member: reservation.reservedPod() },
    ])
    expectToAgree(allowLaterDeadlines(current, released), released)
  })

  test('undo returns a FleetRollout to the revision that the release recorded as good', async () => {
    await today.command(['undo', 'staged', '--kubeconfig', fleet.hub.kubeconfig])
    await eventually(() => imagesOf(fleet.planes, 'staged'), { hub: 'app:v1', member: 'app:v1' })
    const { revision } = await rolloutOn(fleet.planes, 'staged').reaches('Complete')
    expect(revision).toBe(firstRevision)
  })
})

const byName = (rollouts) =>
  Object.fromEntries(rollouts.map((one) => [`${one.kind} ${one.namespace}/${one.name}`, one]))

/** Every object that a controller reads in the hub, as `headroom plan` takes them. */
async function dumpHub({ hub }) {
  const crds = await hub.api.list('/apis/apiextensions.k8s.io/v1/customresourcedefinitions')
  const kinds = crds.map(({ metadata }) => metadata.name)
  return hub.kubectl(['get', `${kinds},pods,nodes,pdb,controllerrevisions,leases`, '-A', '-o=json'])
}

/** A CloneSet whose one surge pod is reserved on its Lease, while the network loses every create. */
async function prepareReservation({ hub }) {
  const leases = '/apis/coordination.k8s.io/v1/namespaces/reserved/leases'
  const set = cloneSetIn(hub, 'reserved')
  await set.create({ replicas: 1, updateStrategy: { maxUnavailable: 0, maxSurge: 1 } })
  await set.reaches('Complete')
  const audit = await set.audit(1, 2)
  let [isLosing, hasLost] = [false, false]
  let [lease, content] = []
  const setExpiry = (expiresAt) => {
    const entries = content.entries.map((entry) => ({ ...entry, expiresAt }))
    const annotations = { [RESERVATION_KEY]: JSON.stringify({ ...content, entries }) }
    return hub.api.patch(`${leases}/${lease.metadata.name}`, { metadata: { annotations } })
  }
  return {
    audit,
    reservedPod: () => content.entries[0].member,
    isLost({ method, url, body }) {
      const isCreate = method === 'POST' && `${url} ${body}`.includes('/namespaces/reserved/pods')
      hasLost ||= isLosing && isCreate
      return isLosing && isCreate
    },
    async begin() {
      isLosing = true
      await set.release('app:v2')
      await until(() => hasLost)
    },
    /** Puts off the move's expiry, so that it is still listed however slowly the next Worker starts. */
    async prolong() {
      ;[lease] = await hub.api.list(leases)
      content = JSON.parse(lease.metadata.annotations[RESERVATION_KEY])
      expect(content.entries).toMatchObject([{ action: 'create' }])
      await setExpiry(Date.now() + 300_000)
    },
    async finish() {
      await setExpiry(Date.now())
      await set.reaches('Complete', { timeout: 120_000 })
      expect(await set.pods()).toMatchObject([{ metadata: { name: content.entries[0].member } }])
      expect(await audit.finish()).toMatchObject({ violations: [], created: 1 })
    },
  }
}

/** An object for each of our finalizers, with a way to tell that its clean-up has been done. */
async function createFinalized({ hub, planes }) {
  const placeConfigMap = async (name, deletionPolicy, remains) => {
    const rollout = rolloutOn(planes, name)
    await rollout.create({ deletionPolicy, manifests: [configMap('default', name, { a: '1' })] })
    await rollout.reaches('Complete')
    const find = () => across(planes, `/api/v1/namespaces/default/configmaps/${name}`)
    return {
      path: rollout.path,
      isCleanedUp: async () =>
        (await rollout.bindings()).length === 0 &&
        Object.values(await find()).every((isFound) => Boolean(isFound) === remains),
    }
  }
  const protectClaim = async () => {
    const space = await claimsIn(hub, 'deleted-claim').create()
    await space.claim('one')
    await until(async () => Boolean(await space.pdb()))
    return {
      path: space.path('SandboxClaim', 'one'),
      isCleanedUp: async () => !(await space.pdb()),
    }
  }
  const beginUpdate = async () => {
    const space = sandboxesIn(hub, 'deleted-op')
    await space.create([sandboxOf('a')])
    const patch = { spec: { containers: [{ name: 'agent', image: 'hang' }] } }
    const op = await space.run(opOf(OURS, 'upgrade', { patch }))
    await eventually(space.images, ['hang'])
    const hasOurLabel = ({ metadata }) => Object.keys(metadata.labels).some((key) => key !== 'app')
    await until(async () => (await space.list()).some(hasOurLabel))
    return { path: op.path, isCleanedUp: async () => !(await space.list()).some(hasOurLabel) }
  }
  const created = await Promise.all([
    placeConfigMap('deleted-with-objects', 'Delete', false),
    placeConfigMap('deleted-alone', 'Orphan', true),
    protectClaim(),
    beginUpdate(),
  ])
  for (const { path } of created) {
    await eventually(
      async () => (await hub.api.get(path)).metadata.finalizers,
      [expect.stringMatching(/^kube-headroom\.dev\//)],
    )
  }
  return created
}
