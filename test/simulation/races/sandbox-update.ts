/** Two ops that are created in the same second, and ops whose sandboxes fail or hang. */
import { sandboxUpdate } from '../../../src/controllers/sandbox-update/index.ts'
import {
  FINALIZER,
  OUR_OPS,
  SANDBOXES,
  UPSTREAM_OPS,
} from '../../../src/controllers/sandbox-update/schema.ts'
import { withImage } from '../../rig/sandbox-updates.ts'
import { PROMPT } from '../faults.ts'
import { comeToRest } from '../rest.ts'
import { patchField } from '../worlds/fields.ts'
import { auditUpgrades, OP_KINDS, startSandboxController } from '../worlds/sandbox-update.ts'
import { answeredAfter, dies, landsAfter, REFUSED } from './script.ts'

const namespace = 'agents'

async function deploySandboxes(sim, names) {
  const { main: store } = sim.deploy({
    controllers: [sandboxUpdate],
    clusters: [{ name: 'main', manage: ['sandbox-update'] }],
    resources: [...OP_KINDS, SANDBOXES],
    subrequests: 10_000,
  })
  auditUpgrades(sim, store)
  startSandboxController(sim, store)
  for (const name of names) {
    const metadata = { namespace, name, labels: { name } }
    store.create(SANDBOXES, { metadata, spec: { template: withImage('v1') } })
  }
  await sim.clock.run()
  // Timestamps have whole seconds.
  await sim.clock.run(1000 - (sim.clock.now % 1000))
  return store
}

/** An op that never ends, over the one sandbox of its own name. */
const addOp = (store, kind, name, paused = false) =>
  store.create(kind, {
    metadata: { namespace, name },
    spec: { selector: { matchLabels: { name } }, patch: withImage('v2-hang'), paused },
  })

const OP_WRITE = (name) => new RegExp(`PATCH .*sandboxupdateops/${name}$`)

/** A status that says Queued changes the version of its op, so the races have those refused. */
const STATUS_WRITE = (name) => new RegExp(`PATCH .*sandboxupdateops/${name}/status`)

export const SANDBOX_UPDATE_RACES = {
  'a pass is frozen after it has noted a start, and the op fails meanwhile': async (
    sim,
    { next, pass },
  ) => {
    const store = await deploySandboxes(sim, ['a', 'b'])
    const updateStrategy = { maxFailures: 0, progressDeadlineSeconds: 20 }
    const spec = { selector: {}, patch: withImage('v2-hang'), updateStrategy }
    const { metadata } = store.create(OUR_OPS, { metadata: { namespace, name: 'up' }, spec })
    await pass(5000)
    store.patch(OUR_OPS, metadata, { spec: { updateStrategy: { maxUnavailable: 2 } } })
    next(OP_WRITE('up'), answeredAfter(40_000))
    await pass(20_000)
    await pass()
    return () =>
      store.get(SANDBOXES, { namespace, name: 'b' }).metadata.generation > 1 &&
      sim.fail('failures', 'b was started after its op had failed')
  },

  'a pass dies as it starts a sandbox, which fails and is deleted before the next': async (
    sim,
    { next, pass },
  ) => {
    const store = await deploySandboxes(sim, ['a', 'b'])
    const spec = { selector: {}, patch: withImage('v2-crash'), updateStrategy: { maxFailures: 0 } }
    store.create(OUR_OPS, { metadata: { namespace, name: 'up' }, spec })
    next(/PATCH .*sandboxes\/a/, dies(1))
    await pass(60_000)
    store.delete(SANDBOXES, { namespace, name: 'a' })
  },

  'the last sandbox of an op hangs, and its user takes any offer of more room': async (sim) => {
    const store = await deploySandboxes(sim, ['a'])
    const { metadata } = addOp(store, OUR_OPS, 'a')
    await comeToRest(sim)
    const { reason, remedies } = sim.ledgers.get('a')
    if (reason !== 'NotStarting') sim.fail('cause', `a hanging upgrade is called ${reason}`)
    const offer = remedies.find(({ action }) => action === 'RaiseMaxUnavailable')
    const { moves } = sim
    if (offer) store.patch(OUR_OPS, metadata, patchField(offer.field, 100))
    return () => offer && sim.moves === moves && sim.fail('way out', 'more room moved nothing')
  },

  'an op is created, and runs, while the finalizer of another is on its way': async (
    sim,
    { next, pass },
  ) => {
    const store = await deploySandboxes(sim, ['a', 'b'])
    addOp(store, OUR_OPS, 'b')
    next(OP_WRITE('b'), landsAfter(2000))
    await pass(100)
    addOp(store, OUR_OPS, 'a')
    next(STATUS_WRITE('b'), REFUSED)
    await pass()
  },

  'an op asks for the turn while one behind it is taking it': async (sim, { next, pass }) => {
    const store = await deploySandboxes(sim, ['a', 'b'])
    addOp(store, OUR_OPS, 'b')
    next(OP_WRITE('b'), landsAfter(300))
    next(OP_WRITE('b'), landsAfter(2000))
    await pass(100)
    // This pass has seen b without the finalizer, and so puts a first.
    addOp(store, OUR_OPS, 'a')
    next(STATUS_WRITE('b'), REFUSED)
    next(OP_WRITE('a'), landsAfter(500))
    await pass(100)
  },

  'two ops of different groups ask for the turn between the lists of two passes': async (
    sim,
    { next, pass },
  ) => {
    const store = await deploySandboxes(sim, ['a', 'b'])
    const [a, b] = [addOp(store, UPSTREAM_OPS, 'a', true), addOp(store, OUR_OPS, 'b', true)]
    // Each pass lists our group and then upstream's, and sees the finalizer on only one of the ops.
    for (const fate of [PROMPT, landsAfter(500), landsAfter(500), PROMPT])
      next(/GET .*sandboxupdateops/, fate)
    next(OP_WRITE('a'), landsAfter(3000))
    for (const name of ['a', 'b', 'a']) next(STATUS_WRITE(name), REFUSED)
    await pass(100)
    await pass(100)
    const finalizers = [FINALIZER]
    store.patch(UPSTREAM_OPS, a.metadata, { metadata: { finalizers } })
    store.patch(OUR_OPS, b.metadata, { metadata: { finalizers } })
    await sim.clock.run(1000)
    store.patch(OUR_OPS, b.metadata, { spec: { paused: false } })
    await pass(4000)
    store.patch(UPSTREAM_OPS, a.metadata, { spec: { paused: false } })
  },
}
