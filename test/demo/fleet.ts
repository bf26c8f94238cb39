/** The fleet scene: a staged release across three clusters, a bad release, and an undo. */
import assert from 'node:assert/strict'
import { imagesOf } from '../rig/fleet.ts'
import { headroom } from '../rig/index.ts'

const BAD_RELEASE =
  '[{"op":"replace","path":"/spec/manifests/0/spec/template/spec/containers/0/image","value":"nginx:crash"}]'

export async function play({ plane, planes, title, say, kubectl, follow }) {
  const images = () => imagesOf(planes, 'shop', 'web')
  const reaches = (reason) => follow('FleetRollout', 'web', (rollout) => rollout.reason === reason)
  const run = async (...args) => {
    console.log(`  $ headroom ${args.join(' ')}`)
    const { code, stderr } = await headroom([...args, '--kubeconfig', plane.kubeconfig])
    assert.equal(code, 0, stderr)
  }
  // The ledger is computed on request, so it can be a moment ahead of the status that commands read.
  const recorded = (field, value) =>
    plane.kubectl([
      'wait',
      'fleetrollout/web',
      '--timeout=60s',
      `--for=jsonpath={${field}}=${value}`,
    ])

  title('A release across three clusters')
  say('The canary takes it and soaks. The other two wait for an approval.')
  await kubectl('apply', '-f', 'examples/fleet/web.yaml')
  await reaches('AwaitingApproval')
  assert.deepEqual(await images(), { hub: 'nginx:1.27', eu: null, us: null })
  await recorded('.status.stages[1].state', 'awaiting-approval')
  await run('approve', 'web')
  await reaches('Complete')
  await recorded('.status.updatedClusters', 3)

  say('A release whose pods crash stops at the canary, where the old pod still serves.')
  await kubectl('patch', 'fleetrollout/web', '--type=json', '-p', BAD_RELEASE)
  await reaches('TooManyFailures')
  assert.deepEqual(await images(), { hub: 'nginx:crash', eu: 'nginx:1.27', us: 'nginx:1.27' })

  say('An undo needs no soak and no approval.')
  await run('undo', 'web')
  await reaches('Complete')
  assert.deepEqual(await images(), { hub: 'nginx:1.27', eu: 'nginx:1.27', us: 'nginx:1.27' })
}
