import { cloneSet } from '../../../src/controllers/cloneset/index.ts'
import { V1BETA1 as SETS } from '../../../src/controllers/cloneset/schema.ts'
import { renderMessage } from '../../../src/engine/status/render.ts'
import { CONTROLLER_REVISIONS, PODS, VOLUME_CLAIMS } from '../../../src/kube/resources.ts'
import { EPOCH } from '../../fake/clock.ts'
import { isReady, later, readyCondition, reportPod, startKubelet } from '../kubelet.ts'
import { auditBudget, checkRest, DRIFT, share } from '../oracle.ts'
import { editField, readCommand } from './fields.ts'

const namespace = 'apps'
export const TIMEOUT = 'kube-headroom.dev/deletion-timeout-seconds'
export const MAX_FAILURES = 'kube-headroom.dev/max-failures'

const imageOf = (pod) => pod.spec.containers[0].image
export const isLive = (pod) => !pod.metadata.deletionTimestamp
const templateOf = (app, image) => ({
  metadata: { labels: { app } },
  spec: { nodeName: 'node', containers: [{ name: 'app', image }] },
})

export function deployCloneSets(sim, settings = {}) {
  const { main } = sim.deploy({
    ...settings,
    controllers: [cloneSet],
    clusters: [{ name: 'main', manage: ['cloneset'] }],
    resources: [SETS, PODS, CONTROLLER_REVISIONS, VOLUME_CLAIMS],
  })
  return main
}

/** Adds a set whose pods have long been available on `v1`, and audits it. */
export function addCloneSet(sim, store, name, { rolling, annotations = {}, ...spec }) {
  const template = templateOf(name, 'v1')
  const { metadata, apiVersion, kind } = store.create(SETS, {
    metadata: { namespace, name, annotations },
    spec: {
      ...spec,
      selector: { matchLabels: { app: name } },
      template,
      updateStrategy: { rollingUpdate: { partition: 0, ...rolling } },
    },
  })
  const revision = `${name}-first`
  const owned = (name) => ({
    namespace,
    name,
    labels: { ...template.metadata.labels, 'controller-revision-hash': revision },
    ownerReferences: [
      { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true },
    ],
  })
  const data = { spec: { template } }
  store.create(CONTROLLER_REVISIONS, { metadata: owned(revision), revision: 1, data })
  store.setStatus(SETS, metadata, { currentRevision: revision })
  for (let index = 0; index < spec.replicas; index++) {
    const pod = store.create(PODS, { metadata: owned(`${name}-${index}`), spec: template.spec })
    reportPod(store, pod, true, EPOCH - 600_000)
  }

  const edit = (spec) => store.patch(SETS, metadata, { spec })
  const set = {
    name,
    edit,
    get: () => store.get(SETS, metadata),
    pods: () => store.list(PODS).filter((pod) => pod.metadata.labels.app === name),
    release: (image) => edit({ template: templateOf(name, image) }),
    roll: (rollingUpdate) => edit({ updateStrategy: { rollingUpdate } }),
  }
  auditBudget(sim, store, [SETS, PODS], () => viewOf(set.get(), set.pods(), sim.clock.now))
  auditDeletions(sim, store, set)
  return set
}

/**
 * A Worker deletes a pod only if, at some time since its invocation began, the spec asked for
 * another image, for fewer pods, or for that pod to go.
 */
function auditDeletions(sim, store, set) {
  const past = []
  // A create that met a fault may still land, so a broken pod may go as one too many.
  let unanswered = 0
  // Nor can any pass know that one was answered, if its sender died before releasing it.
  const creators = []
  const countInDoubt = () => unanswered + creators.filter(({ isDead }) => isDead).length
  const { onFault } = sim
  sim.onFault = (request) => {
    if (request.method === 'POST' && request.path.includes('/pods')) unanswered++
    onFault?.(request)
  }
  store.observe([SETS, PODS], ({ resource, before, after, by }) => {
    const live = set.pods().filter(isLive)
    past.push({ spec: set.get()?.spec, count: live.length, latest: sim.invocations })
    if (by && resource === PODS && !before) creators.push(by)
    if (!by || resource !== PODS || !live.includes(before) || (after && isLive(after))) return
    const { name } = before.metadata
    const asksFor = ({ spec, count }) =>
      imageOf(spec.template) !== imageOf(before) ||
      count + (isReady(before) ? 0 : countInDoubt()) > spec.replicas ||
      spec.scaleStrategy?.podsToDelete?.includes(name)
    sim.count('pod deletions')
    if (!past.some((state) => state.latest >= by.id && asksFor(state)))
      sim.fail('deletion', `#${by.id} deleted ${name}, which nobody asked for`)
  })
}

/** How a set that only replaces its pods judges them. Another world may say otherwise. */
const PLAIN = {
  isCurrent: (pod, { template }) => imageOf(pod) === imageOf(template),
  serves: isReady,
  isOutsideCeiling: () => false,
}

export function viewOf({ metadata: { annotations = {} }, spec }, pods, now, traits = PLAIN) {
  const { isCurrent, serves, isOutsideCeiling } = traits
  const { replicas, minReadySeconds = 0, progressDeadlineSeconds = Infinity } = spec
  const { maxSurge, maxUnavailable } = spec.updateStrategy.rollingUpdate
  const surge = share(maxSurge, replicas, 'ceil')
  const unavailable = share(maxUnavailable, replicas, surge > 0 ? 'floor' : 'ceil')
  const live = pods.filter(isLive)
  const current = live.filter((pod) => isCurrent(pod, spec))
  const isOverdue = ({ metadata }) =>
    Date.parse(metadata.creationTimestamp) + progressDeadlineSeconds * 1000 <= now + DRIFT
  const failed = current.filter((pod) => !serves(pod, spec) && isOverdue(pod)).length
  const writtenOff = Math.min(failed, annotations[MAX_FAILURES] ?? 0)
  const lingers = ({ deletionTimestamp, deletionGracePeriodSeconds }) =>
    TIMEOUT in annotations &&
    now + DRIFT <
      Date.parse(deletionTimestamp) + (annotations[TIMEOUT] - deletionGracePeriodSeconds) * 1000
  const availableAt = (pod) =>
    minReadySeconds && Date.parse(readyCondition(pod).lastTransitionTime) + minReadySeconds * 1000
  return {
    floor: replicas - unavailable - Math.max(0, writtenOff - surge),
    ceiling: replicas + surge,
    members: pods.map((pod) => ({
      id: pod.metadata.name,
      counts: !isOutsideCeiling(pod, spec) && (isLive(pod) || lingers(pod.metadata)),
      availableAt: serves(pod, spec) ? availableAt(pod) : undefined,
      isSurplus:
        live.length > replicas + surge || (current.length > replicas && current.includes(pod)),
    })),
  }
}

export const BUDGETS = [
  { maxUnavailable: 1, maxSurge: 0 },
  { maxUnavailable: 0, maxSurge: 1 },
  { maxUnavailable: 1, maxSurge: 1 },
  { maxUnavailable: 0, maxSurge: '50%' },
  { maxUnavailable: '40%', maxSurge: 0 },
  { maxUnavailable: '40%', maxSurge: '10%' },
]

export function cloneSetWorld(sim) {
  const { random, clock } = sim
  const store = deployCloneSets(sim)
  const sets = (sim.isLarge && random.chance(0.2) ? ['web', 'api'] : ['web']).map((name) =>
    addCloneSet(sim, store, name, {
      replicas: random.between(1, sim.isLarge ? 5 : 2),
      rolling: random.pick(BUDGETS),
      minReadySeconds: random.pick([0, 0, 8]),
      progressDeadlineSeconds: random.pick([undefined, 15]),
      annotations: {
        ...(random.chance(0.3) && { [TIMEOUT]: '20' }),
        ...(random.chance(0.3) && { [MAX_FAILURES]: '2' }),
      },
    }),
  )
  startKubelet(sim, store)

  let releases = 1
  const release = (set) =>
    set.release(`v${++releases}${random.pick(['', '', '', '-crash', '-hang'])}`)
  const onSet = (action) => () => action(random.pick(sets))
  const onPod = (action) =>
    onSet((set) => {
      const pod = random.pick(set.pods().filter(isReady))
      if (pod) action(pod, set)
    })
  const crash = (pod) => reportPod(store, pod, false, clock.now, 'CrashLoopBackOff')
  return {
    release: () => sets.forEach(release),
    disturbances: {
      release: onSet(release),
      'roll back': onSet((set) => set.release('v1')),
      scale: onSet((set) => set.edit({ replicas: random.between(0, sim.isLarge ? 6 : 3) })),
      'change the budget': onSet((set) => set.roll(random.pick(BUDGETS))),
      partition: onSet((set) => set.roll({ partition: random.between(0, 2) })),
      pause: onSet((set) => {
        set.roll({ paused: true })
        if (random.chance(0.7))
          clock.after(random.between(0, 9000), () => set.roll({ paused: false }))
      }),
      'ask for a pod to go': onPod((pod, set) =>
        set.edit({ scaleStrategy: { podsToDelete: [pod.metadata.name] } }),
      ),
      'a pod is evicted': onPod((pod) => store.delete(PODS, pod.metadata)),
      'a pod crashes': onPod(crash),
      'a pod crashes and recovers': onPod((pod) =>
        later(sim, store, PODS, crash(pod), random.between(100, 9000), (crashed) =>
          reportPod(store, crashed, true, clock.now),
        ),
      ),
    },
    checkRest() {
      for (const set of sets) {
        checkCloneSet(sim, set)
        checkHistory(sim, store, set)
      }
    },
    waysOut: listWaysOut(sim, store, sets, (name) => templateOf(name, `v${++releases}`)),
  }
}

/** Each goes by the remedy's own words, so that a wrong field or command changes nothing. */
export function listWaysOut(sim, store, sets, nextTemplate) {
  const find = (name) => sets.find((set) => set.name === name)
  const edit =
    (value) =>
    ({ field }, name) =>
      editField(store, SETS, find(name).get(), field, (before) => value(before, name))
  const raise = edit((before = 0) => (typeof before === 'number' ? before + 6 : 7))
  return {
    Resume: edit(() => false),
    ReleaseFix: edit((_, name) => nextTemplate(name)),
    RaiseMaxUnavailable: raise,
    RaiseMaxSurge: raise,
    RaiseMaxFailures: edit((before = 0) => String(Number(before) + 6)),
    RepairMember({ command }, name) {
      const pod = store.get(PODS, readCommand(command, 'kubectl delete pods'))
      const { template } = find(name).get().spec
      if (imageOf(pod) === imageOf(template) && imageOf(pod).includes('crash'))
        sim.fail('way out', `"${command}" would only bring another pod that crashes`)
      store.delete(PODS, pod.metadata)
    },
    RollBack({ command }) {
      const { metadata, status } = store.get(SETS, readCommand(command, 'headroom undo cloneset'))
      const { data } = store.get(CONTROLLER_REVISIONS, { namespace, name: status.currentRevision })
      const { $patch: _, ...template } = data.spec.template
      if (/crash|hang/.test(imageOf(template)))
        sim.fail('way out', `"${command}" returns to ${imageOf(template)}, which was never good`)
      store.patch(SETS, metadata, { spec: { template } })
    },
  }
}

export function checkCloneSet(sim, set) {
  const { metadata, spec } = set.get()
  const { partition, paused } = spec.updateStrategy.rollingUpdate
  const live = set.pods().filter(isLive)
  const current = live.filter((pod) => imageOf(pod) === imageOf(spec.template))
  const broken = live.filter((pod) => !isReady(pod))
  const tolerated = Number(metadata.annotations?.[MAX_FAILURES] ?? 0)
  checkRest(sim, set.name, {
    isDone:
      current.length >= spec.replicas - partition &&
      live.length >= spec.replicas &&
      live.length <= spec.replicas + broken.length &&
      broken.length <= tolerated,
    // A broken pod of an older release is no excuse, unless the partition keeps it.
    excuse: paused || broken.some((pod) => partition > 0 || current.includes(pod)),
  })
  const { verdict, reason, holders } = sim.ledgers.get(set.name) ?? {}
  const isToBlame = ({ member, state }) =>
    !['down', 'starting', 'failed'].includes(state) ||
    broken.some((pod) => pod.metadata.name === member)
  const isTrue = reason === 'Paused' ? paused : verdict === 'Complete' || broken.length > 0
  if (!isTrue || !holders.every(isToBlame))
    sim.fail('stuck', `${set.name} names a false cause, ${reason}: ${JSON.stringify(holders)}`)
  checkStatusIsLedger(sim, set)
}

/** At rest, the newest release is the spec's, and its outcome fits the pods. Only it is under way. */
function checkHistory(sim, store, set) {
  const { spec, status } = set.get()
  const { metadata } = store.get(CONTROLLER_REVISIONS, { namespace, name: status.updateRevision })
  const stored = metadata.annotations?.['kube-headroom.dev/history']
  if (!stored && metadata.name === `${set.name}-first`) return
  const [latest, ...older] = JSON.parse(stored ?? '{"entries":[{}]}').entries
  const live = set.pods().filter(isLive)
  const isDone =
    live.length === spec.replicas &&
    live.every((pod) => isReady(pod) && imageOf(pod) === imageOf(spec.template))
  const { verdict } = sim.ledgers.get(set.name)
  const isTrue =
    latest.revision === status.updateRevision &&
    (latest.outcome === 'Complete' ||
      (!isDone && (latest.outcome === 'Failed') === (verdict === 'Failed'))) &&
    older.every(({ outcome }) => outcome !== 'Progressing')
  if (!isTrue) sim.fail('stuck', `the history of ${set.name} is false: ${stored}`)
}

export function checkStatusIsLedger(sim, set) {
  const { metadata, status } = set.get()
  const ready = status.conditions.find(({ type }) => type === 'Ready')
  const isTold = ready.message === renderMessage(sim.ledgers.get(set.name))
  if (!isTold || status.observedGeneration !== metadata.generation)
    sim.fail('stuck', `the status of ${set.name} is not its ledger: ${ready.message}`)
}
