/**
 * A rollout for each of the five controllers, in steps, so that a test can change Headroom's version
 * between two of them. Every rollout has the same steps:
 *
 * - `settle` brings it to rest on its first version, and starts to audit its budget.
 * - `begin` releases a change while the fleet is frozen, and waits for the first move.
 * - `read` gives what a needless restart, re-apply or prune would change.
 * - `finish` waits for the end once the fleet has thawed, and checks it against what `read` gave.
 */
import { expect } from 'vitest'
import { claimsIn } from '../rig/agent-sandbox.ts'
import { cloneSetIn } from '../rig/clonesets.ts'
import { across, configMap, deployment, imagesOf, namespace, rolloutOn } from '../rig/fleet.ts'
import { isReady, startAuditor, until } from '../rig/index.ts'
import { placementIn } from '../rig/placements.ts'
import { OURS, opOf, sandboxesIn, sandboxOf } from '../rig/sandbox-updates.ts'
import { isServing } from '../rig/work-generator.ts'

/** Long enough for a reservation to lapse on a busy machine. */
const PATIENTLY = { timeout: 120_000 }

export const eventually = (read, expected) =>
  until(async () => expect(await read()).toEqual(expected), PATIENTLY)

/** Changes when the object is replaced, or when its spec is written. */
const identify = ({ metadata }) => `${metadata.name} ${metadata.uid} ${metadata.generation}`

const ROLLOUTS = {
  cloneset: cloneSetRollout,
  'sandbox-update': sandboxUpdate,
  'sandbox-disruption': drain,
  'fleet before its approval': fleetAwaitingApproval,
  'fleet after its approval': approvedFleet,
  kubefleet: placementRollout,
}
export const ROLLOUT_NAMES = Object.keys(ROLLOUTS)

/** `cli` is the version whose `headroom approve` is used. */
export function defineRollouts(fleet, cli) {
  return Object.fromEntries(ROLLOUT_NAMES.map((name) => [name, ROLLOUTS[name](fleet, cli)]))
}

/** Takes one step in all the rollouts at once, and gives the results by name. */
export async function inEach(rollouts, step) {
  const results = Object.entries(rollouts).map(async ([name, one]) => [name, await one[step]()])
  return Object.fromEntries(await Promise.all(results))
}

/** Of four pods, one is updated, one is starting and two are outdated. */
function cloneSetRollout({ hub }) {
  const set = cloneSetIn(hub, 'pods')
  const revisions = '/apis/apps/v1/namespaces/pods/controllerrevisions'
  let audit
  const read = async () => {
    const pods = await set.pods()
    return {
      pods: pods.map(identify),
      updated: pods.filter(({ spec }) => spec.containers[0].image === 'app:v2').map(identify),
      revisions: (await hub.api.list(revisions)).map(identify),
      revision: (await set.get()).status.updateRevision,
    }
  }
  return {
    read,
    async settle() {
      await set.create({ replicas: 4, updateStrategy: { maxUnavailable: 1, maxSurge: 0 } })
      await set.reaches('Complete', PATIENTLY)
      audit = await set.audit(3, 4)
      await set.release('app:v2', { updateStrategy: { partition: 3 } })
      await eventually(async () => (await set.get()).status.updatedAvailableReplicas, 1)
    },
    async begin() {
      await set.edit({ updateStrategy: { partition: 0 } })
      await eventually(set.images, { 'app:v1': 2, 'app:v2': 2 })
    },
    async finish({ updated, revisions, revision }) {
      expect(await set.reaches('Complete', PATIENTLY)).toMatchObject({ currentRevision: revision })
      expect(await set.images()).toEqual({ 'app:v2': 4 })
      expect(await read()).toMatchObject({ pods: expect.arrayContaining(updated), revisions })
      expect(await audit.finish()).toMatchObject({ violations: [], created: 4 })
    },
  }
}

/** Of three sandboxes, one is being upgraded. */
function sandboxUpdate({ hub }) {
  const space = sandboxesIn(hub, 'sandboxes')
  let [audit, op] = []
  const read = async () => {
    const sandboxes = await space.list()
    const isUpdated = ({ spec }) => spec.template.spec.containers[0].image === 'agent:v2'
    return {
      sandboxes: sandboxes.map(identify),
      updated: sandboxes
        .filter(isUpdated)
        .map(({ metadata, spec }) => [metadata.uid, spec.template]),
    }
  }
  return {
    read,
    async settle() {
      await space.create(['a', 'b', 'c'].map((name) => sandboxOf(name)))
      audit = await space.audit(1)
    },
    async begin() {
      op = await space.run(opOf(OURS, 'upgrade'))
      await eventually(async () => (await read()).updated.length, 1)
    },
    async finish({ updated }) {
      expect(await op.reaches('Complete', PATIENTLY)).toMatchObject({
        phase: 'Completed',
        updatedReplicas: 3,
        failedReplicas: 0,
      })
      expect((await read()).updated).toEqual(expect.arrayContaining(updated))
      // A sandbox is listed in `removed` each time that an upgrade of it ends.
      const { violations, removed } = await audit.finish()
      expect([violations, removed.sort()]).toEqual([[], ['a', 'b', 'c']])
    },
  }
}

/** Of three protected pods on a cordoned node, one has been released for eviction. */
function drain({ hub }) {
  const space = claimsIn(hub, 'drain')
  const isProtected = ({ metadata }) =>
    metadata.labels['sandbox-disruption-policy'] === 'HighlyAvailable'
  const countProtected = async () => (await space.pods()).filter(isReady).filter(isProtected).length
  let audit
  const read = async () => ({
    pods: (await space.pods()).map((pod) => [identify(pod), isProtected(pod)]),
    budgets: (await hub.api.list(space.pdbs)).map(identify),
  })
  return {
    read,
    async settle() {
      await space.create({ settings: { 'max-drain-delay-seconds': 0 } })
      for (const claim of ['one', 'two', 'three']) await space.claim(claim)
      await eventually(countProtected, 3)
      await eventually(async () => (await space.pdb()).status.currentHealthy, 3)
      await space.addNode('b')
      audit = await startAuditor(hub, { path: space.path('Pod'), floor: 2, ceiling: 3 })
    },
    async begin() {
      await space.cordon('a')
      await eventually(countProtected, 2)
    },
    async finish({ budgets }) {
      // As `kubectl drain` does, but with no five seconds between tries.
      const evictAll = async () => {
        const left = (await space.pods()).filter(({ spec }) => spec.nodeName === 'drain-a')
        await Promise.all(left.map((pod) => space.evict(pod)))
        return left.length === 0
      }
      await until(evictAll, { ...PATIENTLY, every: 500 })
      await eventually(countProtected, 3)
      expect((await read()).budgets).toEqual(budgets)
      expect(await audit.finish()).toMatchObject({ violations: [], created: 3 })
    },
  }
}

/** Of three clusters, one has been pointed at the new snapshot. */
function placementRollout({ hub }) {
  const placement = placementIn(hub, 'placed')
  const countServing = async () => (await placement.bindings()).filter(isServing).length
  let audit
  const read = async () => {
    const bindings = await placement.bindings()
    const isUpdated = ({ spec }) => spec.resourceSnapshotName === placement.snapshotName(1)
    return { bindings: bindings.map(identify), updated: bindings.filter(isUpdated).map(identify) }
  }
  return {
    read,
    async settle() {
      await placement.create('abc', { settings: { 'max-unavailable': 1, 'max-surge': 0 } })
      await eventually(countServing, 3)
      audit = await placement.audit(2, 3)
    },
    async begin() {
      await placement.release()
      await eventually(async () => (await read()).updated.length, 1)
    },
    async finish({ updated }) {
      await eventually(placement.indexes, { a: 1, b: 1, c: 1 })
      await eventually(async () => {
        const { annotations } = (await hub.api.get(placement.path)).metadata
        return [JSON.parse(annotations['kube-headroom.dev/ledger']).reason, await countServing()]
      }, ['Complete', 3])
      expect((await read()).updated).toEqual(expect.arrayContaining(updated))
      expect(await audit.finish()).toMatchObject({ violations: [], created: 0 })
    },
  }
}

/** The canary has the new revision and is healthy, and the next stage waits for an approval. */
function fleetAwaitingApproval(fleet, cli) {
  const app = fleetApp(fleet, 'staged', cli)
  const stages = [
    { name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } }, soakSeconds: 1 },
    { name: 'prod', clusterSelector: { matchLabels: { tier: 'prod' } }, approval: true },
  ]
  return {
    read: app.read,
    async settle() {
      await app.install(stages)
      await app.release()
      await app.reaches('AwaitingApproval')
      await eventually(app.findDropped, { hub: null, member: true })
    },
    begin: () => eventually(app.images, { hub: 'app:v2', member: 'app:v1' }),
    async finish(before) {
      await app.approve()
      await app.finish(before)
    },
  }
}

/** Both clusters are approved. One is starting, and has yet to prune; the other waits for its turn. */
function approvedFleet(fleet, cli) {
  const app = fleetApp(fleet, 'approved', cli)
  return {
    read: app.read,
    settle: () => app.install([{ name: 'all', clusterSelector: {}, approval: true }]),
    async begin() {
      await app.release()
      await app.approve()
      await eventually(async () => Object.values(await app.images()).sort(), ['app:v1', 'app:v2'])
    },
    finish: app.finish,
  }
}

/** A FleetRollout whose second revision changes an image, keeps one ConfigMap and drops another. */
function fleetApp({ planes, hub }, name, cli) {
  const rollout = rolloutOn(planes, name)
  const deployments = `/apis/apps/v1/namespaces/${name}/deployments`
  const configMaps = `/api/v1/namespaces/${name}/configmaps`
  const manifests = (image, ...maps) => [
    namespace(name),
    deployment(name, image),
    ...maps.map((map) => configMap(name, map, { a: '1' })),
  ]
  let audit
  const app = {
    reaches: rollout.reaches,
    images: () => imagesOf(planes, name),
    findDropped: () => across(planes, `${configMaps}/dropped`),
    release: () => rollout.edit({ manifests: manifests('app:v2', 'kept') }),
    async approve() {
      await rollout.reaches('AwaitingApproval')
      await cli.command(['approve', name, '--kubeconfig', hub.kubeconfig])
    },
    async install(stages) {
      const strategy = { maxUnavailable: 1, stages }
      await rollout.create({ strategy, manifests: manifests('app:v1', 'kept', 'dropped') })
      await app.approve()
      await rollout.reaches('Complete')
      audit = await auditDeployments(planes, deployments)
    },
    read: async () => ({
      revision: (await hub.api.get(rollout.path)).status.revision,
      bindings: (await rollout.bindings()).map(({ metadata }) => metadata.uid),
      images: await app.images(),
      deployments: await across(planes, `${deployments}/app`, identify),
      kept: await across(planes, `${configMaps}/kept`, ({ metadata }) => metadata),
      dropped: await app.findDropped(),
    }),
    async finish(before) {
      await rollout.reaches('Complete')
      await eventually(app.findDropped, { hub: null, member: null })
      const after = await app.read()
      expect(after).toMatchObject({
        revision: before.revision,
        bindings: before.bindings,
        images: { hub: 'app:v2', member: 'app:v2' },
      })
      for (const { name: cluster } of planes) {
        expect(after.kept[cluster].uid).toBe(before.kept[cluster].uid)
        if (before.images[cluster] !== 'app:v2') continue
        expect(after.deployments[cluster]).toBe(before.deployments[cluster])
        expect(after.kept[cluster]).toEqual(before.kept[cluster])
      }
      expect(await audit.finish()).toMatchObject({ violations: [], created: 0, trough: 1 })
    },
  }
  return app
}

/** Audits a Deployment's copies in two clusters as one set, of which one must always be at rest. */
function auditDeployments(planes, path) {
  const api = {
    list: async () => (await Promise.all(planes.map(({ api }) => api.list(path)))).flat(),
    async watch(...args) {
      const watches = await Promise.all(planes.map(({ api }) => api.watch(...args)))
      return { stop: () => watches.map((watch) => watch.stop()) }
    },
  }
  const serves = ({ metadata, status }) =>
    status.observedGeneration === metadata.generation &&
    [status.replicas, status.updatedReplicas, status.availableReplicas].every((pods) => pods === 1)
  return startAuditor({ api }, { path, floor: 1, ceiling: 2, serves })
}
