/** One placement on a KubeFleet hub, with a scheduler that changes its mind and releases that fail. */
import { kubeFleet } from '../../../src/controllers/kubefleet/index.ts'
import * as schema from '../../../src/controllers/kubefleet/schema.ts'
import { renderMessage } from '../../../src/engine/status/render.ts'
import { LEASES } from '../../../src/kube/resources.ts'
import { stamp } from '../../fake/clock.ts'
import { LATEST, objectsOf, pickN } from '../../rig/kubefleet-objects.ts'
import { later } from '../kubelet.ts'
import { auditBudget, checkRest, DRIFT } from '../oracle.ts'
import { patchField } from './fields.ts'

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

/**
 * What can become of a snapshot on a cluster: the condition that KubeFleet then gives, and whether the
 * cluster serves. Where that is left out, the snapshot never arrives, and what ran before runs on.
 */
const FATES = {
  well: { type: 'Available', status: 'True', reason: 'AllWorkAreAvailable', serves: true },
  crashes: { type: 'Available', reason: 'NotAllWorkAreAvailable', serves: false },
  'is half applied': { type: 'Applied', reason: 'NotAllWorkHaveBeenApplied', serves: false },
  'is never applied': { type: 'Applied', reason: 'ApplyInProgress' },
  'has a bad override': { type: 'Overridden', reason: 'OverriddenFailed' },
  'is never sent': { type: 'WorkSynchronized', reason: 'SyncWorkFailed' },
}
const BAD_FATES = Object.keys(FATES).slice(1)

const isDeleting = ({ metadata }) => Boolean(metadata.deletionTimestamp)
const isPicked = (binding) => binding.spec.state !== 'Unscheduled' && !isDeleting(binding)
const isStarted = ({ metadata, status }) =>
  status?.conditions.some(
    (one) => one.type === 'RolloutStarted' && one.observedGeneration === metadata.generation,
  )

/** What really goes on in a binding's cluster. Headroom never reads this field. */
const truthAbout = ({ status }) => status?.truth ?? {}
const isReported = (binding) => truthAbout(binding).generation === binding.metadata.generation

/** A cluster that is pointed at another snapshot is disturbed until it has dealt with that. */
function serves(binding) {
  const { snapshot, isServing } = truthAbout(binding)
  return !isDeleting(binding) && isServing && snapshot === binding.spec.resourceSnapshotName
}

const isWell = (binding) => serves(binding) && truthAbout(binding).fate === 'well'

function viewPlacement(placement, bindings, now) {
  const limit = (name) => Number(placement.metadata.annotations[setting(name)] ?? 0)
  const placed = bindings.filter(({ spec }) => spec.state !== 'Scheduled')
  const target = Math.max(placement.spec.policy.numberOfClusters, placed.filter(isPicked).length)
  const live = bindings.filter((binding) => !isDeleting(binding))
  const isSwapping = live.length > target && !live.every(isPicked)
  const failing = placed.filter((binding) => isPicked(binding) && !isWell(binding))
  const writeOffs = Math.min(failing.length, limit('max-failures'))
  // Nothing on the hub tells one of these from a cluster that still serves what it had.
  const downUnseen = live.filter((binding) => {
    const { fate, isServing } = truthAbout(binding)
    return fate && !isServing && FATES[fate].serves === undefined
  })
  const availableAt = (binding) => (isReported(binding) && isWell(binding) ? 0 : now)
  return {
    floor: target - limit('max-unavailable') - writeOffs - downUnseen.length,
    ceiling: target + limit('max-surge'),
    members: placed.map((binding) => ({
      id: binding.metadata.name,
      counts: !(now + DRIFT >= Date.parse(binding.metadata.deletionTimestamp) + DELETION_TIMEOUT),
      availableAt: serves(binding) ? availableAt(binding) : undefined,
      isSurplus: live.length > target + (isSwapping ? limit('max-surge') : 0),
    })),
  }
}

/** The status that KubeFleet gives a binding whose snapshot has met this fate. */
function describeFate(binding, fate, now) {
  const { metadata, spec, status } = binding
  const { serves: isServing = truthAbout(binding).isServing ?? false, ...condition } = FATES[fate]
  const { generation } = metadata
  const dated = { observedGeneration: generation, lastTransitionTime: stamp(now) }
  const started = status?.conditions.filter(({ type }) => type === 'RolloutStarted') ?? [
    { type: 'RolloutStarted', status: 'True', ...dated },
  ]
  return {
    conditions: [...started, { status: 'False', ...condition, ...dated }],
    failedPlacements: FATES[fate].serves === false ? [{ kind: 'Deployment', name: 'web' }] : null,
    truth: { snapshot: spec.resourceSnapshotName, generation, fate, isServing },
  }
}

/** Stands in for KubeFleet's work generator and member agents. It waits for `RolloutStarted`. */
function startAgents(sim, store, { findFate, dead }) {
  const { random, clock } = sim
  const slowest = random.pick([300, 5000])
  const followsUnscheduled = random.chance(0.5)
  const report = (binding) => {
    const { metadata, spec } = binding
    if (dead.has(spec.targetCluster)) return
    if (isDeleting(binding))
      return store.patch(BINDINGS, metadata, { metadata: { finalizers: null } })
    const isDue = isPicked(binding) ? isStarted(binding) : followsUnscheduled
    if (!isDue || !spec.resourceSnapshotName) return
    const fate = findFate(binding)
    if (isReported(binding) && truthAbout(binding).fate === fate) return
    store.setStatus(BINDINGS, metadata, describeFate(binding, fate, clock.now))
  }
  const soon = (binding) =>
    later(sim, store, BINDINGS, binding, random.between(50, slowest), report)
  store.observe([BINDINGS], ({ after }) => after && soon(after))
  return soon
}

/** A hub whose `size` clusters all serve the first snapshot, under the budget's audit. */
export function deployPlacement(sim, { size, settings, ...deployment }) {
  const { clock } = sim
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
    ...deployment,
  })
  let [clusters, index] = [0, 0]
  const fates = new Map()
  const hub = {
    store,
    bindings: BINDINGS,
    sick: new Set(),
    dead: new Set(),
    latest: () => objects.snapshotName(index),
    live: () => store.list(BINDINGS).filter((binding) => !isDeleting(binding)),
    picked: () => store.list(BINDINGS).filter(isPicked),
    findFate: ({ spec }) =>
      hub.sick.has(spec.targetCluster)
        ? 'crashes'
        : (fates.get(spec.resourceSnapshotName) ?? 'well'),
    schedule(options = {}) {
      const metadata = { finalizers: ['kubernetes-fleet.io/work-cleanup'] }
      return store.create(BINDINGS, objects.binding(`c${clusters++}`, { metadata, ...options }))
    },
    unschedule({ metadata, spec }) {
      if (spec.state === 'Scheduled') store.delete(BINDINGS, metadata)
      else store.patch(BINDINGS, metadata, { spec: { state: 'Unscheduled' } })
    },
    release(fate = 'well') {
      store.patch(
        SNAPSHOTS,
        { name: hub.latest() },
        { metadata: { labels: { [LATEST]: 'false' } } },
      )
      store.create(SNAPSHOTS, objects.snapshot(++index))
      fates.set(hub.latest(), fate)
    },
    /** The snapshot that the clusters have meets this fate on all of them at once. */
    spoil(fate) {
      fates.set(hub.latest(), fate)
      for (const binding of hub.live().filter(isWell))
        if (binding.spec.resourceSnapshotName === hub.latest() && isPicked(binding))
          store.setStatus(
            BINDINGS,
            binding.metadata,
            describeFate(binding, hub.findFate(binding), clock.now),
          )
    },
  }

  const timeouts = {
    'progress-deadline-seconds': DEADLINE / 1000,
    'deletion-timeout-seconds': DELETION_TIMEOUT / 1000,
  }
  store.create(
    PLACEMENTS,
    objects.placement({ policy: pickN(size), settings: { ...settings, ...timeouts } }),
  )
  store.create(SNAPSHOTS, objects.snapshot(index))
  while (clusters < size) {
    const binding = hub.schedule({ index })
    store.setStatus(BINDINGS, binding.metadata, describeFate(binding, 'well', clock.now))
  }
  auditBudget(sim, store, [PLACEMENTS, BINDINGS], () =>
    viewPlacement(store.get(PLACEMENTS, web), store.list(BINDINGS), clock.now),
  )
  return Object.assign(hub, { lookAt: startAgents(sim, store, hub) })
}

export function kubeFleetWorld(sim) {
  const { random } = sim
  const budget = () => {
    const [unavailable, surge] = random.pick(BUDGETS)
    return { 'max-unavailable': unavailable, 'max-surge': surge }
  }
  const onFailure = random.pick([
    {},
    {},
    {},
    { 'max-failures': 1 },
    { 'failure-policy': 'Abort', 'max-failures': 0 },
  ])
  const size = random.between(2, sim.isLarge ? 4 : 2)
  const hub = deployPlacement(sim, { size, settings: { ...budget(), ...onFailure } })
  const { store, picked, schedule, unschedule } = hub

  const retarget = () => store.patch(PLACEMENTS, web, { spec: { policy: pickN(picked().length) } })
  const release = () => hub.release(random.chance(0.25) ? random.pick(BAD_FATES) : 'well')
  const spoil = () => hub.spoil(random.pick(BAD_FATES))
  const onPicked = (action) => () => picked().length > 0 && action(random.pick(picked()))
  const swap = onPicked((binding) => [unschedule(binding), schedule()])
  return {
    release() {
      if (random.chance(0.25)) spoil()
      return random.chance(0.7) ? release() : swap()
    },
    disturbances: {
      release,
      'the snapshot fails on every cluster': spoil,
      'a cluster is swapped for another': swap,
      'scale up': () => [schedule(), retarget()],
      'scale down': onPicked((binding) => [unschedule(binding), retarget()]),
      'a cluster leaves the fleet': onPicked(({ metadata }) => {
        store.delete(BINDINGS, metadata)
        if (random.chance(0.7)) schedule()
      }),
      'a cluster dies': onPicked(({ spec }) => hub.dead.add(spec.targetCluster)),
      'a workload crashes': onPicked((binding) => [
        hub.sick.add(binding.spec.targetCluster),
        hub.lookAt(binding),
      ]),
      'change the budget': () => {
        const { annotations } = objects.placement({ settings: budget() }).metadata
        store.patch(PLACEMENTS, web, { metadata: { annotations } })
      },
    },
    calm: () => checkPromptRepair(sim, hub),
    checkRest: () => checkPlacement(sim, hub),
    waysOut: listWaysOut(hub),
  }
}

/** A cluster that an old snapshot has visibly broken has nothing to lose, so one pass gives it the new one. */
export function checkPromptRepair(sim, { store, picked, latest }) {
  const isBroken = (binding) =>
    isReported(binding) && FATES[truthAbout(binding).fate].serves === false
  const isOutdated = ({ spec }) => spec.resourceSnapshotName !== latest()
  const listDue = () => picked().filter((binding) => isOutdated(binding) && isBroken(binding))
  const due = new Set(listDue().map(({ metadata }) => metadata.name))
  // A failure on the new snapshot may stop the rollout, and a reserved move, a backoff or an obstacle delay it.
  const mayBeStopped = picked().some((binding) => !isOutdated(binding) && !isWell(binding))
  const isDelayed = store
    .list(LEASES)
    .some(({ metadata }) =>
      /"(expiresAt|retryAt)"/.test(metadata.annotations?.['kube-headroom.dev/claim']),
    )
  if (due.size === 0 || mayBeStopped || isDelayed || sim.obstacle) return
  sim.count('checks for a prompt repair')
  sim.notify('hub')
  sim.clock.after(1000, () => {
    const left = listDue().find(({ metadata }) => due.has(metadata.name))
    if (left) sim.fail('held', `${left.metadata.name} is broken, and is kept from the new snapshot`)
  })
}

export function checkPlacement(sim, hub) {
  const { metadata, spec } = hub.store.get(PLACEMENTS, web)
  const limit = (name) => Number(metadata.annotations[setting(name)] ?? 0)
  const live = hub.live()
  const isCurrent = (binding) =>
    isPicked(binding) && binding.spec.resourceSnapshotName === hub.latest()
  const troubled = hub.store
    .list(BINDINGS)
    .filter(
      (binding) =>
        hub.dead.has(binding.spec.targetCluster) ||
        (binding.spec.resourceSnapshotName && !(isReported(binding) && isWell(binding))),
    )
  const isShort = hub.picked().length < spec.policy.numberOfClusters
  const hasNoRoom = limit('max-unavailable') === 0
  checkRest(sim, 'web', {
    isDone:
      live.every(isCurrent) && live.filter((one) => !isWell(one)).length <= limit('max-failures'),
    excuse: troubled.length > 0 || isShort || hasNoRoom,
  })

  const ledger = sim.ledgers.get('web')
  if (!ledger || ledger.verdict === 'Complete') return
  const message = renderMessage(ledger)
  const namesTrouble = () =>
    troubled.some((binding) => {
      const { targetCluster } = binding.spec
      const { reason } = FATES[truthAbout(binding).fate] ?? {}
      const said = isReported(binding) ? `[a-z ]*\\(${reason}` : 'has yet to report'
      return new RegExp(`${targetCluster} ${said}`).test(message)
    })
  const isTrue = { NoSpare: () => isShort, NoRoom: () => hasNoRoom }[ledger.reason] ?? namesTrouble
  if (!isTrue()) sim.fail('cause', `web gives a false cause, ${ledger.reason}: ${message}`)
}

function listWaysOut(hub) {
  const { store, picked } = hub
  const set = (field, value) => store.patch(PLACEMENTS, web, patchField(field, value))
  const raise = ({ field }) => set(field, 10)
  const missing = () => store.get(PLACEMENTS, web).spec.policy.numberOfClusters - picked().length
  return {
    AddMember: () => Array.from({ length: missing() }, () => hub.schedule()),
    LowerTarget: ({ field }) => set(field, picked().length),
    RaiseMaxFailures({ field }) {
      if (!field.endsWith('failure-policy')) return raise({ field })
      set(field, 'Continue')
      return raise({ field: `annotation ${setting('max-failures')}` })
    },
    RaiseMaxSurge: raise,
    RaiseMaxUnavailable: raise,
    ReleaseFix() {
      hub.sick.clear()
      hub.release()
    },
    /** The cluster is taken out of the fleet, and the scheduler picks another if it is short of one. */
    RepairMember({ member, command }) {
      const binding = command
        ? store.get(BINDINGS, {
            name: /^kubectl delete clusterresourcebindings\S+\/(\S+)$/.exec(command)[1],
          })
        : store.list(BINDINGS).find(({ spec }) => spec.targetCluster === member)
      hub.dead.delete(member)
      store.delete(BINDINGS, binding.metadata)
      if (missing() > 0) hub.schedule()
    },
  }
}
