import { kubeFleet } from '../../../src/controllers/kubefleet/index.ts'
import * as schema from '../../../src/controllers/kubefleet/schema.ts'
import { stamp } from '../../fake/clock.ts'
import { LATEST, objectsOf, pickN } from '../../rig/kubefleet-objects.ts'
import { later } from '../kubelet.ts'
import { auditBudget, checkRest, DRIFT } from '../oracle.ts'

const { placement: PLACEMENTS, binding: BINDINGS, snapshot: SNAPSHOTS } = schema.CLUSTER_SCOPED
const objects = objectsOf('web')
const web = { name: 'web' }
const setting = (name) => `kube-headroom.dev/${name}`
const [DEADLINE, DELETION_TIMEOUT] = [40_000, 20_000]
const BUDGETS = [
  [1, 0],
  [0, 1],
  [1, 1],
  [2, 1],
]

const isDeleting = ({ metadata }) => Boolean(metadata.deletionTimestamp)
const isPicked = (binding) => binding.spec.state !== 'Unscheduled' && !isDeleting(binding)
const conditionOf = ({ status }, type) => status?.conditions.find((one) => one.type === type)
const isFresh = (binding, type) =>
  conditionOf(binding, type)?.observedGeneration === binding.metadata.generation

/** The stand-in's message is the snapshot that the cluster runs. */
function serves(binding) {
  const { status, message } = conditionOf(binding, 'Available') ?? {}
  return !isDeleting(binding) && status === 'True' && message === binding.spec.resourceSnapshotName
}

function viewOf(placement, bindings, unscheduledAt, now) {
  const limit = (name) => Number(placement.metadata.annotations[setting(name)] ?? 0)
  const placed = bindings.filter(({ spec }) => spec.state !== 'Scheduled')
  const target = Math.max(placement.spec.policy.numberOfClusters, placed.filter(isPicked).length)
  const live = bindings.filter((binding) => !isDeleting(binding))
  const isSwapping = live.length > target && !live.every(isPicked)
  const unavailable = Math.max(limit('max-unavailable'), isSwapping && limit('max-surge') ? 0 : 1)
  const broken = placed.filter((binding) => isPicked(binding) && !serves(binding))
  const availableAt = (binding) => {
    if (isFresh(binding, 'Available')) return 0
    // One that has been silent since it was dropped may be serving, until its deadline.
    return now + DRIFT >= unscheduledAt.get(binding.metadata.uid) + DEADLINE ? undefined : now
  }
  return {
    floor: target - unavailable - Math.min(broken.length, limit('max-failures')),
    ceiling: target + limit('max-surge'),
    members: placed.map((binding) => ({
      id: binding.metadata.name,
      counts: !(now + DRIFT >= Date.parse(binding.metadata.deletionTimestamp) + DELETION_TIMEOUT),
      availableAt: serves(binding) ? availableAt(binding) : undefined,
      isSurplus: live.length > target + (isSwapping ? limit('max-surge') : 0),
    })),
  }
}

/** Stands in for KubeFleet's work generator and member agents. It waits for `RolloutStarted`. */
function startAgents(sim, store, { bad, sick, dead }) {
  const { random, clock } = sim
  const slowest = random.pick([300, 5000])
  const followsUnscheduled = random.chance(0.5)
  const report = (binding) => {
    const { metadata, spec, status } = binding
    if (dead.has(spec.targetCluster)) return
    if (isDeleting(binding))
      return store.patch(BINDINGS, metadata, { metadata: { finalizers: null } })
    const isDue = isPicked(binding) ? isFresh(binding, 'RolloutStarted') : followsUnscheduled
    if (!isDue || !spec.resourceSnapshotName) return
    const isWell = !bad.has(spec.resourceSnapshotName) && !sick.has(spec.targetCluster)
    const available = availability(binding, isWell, clock.now)
    if (
      isFresh(binding, 'Available') &&
      conditionOf(binding, 'Available').status === available.status
    )
      return
    const others = status?.conditions.filter(({ type }) => type !== 'Available') ?? []
    store.setStatus(BINDINGS, metadata, { conditions: [...others, available] })
  }
  const soon = (binding) =>
    later(sim, store, BINDINGS, binding, random.between(50, slowest), report)
  store.observe([BINDINGS], ({ after }) => after && soon(after))
  return soon
}

const availability = ({ metadata, spec }, isWell, now) => ({
  type: 'Available',
  status: isWell ? 'True' : 'False',
  reason: isWell ? 'AllWorkAreAvailable' : 'NotAllWorkAreAvailable',
  message: spec.resourceSnapshotName,
  observedGeneration: metadata.generation,
  lastTransitionTime: stamp(now),
})

export function kubeFleetWorld(sim) {
  const { random, clock } = sim
  const { hub: store } = sim.deploy({
    controllers: [kubeFleet],
    clusters: [{ name: 'hub', manage: ['kubefleet'] }],
    resources: [
      PLACEMENTS,
      BINDINGS,
      SNAPSHOTS,
      schema.CLUSTER_OVERRIDES,
      schema.RESOURCE_OVERRIDES,
    ],
  })
  const troubles = { bad: new Set(), sick: new Set(), dead: new Set() }
  const unscheduledAt = new Map()
  let [clusters, index] = [0, 0]
  const budget = () => {
    const [unavailable, surge] = random.pick(BUDGETS)
    return { 'max-unavailable': unavailable, 'max-surge': surge }
  }
  const schedule = (options = {}) => {
    const metadata = { finalizers: ['kubernetes-fleet.io/work-cleanup'] }
    return store.create(BINDINGS, objects.binding(`c${clusters++}`, { metadata, ...options }))
  }
  const unschedule = ({ metadata, spec }) => {
    unscheduledAt.set(metadata.uid, clock.now)
    if (spec.state === 'Scheduled') store.delete(BINDINGS, metadata)
    else store.patch(BINDINGS, metadata, { spec: { state: 'Unscheduled' } })
  }
  const picked = () => store.list(BINDINGS).filter(isPicked)
  const retarget = () => store.patch(PLACEMENTS, web, { spec: { policy: pickN(picked().length) } })
  const release = () => {
    const name = objects.snapshotName(index)
    store.patch(SNAPSHOTS, { name }, { metadata: { labels: { [LATEST]: 'false' } } })
    store.create(SNAPSHOTS, objects.snapshot(++index))
    if (random.chance(0.25)) troubles.bad.add(objects.snapshotName(index))
  }

  const settings = {
    ...budget(),
    ...(random.chance(0.2) && { 'max-failures': 1 }),
    'progress-deadline-seconds': DEADLINE / 1000,
    'deletion-timeout-seconds': DELETION_TIMEOUT / 1000,
  }
  const size = random.between(2, sim.isLarge ? 4 : 2)
  store.create(PLACEMENTS, objects.placement({ policy: pickN(size), settings }))
  store.create(SNAPSHOTS, objects.snapshot(index))
  while (clusters < size) {
    const binding = schedule({ index })
    const available = availability(binding, true, clock.now)
    const conditions = [{ ...available, type: 'RolloutStarted' }, available]
    store.setStatus(BINDINGS, binding.metadata, { conditions })
  }
  auditBudget(sim, store, [PLACEMENTS, BINDINGS], () =>
    viewOf(store.get(PLACEMENTS, web), store.list(BINDINGS), unscheduledAt, clock.now),
  )
  const lookAt = startAgents(sim, store, troubles)

  const onPicked = (action) => () => picked().length > 0 && action(random.pick(picked()))
  const swap = onPicked((binding) => [unschedule(binding), schedule()])
  return {
    release: () => (random.chance(0.7) ? release() : swap()),
    disturbances: {
      release,
      'a cluster is swapped for another': swap,
      'scale up': () => [schedule(), retarget()],
      'scale down': onPicked((binding) => [unschedule(binding), retarget()]),
      'a cluster leaves the fleet': onPicked(({ metadata }) => [
        store.delete(BINDINGS, metadata),
        schedule(),
      ]),
      'a cluster dies': onPicked(({ spec }) => troubles.dead.add(spec.targetCluster)),
      'a workload crashes': onPicked((binding) => [
        troubles.sick.add(binding.spec.targetCluster),
        lookAt(binding),
      ]),
      'change the budget': () => {
        const { annotations } = objects.placement({ settings: budget() }).metadata
        store.patch(PLACEMENTS, web, { metadata: { annotations } })
      },
    },
    checkRest() {
      const live = store.list(BINDINGS).filter((binding) => !isDeleting(binding))
      const latest = objects.snapshotName(index)
      const isTroubled = ({ spec }) =>
        troubles.sick.has(spec.targetCluster) || troubles.dead.has(spec.targetCluster)
      checkRest(sim, 'web', {
        isDone:
          live.every(
            (binding) => isPicked(binding) && binding.spec.resourceSnapshotName === latest,
          ) && live.filter((binding) => !serves(binding)).length <= (settings['max-failures'] ?? 0),
        excuse: troubles.bad.has(latest) || live.some(isTroubled),
      })
    },
  }
}
