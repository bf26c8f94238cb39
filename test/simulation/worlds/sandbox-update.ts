/** Ops over the sandboxes of one namespace, whose users delete, relabel and pause them meanwhile. */
import { sandboxUpdate } from '../../../src/controllers/sandbox-update/index.ts'
import { OUR_OPS, SANDBOXES, UPSTREAM_OPS } from '../../../src/controllers/sandbox-update/schema.ts'
import { renderMessage } from '../../../src/engine/status/render.ts'
import { FAILS_AT, nextSandboxStatus } from '../../rig/sandbox-controller.ts'
import { isInFlight, upgradeOf, withImage } from '../../rig/sandbox-updates.ts'
import { later } from '../kubelet.ts'
import { auditBudget, checkRest, DRIFT, share } from '../oracle.ts'
import { patchField } from './fields.ts'

export const OP_KINDS = [OUR_OPS, UPSTREAM_OPS]
const namespace = 'agents'
const LIMITS = [1, 1, 2, '50%']
const OP_LABEL = 'agents.kruise.io/update-ops'
const MISTYPED = { name: 'PORT', value: 8080 }

/** Where upstream's kind keeps what ours has under `updateStrategy`. */
const ANNOTATIONS = {
  failurePolicy: 'kube-headroom.dev/failure-policy',
  maxFailures: 'kube-headroom.dev/max-failures',
  progressDeadlineSeconds: 'kube-headroom.dev/progress-deadline-seconds',
}

const markOn = ({ metadata }) => metadata.labels?.[OP_LABEL]
const imageIn = (template) => template.spec.containers[0].image
const kindOf = ({ apiVersion }) => OP_KINDS.find(({ group }) => apiVersion.startsWith(group))
const listOps = (store) =>
  store.resources.filter((r) => OP_KINDS.includes(r)).flatMap((r) => store.list(r))
const findOp = (store, name) => listOps(store).find(({ metadata }) => metadata.name === name)
const isLive = (op) =>
  op && !op.metadata.deletionTimestamp && !['Completed', 'Failed'].includes(op.status?.phase)
const isSettled = ({ metadata, status }) => status?.observedGeneration === metadata.generation
const readSetting = ({ metadata, spec }, name) =>
  spec.updateStrategy?.[name] ?? metadata.annotations?.[ANNOTATIONS[name]]

/**
 * Follows each upgrade that a Worker starts, by the Sandbox controller's own account of it, and
 * checks the rules that an op's starts must keep. Returns the upgrades.
 */
export function auditUpgrades(sim, store) {
  const upgrades = []
  const findLatest = ({ metadata }) => upgrades.findLast(({ uid }) => uid === metadata.uid)

  function judgeStart(name, by) {
    const op = findOp(store, name)
    if (!isLive(op)) return
    const other = upgrades.find((one) => one.op !== name && isLive(findOp(store, one.op)))
    if (other) sim.fail('turn', `#${by.id} started an upgrade for ${name} while ${other.op} runs`)

    const aborts = readSetting(op, 'failurePolicy') === 'Abort'
    const tolerated = aborts ? 0 : Number(readSetting(op, 'maxFailures') ?? Infinity)
    // A failure that came after the invocation began may have come after its read.
    const known = upgrades.filter((one) => one.op === name && one.brokenAfter < by.id).length
    if (known > tolerated)
      sim.fail('failures', `#${by.id} went on with ${name} after ${known} failures`)
    if (known > 0) sim.count('starts after a failure')
  }

  store.observe([SANDBOXES], ({ before, after, by }) => {
    if (by && after?.spec.template.spec.containers[0].env)
      sim.fail('undecodable', `#${by.id} wrote a template that Go cannot read`)
    if (by && before && after && markOn(after) && markOn(after) !== markOn(before)) {
      judgeStart(markOn(after), by)
      const { name, uid } = after.metadata
      upgrades.push({ op: markOn(after), name, uid })
      return
    }
    const upgrade = !by && findLatest(after ?? before)
    if (!upgrade || !after || after.status.phase === 'Failed') return
    // A failed step is run again after an edit, and is in flight until that has ended.
    const hasFailed = isSettled(after) && upgradeOf(after)?.reason.endsWith('Failed')
    if (!hasFailed) upgrade.brokenAfter = undefined
    else upgrade.brokenAfter ??= sim.invocations
  })
  return upgrades
}

/** The limit is on an op's upgrades in flight, less those that are past their deadline. */
function viewOp(op, sandboxes, now) {
  if (!op) return undefined
  const deadline = Number(readSetting(op, 'progressDeadlineSeconds') ?? Infinity) * 1000
  const startedAt = ({ metadata }) =>
    JSON.parse(metadata.annotations['kube-headroom.dev/upgrade']).at
  const holdsSlot = (sandbox) =>
    markOn(sandbox) === op.metadata.name &&
    isInFlight(sandbox) &&
    sandbox.status.phase !== 'Failed' &&
    now + DRIFT < startedAt(sandbox) + deadline
  const { maxUnavailable } = op.spec.updateStrategy
  return {
    floor: sandboxes.length - share(maxUnavailable, sandboxes.length, 'ceil'),
    ceiling: sandboxes.length,
    members: sandboxes.map((sandbox) => ({
      id: sandbox.metadata.name,
      availableAt: holdsSlot(sandbox) ? undefined : 0,
    })),
  }
}

export function startSandboxController(sim, store) {
  const slowest = sim.random.pick([300, 4000])
  const step = (sandbox) => {
    const status = nextSandboxStatus(sandbox, sim.clock.now)
    if (status) store.setStatus(SANDBOXES, sandbox.metadata, status)
  }
  store.observe([SANDBOXES], ({ after }) => {
    if (after) later(sim, store, SANDBOXES, after, sim.random.between(50, slowest), step)
  })
}

export function sandboxUpdateWorld(sim) {
  const { random, clock } = sim
  const { main: store } = sim.deploy({
    controllers: [sandboxUpdate],
    clusters: [{ name: 'main', manage: ['sandbox-update'] }],
    resources: [...OP_KINDS, SANDBOXES],
  })
  const upgrades = auditUpgrades(sim, store)
  let [boxes, ops] = [0, 0]
  const addSandbox = () => {
    const annotations = random.chance(0.15) ? { [FAILS_AT]: 'PostUpgrade' } : undefined
    const metadata = { namespace, name: `box-${boxes++}`, annotations }
    const sandbox = store.create(SANDBOXES, { metadata, spec: { template: withImage('v1') } })
    return store.setStatus(SANDBOXES, metadata, nextSandboxStatus(sandbox, clock.now))
  }
  const addOp = (flaw = random.pick(['', '', '', '', '-crash', '-crash', '-hang'])) => {
    // A later op sorts first, so in a tie of timestamps the queue changes under a running pass.
    const name = `op-${100 - ++ops}`
    const kind = random.pick(OP_KINDS)
    const patch = withImage(`v${ops + 1}${flaw}`)
    if (flaw && random.chance(0.1)) patch.spec.containers[0].env = [MISTYPED]
    const settings = {
      ...random.pick([{}, { failurePolicy: 'Abort' }, { maxFailures: 1 }]),
      ...random.pick([{}, { progressDeadlineSeconds: 40 }]),
    }
    const isOurs = kind === OUR_OPS
    const annotated = Object.entries(settings).map(([key, to]) => [ANNOTATIONS[key], String(to)])
    const maxUnavailable = sim.isLarge ? random.pick(LIMITS) : 1
    const { metadata } = store.create(kind, {
      metadata: {
        namespace,
        name,
        annotations: isOurs ? undefined : Object.fromEntries(annotated),
      },
      spec: {
        selector: {},
        patch,
        stateFilter: { states: ['Running', 'Paused'] },
        updateStrategy: { maxUnavailable, ...(isOurs && settings) },
      },
    })
    auditBudget(sim, store, [kind, SANDBOXES], () =>
      viewOp(store.get(kind, metadata), store.list(SANDBOXES), clock.now),
    )
  }
  const untouched = new Set(
    Array.from(
      { length: random.between(2, sim.isLarge ? 5 : 2) },
      () => addSandbox().metadata.name,
    ),
  )
  startSandboxController(sim, store)

  const meddle = (action) => (sandbox) => {
    untouched.delete(sandbox.metadata.name)
    action(sandbox.metadata)
  }
  const remove = meddle((metadata) => store.delete(SANDBOXES, metadata))
  const finish = meddle((metadata) => store.setStatus(SANDBOXES, metadata, { phase: 'Failed' }))
  const stripLabels = meddle((metadata) =>
    store.patch(SANDBOXES, metadata, { metadata: { labels: null } }),
  )
  if (random.chance(0.4))
    startReaper(sim, store, random.pick([remove, remove, finish, stripLabels]))

  const onAny = (list, action) => () => list().length > 0 && action(random.pick(list()))
  const onAnyOp = (action) => onAny(() => listOps(store), action)
  const onAnySandbox = (action) => onAny(() => store.list(SANDBOXES), action)
  const editOp = (name, changes) => {
    const op = findOp(store, name)
    if (op) store.patch(kindOf(op), op.metadata, changes)
  }
  return {
    release() {
      addOp()
      if (random.chance(0.85)) return
      // A second op comes in the same second, while the first write to the first is on its way.
      const { latency } = sim.weather
      const fate = { lands: [Math.min(random.between(8, 24) * latency, 9000)], wait: 1 }
      sim.script.push({ pattern: /PATCH .*sandboxupdateops\/op-99$/, fate })
      clock.after(Math.min(12 * latency, 900), () => [addOp(), sim.notify('main')])
    },
    disturbances: {
      'another op': () => addOp(),
      'replace an op': onAnyOp((op) => [store.delete(kindOf(op), op.metadata), addOp()]),
      'change the budget': onAnyOp(({ metadata }) =>
        editOp(metadata.name, {
          spec: { updateStrategy: { maxUnavailable: random.pick(LIMITS) } },
        }),
      ),
      pause: onAnyOp(({ metadata: { name } }) => {
        editOp(name, { spec: { paused: true } })
        if (random.chance(0.7))
          clock.after(random.between(0, 9000), () => editOp(name, { spec: { paused: false } }))
      }),
      'a sandbox comes': addSandbox,
      'a sandbox goes': onAnySandbox(remove),
      'a sandbox finishes': onAnySandbox(finish),
      'a sandbox loses its labels': onAnySandbox(stripLabels),
      'a sandbox is paused': onAnySandbox(
        meddle((metadata) => store.patch(SANDBOXES, metadata, { spec: { paused: true } })),
      ),
    },
    checkRest() {
      checkOps(sim, store, untouched)
      for (const op of listOps(store)) checkCause(sim, store, op, upgrades)
    },
    waysOut: listWaysOut(store, { editOp, addOp, untouched }),
  }
}

/** Does away with each sandbox soon after it has failed, and often before any pass has seen that. */
function startReaper(sim, store, reap) {
  const reaped = new Set()
  store.observe([SANDBOXES], ({ after }) => {
    if (!after || reaped.has(after.metadata.uid) || !upgradeOf(after)?.reason.endsWith('Failed'))
      return
    reaped.add(after.metadata.uid)
    later(sim, store, SANDBOXES, after, sim.random.pick([1, 1, 3000]), reap)
  })
}

function listWaysOut(store, { editOp, addOp, untouched }) {
  const set = (value) => (remedy, name) => editOp(name, patchField(remedy.field, value))
  const runDelete = ({ command }) => {
    const [, type, name] = /^kubectl delete (\S+)\/(\S+) -n agents$/.exec(command)
    const kind = store.resources.find(({ plural, group }) => type === `${plural}.${group}`)
    untouched.delete(name)
    store.delete(kind, { namespace, name })
  }
  const recreate = (remedy) => [runDelete(remedy), addOp('')]
  return {
    AwaitOp: () => false,
    AwaitUpgrades: () => false,
    DeleteOp: runDelete,
    RaiseMaxUnavailable: set(100),
    RecreateOp: recreate,
    RepairMember: runDelete,
    ReplaceOp: recreate,
    Resume: set(false),
    SetProgressDeadline: set(40),
  }
}

/** `untouched` names the sandboxes that no op had any reason to skip. */
export function checkOps(sim, store, untouched) {
  const ops = listOps(store)
  const sandboxes = store.list(SANDBOXES)
  const changes = store.history.filter(({ resource }) => resource === SANDBOXES)
  const isBad = (sandbox) =>
    /crash|hang/.test(imageIn(sandbox.spec.template)) || sandbox.metadata.annotations?.[FAILS_AT]
  const hasHad = (name, image) =>
    changes.some(
      ({ after }) =>
        after?.metadata.name === name &&
        after.status?.phase === 'Running' &&
        isSettled(after) &&
        imageIn(after.spec.template) === image,
    )
  const wasTroubled = changes.some(
    ({ after }) => !after || after.status?.phase === 'Failed' || isBad(after),
  )
  for (const { metadata, spec } of ops) {
    if (metadata.deletionTimestamp) sim.fail('stuck', `${metadata.name} keeps its finalizer`)
    checkRest(sim, metadata.name, {
      isDone: sandboxes.every(
        ({ metadata: { name } }) => !untouched.has(name) || hasHad(name, imageIn(spec.patch)),
      ),
      excuse:
        wasTroubled || ops.some((op) => op.spec.paused || op.spec.patch.spec.containers[0].env),
    })
  }
  for (const sandbox of sandboxes) {
    if (markOn(sandbox) && !findOp(store, markOn(sandbox)))
      sim.fail('leftover', `${sandbox.metadata.name} is still marked by ${markOn(sandbox)}`)
  }
}

/** What an op at rest says must be what really holds it. */
function checkCause(sim, store, op, upgrades) {
  const { name } = op.metadata
  const ledger = sim.ledgers.get(name)
  if (!ledger) return
  const message = renderMessage(ledger)
  const own = upgrades.filter((one) => one.op === name)
  const broken = own.filter(({ brokenAfter }) => brokenAfter !== undefined)
  const isStuckInFlight = ({ member }) =>
    isInFlight(store.get(SANDBOXES, { namespace, name: member }))
  const namesFailures = () => broken.every((one) => message.includes(`${one.name} (`))
  const isTrue = {
    Complete: () => broken.length === 0,
    Paused: () => op.spec.paused,
    InvalidSpec: () => op.spec.patch.spec.containers[0].env && message.includes('env[0].value'),
    Queued: () =>
      listOps(store).some(
        (one) => one !== op && isLive(one) && message.includes(`/${one.metadata.name},`),
      ),
    NotStarting: () => ledger.holders.every(isStuckInFlight),
    SandboxesFailed: namesFailures,
    Aborted: () => readSetting(op, 'failurePolicy') === 'Abort' && namesFailures(),
    TooManyFailures: () => readSetting(op, 'maxFailures') && namesFailures(),
  }[ledger.reason]
  if (!isTrue?.()) sim.fail('cause', `${name} gives a false cause, ${ledger.reason}: ${message}`)
}
