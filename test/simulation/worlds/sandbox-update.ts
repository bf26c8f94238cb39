import { sandboxUpdate } from '../../../src/controllers/sandbox-update/index.ts'
import { OUR_OPS as OPS, SANDBOXES } from '../../../src/controllers/sandbox-update/schema.ts'
import { FAILS_AT, nextSandboxStatus } from '../../rig/sandbox-controller.ts'
import { isInFlight, withImage } from '../../rig/sandbox-updates.ts'
import { later } from '../kubelet.ts'
import { auditBudget, checkRest, DRIFT, share } from '../oracle.ts'

const namespace = 'agents'
const LIMITS = [1, 1, 2, '50%']

const opOf = ({ metadata }) => metadata.labels?.['agents.kruise.io/update-ops']
const imageOf = (template) => template.spec.containers[0].image

/** The limit is on an op's upgrades in flight, less those that are past their deadline. */
function viewOf(op, sandboxes, now) {
  if (!op) return undefined
  const { maxUnavailable, progressDeadlineSeconds = Infinity } = op.spec.updateStrategy
  const startOf = ({ metadata }) => JSON.parse(metadata.annotations['kube-headroom.dev/upgrade']).at
  const holdsSlot = (sandbox) =>
    opOf(sandbox) === op.metadata.name &&
    isInFlight(sandbox) &&
    now + DRIFT < startOf(sandbox) + progressDeadlineSeconds * 1000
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
    clusters: [{ name: 'main' }],
    resources: [OPS, SANDBOXES],
  })
  let [boxes, ops] = [0, 0]
  const addSandbox = () => {
    const annotations = random.chance(0.15) ? { [FAILS_AT]: 'PostUpgrade' } : undefined
    const metadata = { namespace, name: `box-${boxes++}`, annotations }
    const sandbox = store.create(SANDBOXES, { metadata, spec: { template: withImage('v1') } })
    return store.setStatus(SANDBOXES, metadata, nextSandboxStatus(sandbox, clock.now))
  }
  const addOp = () => {
    const name = `op-${++ops}`
    const image = `v${ops + 1}${random.pick(['', '', '', '', '-crash', '-hang'])}`
    const updateStrategy = {
      maxUnavailable: sim.isLarge ? random.pick(LIMITS) : 1,
      ...random.pick([{}, {}, { failurePolicy: 'Abort' }, { maxFailures: 1 }]),
      progressDeadlineSeconds: random.pick([undefined, 40]),
    }
    const stateFilter = { states: ['Running', 'Paused'] }
    const spec = { selector: {}, patch: withImage(image), stateFilter, updateStrategy }
    const { metadata } = store.create(OPS, { metadata: { namespace, name }, spec })
    auditBudget(sim, store, [OPS, SANDBOXES], () =>
      viewOf(store.get(OPS, metadata), store.list(SANDBOXES), clock.now),
    )
  }
  const untouched = new Set(
    Array.from(
      { length: random.between(2, sim.isLarge ? 5 : 2) },
      () => addSandbox().metadata.name,
    ),
  )
  startSandboxController(sim, store)

  const onAny = (resource, action) => () => {
    const object = random.pick(store.list(resource))
    if (object) action(object.metadata)
  }
  const editOp = (metadata, spec) =>
    store.get(OPS, metadata) && store.patch(OPS, metadata, { spec })
  return {
    release: addOp,
    disturbances: {
      'another op': addOp,
      'replace an op': onAny(OPS, (metadata) => {
        store.delete(OPS, metadata)
        addOp()
      }),
      'change the budget': onAny(OPS, (metadata) =>
        editOp(metadata, { updateStrategy: { maxUnavailable: random.pick(LIMITS) } }),
      ),
      pause: onAny(OPS, (metadata) => {
        editOp(metadata, { paused: true })
        if (random.chance(0.7))
          clock.after(random.between(0, 9000), () => editOp(metadata, { paused: false }))
      }),
      'a sandbox comes': addSandbox,
      'a sandbox goes': onAny(SANDBOXES, (metadata) => store.delete(SANDBOXES, metadata)),
      'a sandbox is paused': onAny(SANDBOXES, (metadata) => {
        untouched.delete(metadata.name)
        store.patch(SANDBOXES, metadata, { spec: { paused: true } })
      }),
    },
    checkRest: () => checkOps(sim, store, untouched),
  }
}

/** `untouched` names the sandboxes that no op had any reason to skip. */
export function checkOps(sim, store, untouched) {
  const ops = store.list(OPS)
  const sandboxes = store.list(SANDBOXES)
  const isBad = (sandbox) =>
    /crash|hang/.test(imageOf(sandbox.spec.template)) || sandbox.metadata.annotations?.[FAILS_AT]
  const hasHad = (name, image) =>
    store.history.some(
      ({ after }) =>
        after?.metadata.name === name &&
        after.status?.phase === 'Running' &&
        after.status.observedGeneration === after.metadata.generation &&
        imageOf(after.spec.template) === image,
    )
  const wasBad = store.history.some(
    ({ resource, after }) => resource === SANDBOXES && after && isBad(after),
  )
  for (const { metadata, spec } of ops) {
    if (metadata.deletionTimestamp) sim.fail('stuck', `${metadata.name} is never let go`)
    checkRest(sim, metadata.name, {
      isDone: sandboxes.every(
        ({ metadata: { name } }) => !untouched.has(name) || hasHad(name, imageOf(spec.patch)),
      ),
      excuse: wasBad || ops.some((op) => op.spec.paused),
    })
  }
  for (const sandbox of sandboxes) {
    if (opOf(sandbox) && !ops.some(({ metadata }) => metadata.name === opOf(sandbox)))
      sim.fail('leftover', `${sandbox.metadata.name} is still marked by ${opOf(sandbox)}`)
  }
}
