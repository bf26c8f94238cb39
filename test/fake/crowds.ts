/** Many rollouts side by side, all with work at once. Each crowd gives the steps of their life. */
import { wrapManifests } from '../../src/cli/release/wrap.ts'
import { V1ALPHA1 } from '../../src/controllers/cloneset/schema.ts'
import { OUR_OPS, SANDBOXES, UPSTREAM_OPS } from '../../src/controllers/sandbox-update/schema.ts'
import { BINDINGS, ROLLOUTS } from '../../src/fleet/schema.ts'
import { PODS } from '../../src/kube/resources.ts'
import { claimTemplateOf, templateOf } from '../rig/clonesets.ts'
import { judgeReady, startContainers } from '../rig/containers.ts'
import { configMap } from '../rig/fleet.ts'
import { LATEST, objectsOf } from '../rig/kubefleet-objects.ts'
import { nextSandboxStatus } from '../rig/sandbox-controller.ts'
import { OURS, opOf, sandboxOf } from '../rig/sandbox-updates.ts'
import { generateWork } from '../rig/work-generator.ts'
import { createCluster, createClusters } from './cluster.ts'
import { KUBEFLEET_RESOURCES } from './kubefleet.ts'
import { readProcessorTime } from './network.ts'

/**
 * A crowd has its `clusters`, the `steps` that its user takes, and `react`, which plays the other
 * controllers for one turn. `count` says how many of its members are on the second release.
 */
const cloneSets = (spec) => (_, settings) => {
  const cluster = createCluster({ controller: 'cloneset', resources: [V1ALPHA1], ...settings })
  return {
    clusters: [cluster],
    steps: {
      create: (name) =>
        cluster.add({
          apiVersion: 'apps.kruise.io/v1alpha1',
          kind: 'CloneSet',
          metadata: { name },
          spec: {
            replicas: 1,
            selector: { matchLabels: { app: name } },
            template: templateOf(name, 'app:v1'),
            ...spec,
          },
        }),
      release: (name) =>
        cluster.edit('CloneSet', name, { spec: { template: templateOf(name, 'app:v2') } }),
    },
    react() {
      const at = cluster.inSeconds(0)
      for (const pod of cluster.all('Pod')) {
        if (pod.metadata.deletionTimestamp) {
          cluster.store.delete(PODS, pod.metadata, { gracePeriodSeconds: 0 })
          continue
        }
        const status = {
          phase: 'Running',
          containerStatuses: pod.status.containerStatuses ?? startContainers(pod, at),
          conditions: [judgeReady(pod, true, at)],
        }
        cluster.store.patch(
          PODS,
          pod.metadata,
          { status },
          { subresource: 'status', strategic: true },
        )
      }
    },
    count: () =>
      cluster.all('Pod').filter(({ spec }) => spec.containers[0].image === 'app:v2').length,
  }
}

const createFleet = (settings) =>
  createClusters({
    controller: 'fleet',
    resources: [ROLLOUTS, BINDINGS],
    clusters: [{ name: 'hub' }, { name: 'member', hub: 'hub' }],
    ...settings,
  })
const countReleased = (member) =>
  member.all('ConfigMap').filter(({ data }) => data.value === 'v2').length

const fleetRollouts = (describe) => (names, settings) => {
  const { hub, member } = createFleet(settings)
  const specOf = (name, value) => ({
    manifests: [configMap('default', name, { value })],
    ...describe(name, value, names),
  })
  const apiVersion = 'kube-headroom.dev/v1alpha1'
  return {
    clusters: [hub, member],
    steps: {
      create: (name) =>
        hub.add({ apiVersion, kind: 'FleetRollout', metadata: { name }, spec: specOf(name, 'v1') }),
      release: (name) => hub.edit('FleetRollout', name, { spec: specOf(name, 'v2') }),
    },
    react() {},
    count: () => countReleased(member),
  }
}

/** The crowd is the objects of one release, which is wrapped as `headroom release` would. */
const objectsOfOneRollout = (nameObject) => (names, settings) => {
  const { hub, member } = createFleet(settings)
  const release = (value) => async (name) => {
    if (name !== names.at(-1)) return
    const documents = names.map((one) => ({
      origin: one,
      value: configMap('default', nameObject(one, value), { value }),
    }))
    const { chunks, rollout } = await wrapManifests('all', documents)
    hub.add(...chunks)
    if (value === 'v1') hub.add(rollout)
    else hub.edit('FleetRollout', 'all', { spec: rollout.spec })
  }
  return {
    clusters: [hub, member],
    steps: { create: release('v1'), release: release('v2') },
    react() {},
    count: () => countReleased(member),
  }
}

const placements = (namespace) => (_, settings) => {
  const cluster = createCluster({
    controller: 'kubefleet',
    resources: KUBEFLEET_RESOURCES,
    ...settings,
  })
  const bindingKind = objectsOf('any', namespace).binding('a').kind
  return {
    clusters: [cluster],
    steps: {
      create(name) {
        const make = objectsOf(name, namespace)
        cluster.add(make.placement(), make.snapshot(0), make.binding('a'))
      },
      release(name) {
        const make = objectsOf(name, namespace)
        const next = make.snapshot(1)
        cluster.edit(next.kind, make.snapshotName(0), {
          metadata: { labels: { [LATEST]: 'false' } },
        })
        cluster.add(next)
      },
    },
    react() {
      for (const binding of cluster.all(bindingKind)) {
        const patch = generateWork(binding, 'available', cluster.clock.now)
        if (patch) cluster.edit(bindingKind, binding.metadata.name, patch)
      }
    },
    count: () =>
      cluster
        .all(bindingKind)
        .filter(({ spec }) => spec.resourceSnapshotName.endsWith('-1-snapshot')).length,
  }
}

const ops = (place) => (_, settings) => {
  const resources = [OUR_OPS, UPSTREAM_OPS, SANDBOXES]
  const cluster = createCluster({ controller: 'sandbox-update', resources, ...settings })
  return {
    clusters: [cluster],
    steps: {
      create: (name) => cluster.add(sandboxOf(name, { labels: { app: name }, ...place(name) })),
      release: (name) =>
        cluster.add(opOf(OURS, name, { selector: { matchLabels: { app: name } } }, place(name))),
    },
    react() {
      for (const sandbox of cluster.all('Sandbox')) {
        const status = nextSandboxStatus(sandbox, cluster.clock.now)
        if (status) cluster.replaceStatus('Sandbox', sandbox.metadata.name, status)
      }
    },
    count: () =>
      cluster
        .all('Sandbox')
        .filter(({ spec }) => spec.template.spec.containers[0].image === 'agent:v2').length,
  }
}

export const CROWDS = {
  CloneSets: cloneSets({}),
  'CloneSets with claims': cloneSets({ volumeClaimTemplates: [claimTemplateOf('data')] }),
  FleetRollouts: fleetRollouts(() => ({})),
  'FleetRollouts that depend on one': fleetRollouts((name, _, [first]) => ({
    dependsOn: name === first ? [] : [first],
  })),
  'FleetRollouts that prune': fleetRollouts((name, value) => ({
    manifests: [configMap('default', `${name}-${value}`, { value })],
  })),
  'FleetRollouts that prune, in a namespace each': fleetRollouts((name, value) => ({
    manifests: [configMap(name, `${name}-${value}`, { value })],
  })),
  'FleetRollouts of two objects': fleetRollouts((name, value) => ({
    manifests: [
      configMap('default', name, { value }),
      configMap('default', `${name}-more`, { more: value }),
    ],
  })),
  placements: placements(undefined),
  'namespaced placements': placements('shop'),
  'ops in a namespace each': ops((namespace) => ({ namespace })),
  'ops in one namespace': ops(() => ({})),
}

export const RELEASES = {
  'objects of one FleetRollout': objectsOfOneRollout((name) => name),
  'objects of one FleetRollout, all replaced': objectsOfOneRollout(
    (name, value) => `${name}-${value}`,
  ),
}

/** Settings under which every pass also keeps the outbox. Nothing here delivers from it. */
export const NOTIFYING = { notify: [{ urlSecret: 'RECEIVER', format: 'json' }] }

export const nameCrowd = (size) =>
  Array.from({ length: size }, (_, index) => `r${String(index).padStart(3, '0')}`)

/**
 * Takes a crowd through its steps, and then sweeps it once at rest. Resolves to the `requests`, `bytes`
 * and `milliseconds` of each sweep, by step and cluster. The time is the processor's, less the fake API servers'.
 */
export async function measureCrowd(gather, size, settings = {}) {
  const names = nameCrowd(size)
  const { clusters, steps, react, count } = gather(names, settings)
  const total = (measure) => clusters.reduce((sum, cluster) => sum + measure(cluster), 0)
  const countChanges = () => total(({ store }) => store.history.length)
  const readOwnTime = () => readProcessorTime() - total(({ servingTime }) => servingTime)
  const sweeps = {}
  for (const [step, take] of Object.entries({ ...steps, rest() {} })) {
    for (const name of names) await take(name)
    for (let changes = -1; changes !== countChanges(); ) {
      changes = countChanges()
      react()
      for (const cluster of clusters) {
        const [stage, start] = [`${step} in ${cluster.name}`, readOwnTime()]
        const { requests, bytes } = (await cluster.pass()).log
        sweeps[stage] ??= []
        sweeps[stage].push({ requests, bytes, milliseconds: readOwnTime() - start })
      }
    }
  }
  return { sweeps, released: count() }
}

export const sumOf = (sweeps, measure) => sweeps.reduce((sum, sweep) => sum + sweep[measure], 0)
