/**
 * A week of releases, on three real control planes and a real registry: from a push, through a
 * rollback and a fix, to a window that opens. Then the commands that hold a fleet and take it back.
 */
import { createHmac, randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { across, configMap, deployment } from '../rig/fleet.ts'
import { headroom } from '../rig/headroom.ts'
import { temporaryFolder, until } from '../rig/processes.ts'
import { startReceiver } from '../rig/receiver.ts'
import { startRegistry } from '../rig/registry.ts'
import { eventually, everywhere, inTier, mapPath, useThreeClusters } from '../rig/three-clusters.ts'

const WEBHOOK_SECRET = randomBytes(24).toString('hex')
const fleet = useThreeClusters()
let registry
let hook
let slack

const run = (...args) => headroom(args, { env: { KUBECONFIG: fleet.hub.kubeconfig } })
async function succeed(...args) {
  const { code, stdout, stderr } = await run(...args)
  expect(code, stderr).toBe(0)
  return stdout
}
const readHistory = async (name) => JSON.parse(await succeed('history', name, '-o', 'json'))

function startWorker(interval) {
  const settings = { registries: [{ host: registry.host }], notify: [hook.entry, slack.entry] }
  const env = { ...hook.env, ...slack.env, HEADROOM_WEBHOOK_SECRET: WEBHOOK_SECRET }
  return fleet.startWorker({ settings, env, interval })
}

beforeAll(async () => {
  ;[registry, hook, slack] = await Promise.all([
    startRegistry(),
    startReceiver(),
    startReceiver({ format: 'slack' }),
  ])
})
afterAll(() => Promise.all([registry, hook, slack].map((server) => server?.stop())))

test('a push that crashes in its soak is rolled back, and its fix is approved and released in a window', {
  timeout: 300_000,
}, async () => {
  // No tick comes, so each step is set off by the webhook, by a change or by a deadline.
  await startWorker(3600)
  const shop = fleet.rollout('shop')
  const push = async (image, message) => {
    await registry.release('shop:prod', [deployment('default', image)], message)
    const signature = createHmac('sha256', WEBHOOK_SECRET).update('{}').digest('hex')
    const { ok } = await fetch(`${fleet.worker.url}/webhooks/resync?cluster=hub`, {
      method: 'POST',
      headers: { 'x-signature': `sha256=${signature}` },
      body: '{}',
    })
    expect(ok).toBe(true)
  }
  const setStages = (soakSeconds, schedule) => {
    const windows = [{ schedule, duration: '10m', timeZone: 'Asia/Tokyo' }]
    const stages = [
      { name: 'canary', clusterSelector: inTier('canary'), soakSeconds },
      { name: 'prod', approval: true, windows },
    ]
    return shop.edit({ strategy: { onFailure: 'Undo', stages } })
  }
  const inMinutes = (minutes) => Math.ceil(Date.now() / 60_000 + minutes) * 60_000
  const scheduleFor = (time) =>
    `${new Date(time).getUTCMinutes()} ${(new Date(time).getUTCHours() + 9) % 24} * * *`

  await push('shop:v1', 'Open the shop')
  await shop.create({ source: { oci: { url: registry.url('shop:prod') } } })
  const { revision: first } = await shop.reaches('Complete')
  await setStages(600, scheduleFor(inMinutes(120)))

  await push('shop:v2', 'Express checkout')
  await shop.reaches('StageSoaking')
  expect(await fleet.images('default')).toEqual({ ...everywhere('shop:v1'), hub: 'shop:v2' })
  await fleet.setReady('hub', 'default', 'shop:v2', false)
  const rolledBack = await shop.reaches('RolledBack')
  expect(await fleet.images('default')).toEqual(everywhere('shop:v1'))
  expect((await run('status', 'fleetrollout/shop', '--wait')).code).toBe(1)
  const told = await hook.receives('RolledBack', 'shop')
  expect(told).toMatchObject({
    revision: rolledBack.revision,
    command: expect.stringMatching(/^headroom /),
  })
  expect(told.message).toMatch(/hub.*no ready pod/)
  await slack.shows(first)

  await push('shop:v3', 'Express checkout, without the crash')
  await shop.reaches('StageSoaking')
  await setStages(1, scheduleFor(inMinutes(120)))
  const { command } = await hook.receives('AwaitingApproval', 'shop')
  const preview = await run('diff', 'shop')
  expect(preview.code).toBe(1)
  expect(preview.stdout).toMatch(/=== eu, us ===[\s\S]*^-.*image: shop:v1\n\+.*image: shop:v3$/m)
  expect(await succeed(...command.split(' ').slice(1))).toContain(
    'eu, us: update Deployment default/app',
  )
  await shop.reaches('OutsideWindow')

  const opensAt = inMinutes(0.1)
  await setStages(1, scheduleFor(opensAt))
  await shop.reaches('Complete', /./, 150_000)
  expect(await fleet.images('default')).toEqual(everywhere('shop:v3'))
  const inProd = (await shop.bindings()).filter(({ spec }) => spec.cluster !== 'hub')
  expect(inProd.map(({ spec }) => Date.parse(spec.changedAt) >= opensAt)).toEqual([true, true])

  const ended = { startedAt: expect.any(String), endedAt: expect.any(String) }
  expect(await readHistory('shop')).toMatchObject([
    { message: 'Express checkout, without the crash', outcome: 'Complete', ...ended },
    { message: 'Express checkout', outcome: 'RolledBack', returnedTo: first, ...ended },
    { message: 'Open the shop', outcome: 'Complete', revision: first, ...ended },
  ])
  expect(await succeed('history', 'shop')).toMatch(
    new RegExp(`RolledBack +Express checkout\n +Failed in hub .*\n +Went back to ${first}`),
  )
})

describe('by hand', () => {
  beforeAll(() => startWorker(1))
  const values = (name) => across(fleet.planes, mapPath('default', name), ({ data }) => data.value)
  function toFile(object) {
    const file = join(temporaryFolder(), 'release.json')
    writeFileSync(file, JSON.stringify(object))
    return file
  }
  const release = (name, value, ...flags) =>
    run(
      'release',
      name,
      '-f',
      toFile(configMap('default', name, { value })),
      '--message',
      `to ${value}`,
      ...flags,
    )

  test.concurrent('undo --to goes back several releases, and only once', async () => {
    for (const value of ['1', '2', '3', '4'])
      expect((await release('back', value, '--wait')).code).toBe(0)
    const { revision } = (await readHistory('back')).at(-1)
    await fleet.rollout('back').edit({ strategy: { stages: [{ name: 'all', approval: true }] } })
    const unknown = await run('undo', 'back', '--to', 'back-0123456789')
    expect([unknown.code, unknown.stderr]).toEqual([1, expect.stringContaining(revision)])

    await succeed('undo', 'back', '--to', revision.slice('back-'.length))
    await eventually(() => values('back'), everywhere('1'))
    expect(await succeed('undo', 'back', '--to', revision)).toContain('has been undone already')
    await fleet.rollout('back').reaches('Complete')
    expect((await readHistory('back')).slice(0, 2)).toMatchObject([
      { revision, message: 'to 1', outcome: 'Complete' },
      { message: 'to 4', outcome: 'Undone' },
    ])
  })

  test.concurrent('an undo of a pushed release holds until other content is pushed', async () => {
    const tagged = fleet.rollout('tagged')
    const push = (value, message) =>
      registry.release('tagged:prod', [configMap('default', 'tagged', { value })], message)
    await push('1')
    await tagged.create({ source: { oci: { url: registry.url('tagged:prod') } } })
    await tagged.reaches('Complete')
    await push('2')
    await until(async () => expect((await tagged.reaches('Complete')).history).toHaveLength(2))

    await succeed('undo', 'tagged')
    await tagged.reaches('Complete', /has been undone/)
    const artifact = await push('2', 'The same job, run again')
    await until(async () =>
      expect((await tagged.reaches('Complete')).source.artifact).toBe(artifact),
    )
    await fleet.worker.sweeps()
    expect(await values('tagged')).toEqual(everywhere('1'))
    for (const value of ['3', '2']) {
      await push(value)
      await eventually(() => values('tagged'), everywhere(value))
    }
  })

  test.concurrent('a release that was rolled back fails its job, and is repeated only by force', async () => {
    const base = toFile({ kind: 'FleetRollout', spec: { strategy: { onFailure: 'Undo' } } })
    const again = (...flags) =>
      run(
        'release',
        'forced',
        '-f',
        toFile(configMap('missing', 'forced', { value: '2' })),
        '--wait',
        ...flags,
      )
    await release('forced', '1', '--base', base, '--wait')
    expect((await again()).code).toBe(1)
    await fleet.rollout('forced').reaches('RolledBack')
    expect(await again()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('was rolled back'),
    })

    for (const { api } of fleet.planes)
      await api.create('/api/v1/namespaces', { metadata: { name: 'missing' } })
    expect((await again('--force')).code).toBe(0)
    expect((await readHistory('forced')).map(({ outcome }) => outcome)).toEqual([
      'Complete',
      'RolledBack',
      'Complete',
    ])
  })

  test('a freeze holds releases, new rollouts and drift in its clusters, and its way out lifts it', async () => {
    await release('cold', '1', '--wait')
    const frozen = await succeed(
      'freeze',
      '-l',
      'tier=prod',
      '--until',
      '2d',
      '--reason',
      'The <b>holidays</b>',
    )
    expect(frozen).toContain('Today that is eu, us.')
    await fleet.worker.sweeps(1)
    await fleet.eu.api.patch(mapPath('default', 'cold'), { data: { value: 'by hand' } })
    await Promise.all([release('cold', '2'), release('later', '1')])
    const { message, freezes } = await fleet.rollout('cold').reaches('Frozen')
    await fleet.rollout('later').reaches('Frozen')
    await fleet.worker.sweeps()
    expect(await values('cold')).toEqual({ hub: '2', eu: 'by hand', us: '1' })
    expect(await values('later')).toEqual({ hub: '1', eu: null, us: null })
    const explained = await run('explain', 'fleetrollout/cold')
    expect(explained.stdout).toContain(
      `Frozen in eu, us until ${freezes[0].until} (The <b>holidays</b>).`,
    )

    expect((await run('unfreeze', 'cold')).code).toBe(1)
    await fleet.follow(message)
    await eventually(() => values('cold'), everywhere('2'))
    await eventually(() => values('later'), everywhere('1'))
  })

  test.concurrent.for([
    [['--reason', 'x', '--until', 'Monday'], '--until: "Monday" must be a time with its zone'],
    [['--reason', 'x', '--until', '2099-01-04T08:00:00'], 'must be a time with its zone'],
    [['--reason', 'x', '--until', '2099-02-30'], 'must be a time with its zone'],
    [['--reason', 'x', '--until', '2020-01-01T00:00Z'], 'has passed already'],
    [['--until', '1h'], '--reason: is needed'],
    [['wbe', '--reason', 'x'], 'has no fleetrollout/wbe'],
  ])('freeze %j is refused by name', async ([args, words]) => {
    const { code, stderr } = await run('freeze', ...args)
    expect([code > 0, stderr]).toEqual([true, expect.stringContaining(words)])
  })
})
