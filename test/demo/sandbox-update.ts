/** The sandbox update scene: an upgrade fails on every sandbox, and a second one repairs them. */
import assert from 'node:assert/strict'
import { startSandboxController } from '../rig/sandbox-controller.ts'
import { OURS, sandboxesIn } from '../rig/sandbox-updates.ts'

const KIND = 'SandboxUpdateOps'

export async function play({ plane, title, say, kubectl, follow }) {
  // It is left running, for whoever goes on to try ops of their own.
  await startSandboxController(plane, { stepTakes: 300 })
  const space = sandboxesIn(plane, 'default')

  title('A batch upgrade in which every sandbox fails')
  await kubectl('apply', '-f', 'examples/sandbox-update/sandboxes.yaml')
  await space.settled()
  const audit = await space.audit(1)
  say('One may be in flight. A failed sandbox gives its slot back, so all five are tried.')
  await kubectl('apply', '-f', 'examples/sandbox-update/failing-hook.yaml')
  await follow(KIND, 'failing-hook', ({ verdict }) => verdict === 'Failed')
  const failing = space.op(OURS, 'failing-hook')
  assert.equal((await failing.reaches('SandboxesFailed')).failedReplicas, 5)
  assert.equal((await audit.finish()).peak, 1)
  const warnings = await failing.events('SandboxUpgradeFailed')
  assert.equal(warnings.length, 5)
  say('Each failure has its event:')
  for (const message of warnings.map((event) => event.message).sort())
    console.log(`    Warning  ${message}`)

  say('The same change with a hook that works retries them, two at a time.')
  const retry = await space.audit(2)
  await kubectl('apply', '-f', 'examples/sandbox-update/upgrade.yaml')
  await follow(KIND, 'upgrade', ({ verdict }) => verdict === 'Complete')
  assert.equal((await space.op(OURS, 'upgrade').reaches('Complete')).updatedReplicas, 5)
  assert.deepEqual((await retry.finish()).violations, [])
}
