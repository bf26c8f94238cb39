/** What the API says of each of a fleet's clusters, and what the dashboard makes of that. */
import { expect, test } from 'vitest'
import { rolloutSchema } from '../../src/protocol/api.ts'
import { listFleetCells } from '../../src/worker/dashboard/browser/model/cells.ts'
import { judgeRollout } from '../../src/worker/dashboard/browser/model/rollouts.ts'
import { Fleet, settledFleet } from '../fake/fleet.ts'
import { stage, WorkloadFleet } from '../fake/workloads.ts'
import { onClusters } from '../rig/fleet.ts'

/** The rollout's label, and then each cluster's. */
async function show(fleet) {
  const rollout = rolloutSchema.parse(await fleet.ledger())
  const cells = listFleetCells(rollout, () => undefined)
  return [judgeRollout(rollout, cells).label, ...cells.map(({ label }) => label)]
}

test('clusters that a first release has yet to reach are listed, with no revision', async () => {
  const stages = [stage('canary', 'a'), stage('prod', 'b', { approval: true })]
  const fleet = new Fleet({ a: {}, b: {}, c: {} }, { strategy: { stages } })
  await fleet.settle()
  const { revision, clusters } = await fleet.ledger()
  expect(clusters).toMatchObject([
    { name: 'a', stage: 'canary', revision, state: 'available' },
    { name: 'b', stage: 'prod', revision: null, state: 'absent' },
    { name: 'c', stage: '(rest)', revision: null, state: 'absent' },
  ])
  expect(await show(fleet)).toEqual([
    'Needs approval',
    'Healthy',
    'Needs approval',
    'Not installed',
  ])
})

test('a spec that is refused hides nothing of what the clusters run', async () => {
  const fleet = await settledFleet(2)
  const { revision } = await fleet.ledger()
  fleet.edit({ strategy: { maxUnavailable: 'many' } })
  const { clusters, history } = await fleet.ledger()
  expect([...clusters, ...history].map((one) => one.revision)).toEqual([
    revision,
    revision,
    revision,
  ])
  expect(await show(fleet)).toEqual(['Stalled', 'Left as it is', 'Left as it is'])
})

test('a mass removal names the clusters that would lose it, and its own command', async () => {
  const fleet = await settledFleet(3)
  fleet.edit({ clusterSelector: onClusters('a') })
  expect(await show(fleet)).toEqual(['Needs approval', 'Healthy', 'To be removed', 'To be removed'])
  expect((await fleet.ledger()).approvals).toMatchObject([
    { command: expect.stringMatching(/^headroom approve web --removal --revision web-/) },
  ])
})

test('a release that was rolled back needs attention, though every cluster is healthy', async () => {
  const world = await WorkloadFleet.start('ab', { strategy: { onFailure: 'Undo' } })
  world.broken.add('v2 in a')
  await world.release('v2')
  await world.after(700)
  await world.after(700)
  expect(await show(world)).toEqual(['Rolled back', 'Healthy', 'Healthy'])
})
