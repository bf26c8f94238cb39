/** When the hub asks a registry, and what becomes of a rollout if that or the pass goes wrong. */
import { randomBytes } from 'node:crypto'
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { mergeMessages } from '../../src/engine/index.ts'
import { release } from '../fake/fleet.ts'
import { isRead } from '../fake/network.ts'
import { files, PullingFleet, startMockRegistry, toDigest } from '../fake/pulling.ts'
import { stage } from '../fake/workloads.ts'
import { configMap } from '../rig/fleet.ts'

async function start(options = {}) {
  const mock = await startMockRegistry()
  mock.push(files('v1'))
  const fleet = await PullingFleet.start(mock.source, options)
  mock.requests.length = 0
  return { mock, fleet }
}

const answer = (status) => (_, response) => response.writeHead(status).end()
const chunks = ({ hub }) => hub.all('ConfigMap').map(({ metadata }) => metadata.name)

describe('at rest', () => {
  test("a tick asks for the tag's digest and writes nothing, and nothing else asks at all", async () => {
    const { mock, fleet } = await start()
    await fleet.settle()
    await fleet.ledger()
    expect(mock.requests).toEqual([])
    expect((await fleet.hub.pull()).writes).toEqual([])
    expect(mock.requests.map(({ method, url }) => `${method} ${url}`)).toEqual([
      'HEAD /v2/web/manifests/prod',
    ])
  })

  test('a webhook that is merged with a poll still asks', () => {
    const poll = { cluster: 'hub', cause: 'poll', expiresAt: 1 }
    const webhook = { ...poll, cause: 'resync', pull: true }
    expect([mergeMessages(poll, webhook).pull, mergeMessages(webhook, poll).pull]).toEqual([
      true,
      true,
    ])
  })

  test('a registry that states no digest is followed all the same', async () => {
    const { mock, fleet } = await start()
    mock.intercept = ({ method }, response) => method === 'HEAD' && response.end()
    mock.push(files('v2'))
    await fleet.tick()
    expect(fleet.values()).toBe('v2 v2')
  })

  test('observe mode asks no registry', async () => {
    const mock = await startMockRegistry()
    await new PullingFleet(mock.source, { settings: { observe: true } }).hub.pull()
    expect(mock.requests).toEqual([])
  })
})

describe('a registry that fails', () => {
  test.each([
    [503, 'answers HTTP 503'],
    [429, 'answers HTTP 429'],
    [0, 'cannot be reached'],
  ])(
    'with %i is noted, stalls the rollout if it lasts, and is left alone between ticks',
    async (status, problem) => {
      const { mock, fleet } = await start()
      mock.intercept = status ? answer(status) : (_, response) => response.destroy()
      await fleet.tick()
      expect(fleet.ready).toMatch(new RegExp(`^True Complete: .*${problem}`))

      mock.requests.length = 0
      fleet.hub.wait(30)
      await fleet.settle()
      expect(fleet.ready).toMatch(/^False RegistryUnavailable: .*last good artifact stays in force/)
      expect(mock.requests).toEqual([])
      expect((await fleet.hub.pull()).writes).toEqual([])

      mock.intercept = undefined
      await fleet.tick()
      expect([fleet.values(), fleet.ready]).toEqual(['v1 v1', expect.not.stringContaining('pull')])
      expect(fleet.rollout.status.history.map(({ outcome }) => outcome)).toEqual(['Complete'])
    },
  )

  test('holds up no release that is under way, which still becomes the last good one', async () => {
    const stages = [stage('canary', 'a'), stage('prod', 'b', { approval: true })]
    const { mock, fleet } = await start()
    fleet.edit({ strategy: { stages } })
    mock.push(files('v2'))
    await fleet.tick()
    mock.intercept = answer(404)
    await fleet.tick()
    expect(fleet.ready).toMatch(/^False AwaitingApproval: .*the tag prod is not found/)

    fleet.approve()
    await fleet.settle()
    const { revision, lastGoodRevision, history } = fleet.rollout.status
    expect([fleet.values(), lastGoodRevision, history[0].outcome]).toEqual([
      'v2 v2',
      revision,
      'Complete',
    ])
    expect(fleet.ready).toMatch(/^False ArtifactNotFound/)
  })

  test('for one repository that hangs delays the pass once, and stops no other', async () => {
    const { mock, fleet } = await start()
    fleet.create({ source: { oci: { url: mock.source.replace('/web', '/slow') } } }, 'slow')
    mock.intercept = ({ url }) => url.includes('/slow/')
    mock.push(files('v2'))
    await fleet.tick()
    expect(fleet.values()).toBe('v2 v2')
    expect((await fleet.hub.ledger('slow')).message).toMatch(/gave no whole answer in 5 s/)
    expect(mock.requests.filter(({ url }) => url.includes('/slow/'))).toHaveLength(1)
  }, 60_000)

  test.each([
    [
      'a layer',
      (_, layer) => layer,
      (text) => text.replace('v2', 'v3'),
      'does not match that digest',
    ],
    ['a size', (_, layer) => layer, (text) => `${text}\n`, 'does not have its stated size'],
    ['a manifest', (manifest) => manifest, (text) => `${text} `, 'does not match that digest'],
  ])('by altering %s releases nothing, until it is mended', async (_, choose, alter, problem) => {
    const { mock, fleet } = await start()
    const digest = choose(mock.push(files('v2')), toDigest(files('v2')['app.yaml']))
    const original = mock.blobs.get(digest)
    mock.blobs.set(digest, alter(original))
    await fleet.tick()
    expect([fleet.values(), fleet.ready]).toEqual(['v1 v1', expect.stringContaining(problem)])
    mock.blobs.set(digest, original)
    await fleet.tick()
    expect(fleet.values()).toBe('v2 v2')
  })
})

describe('a change of the URL', () => {
  test("never joins the new spec to the old URL's content", async () => {
    const { mock, fleet } = await start()
    mock.intercept = answer(404)
    const overrides = [
      { target: { kind: 'ConfigMap', name: 'app' }, merge: { data: { value: 'mix' } } },
    ]
    fleet.edit({ source: { oci: { url: mock.source.replace('prod', 'next') } }, overrides })
    await fleet.settle()
    expect(fleet.ready).toMatch(/^False ArtifactNotFound: .*clusters are left as they are/)
    expect(fleet.values()).toBe('v1 v1')
  })

  test('away and back releases what the tag names now, and not what it used to', async () => {
    const { mock, fleet } = await start()
    fleet.edit({ source: null, ...release('inline') })
    await fleet.settle()
    expect(fleet.source).toBeUndefined()
    mock.push(files('v2'))
    fleet.edit({ source: { oci: { url: mock.source } }, manifests: null })
    await fleet.settle()
    expect([fleet.values(), fleet.rollout.status.history.length]).toEqual(['v2 v2', 3])
  })

  test.each([
    [{ source: { digest: `sha256:${'0'.repeat(64)}` } }, 'spec.source: needs either digest or oci'],
    [release('inline'), 'spec.source.oci: cannot stand beside spec.manifests'],
  ])('to %j beside it is refused', async (spec, problem) => {
    const { fleet } = await start()
    fleet.edit(spec)
    await fleet.settle()
    expect([fleet.values(), fleet.ready]).toEqual(['v1 v1', expect.stringContaining(problem)])
  })
})

describe('a slow pass never puts an older artifact back', () => {
  const step = fc.oneof(
    fc.constant({ push: true }),
    fc.record({ holdAt: fc.nat(24), pull: fc.boolean() }),
    fc.record({ holdAt: fc.nat(6), pull: fc.constant(true), isWrite: fc.constant(true) }),
    fc.record({ resume: fc.nat(3) }),
    fc.constant({ tick: true }),
  )

  test('wherever passes are held up or die, among pushes and ticks', async () => {
    const schedule = fc.array(step, { minLength: 12, maxLength: 16 })
    const property = fc.asyncProperty(schedule, async (steps) => {
      const { mock, fleet } = await start()
      fleet.hub.passesRace = true
      const artifacts = [mock.latest]
      const held = []
      for (const { push, tick, holdAt, pull, isWrite, resume } of steps) {
        if (push) artifacts.push(mock.push(files(`v${artifacts.length + 1}`)))
        if (tick) await fleet.tick()
        if (resume !== undefined) await held.splice(resume % held.length, 1)[0]?.finish()
        if (holdAt === undefined) continue
        let requests = 0
        const isHeld = (request) => !(isWrite && isRead(request)) && requests++ === holdAt
        const pass = await fleet.hub.passUntil(isHeld, { pull }).catch(unlessItEnded)
        if (pass) held.push(pass)
      }
      // What the dead passes have reserved lapses.
      fleet.hub.wait(60)
      await fleet.tick()
      expect(fleet.values()).toBe(`v${artifacts.length} v${artifacts.length}`)

      const trace = ({ store }, read) =>
        store.history.flatMap(({ after }) => (after && read(after)) ?? [])
      const pulled = trace(fleet.hub, ({ status }) => status?.source?.artifact)
      expectRising(pulled.map((artifact) => artifacts.indexOf(artifact)))
      for (const member of Object.values(fleet.members))
        expectRising(
          trace(member, ({ data }) => data?.value).map((value) => Number(value.slice(1))),
        )
    })
    await fc.assert(property, { seed: 1, numRuns: 25 })
  }, 120_000)

  const expectRising = (numbers) => expect(numbers).toEqual(numbers.toSorted((a, b) => a - b))
  const unlessItEnded = ({ message }) => void expect(message).toMatch(/ended without sending/)

  test("held at the registry's answer", async () => {
    const { mock, fleet } = await start()
    const older = mock.push(files('v2'))
    const [asked, answered] = [Promise.withResolvers(), Promise.withResolvers()]
    mock.intercept = () => {
      mock.intercept = undefined
      asked.resolve()
      return answered.promise
    }
    const slow = fleet.hub.pull()
    await asked.promise
    mock.push(files('v3'))
    await fleet.tick()
    answered.resolve(false)
    expect(JSON.stringify((await slow).writes)).not.toContain(older)
    await fleet.settle()
    expect(fleet.values()).toBe('v3 v3')
  })
})

describe('the chunks', () => {
  test('of a large artifact are stored over several passes, with no further tick', async () => {
    const { mock, fleet } = await start({ spec: { paused: true } })
    const maps = Array.from({ length: 13 }, (_, n) =>
      configMap('default', `m${n}`, { noise: randomBytes(540_000).toString('base64') }),
    )
    const artifact = mock.push({ 'all.json': JSON.stringify(maps) })
    await fleet.hub.pull()
    expect(fleet.source.artifact).not.toBe(artifact)
    await fleet.hub.drain()
    expect([fleet.source.artifact, chunks(fleet).length]).toEqual([artifact, 14])
  }, 60_000)

  test('are kept while only the status names them, and collected once nothing does', async () => {
    const mock = await startMockRegistry()
    mock.push(files('v1'))
    // The hub stores no revision for a spec that it refuses.
    const fleet = await PullingFleet.start(mock.source, { spec: { dependsOn: ['absent'] } })
    const [first] = chunks(fleet)
    for (const value of ['v1', 'v2']) {
      mock.push(files(value))
      await fleet.tick()
      fleet.hub.wait(300)
      await fleet.settle()
      expect(chunks(fleet).map((name) => name === first)).toEqual([value === 'v1'])
    }
  })

  test('are pulled again if somebody deletes them', async () => {
    const { fleet } = await start()
    const before = chunks(fleet)
    fleet.hub.delete('ConfigMap', before[0])
    await fleet.tick()
    expect([chunks(fleet), fleet.rollout.status.history.length]).toEqual([before, 1])
  })

  test('that the hub refuses are named as the cause', async () => {
    const { mock, fleet } = await start()
    fleet.hub.fail({ verb: 'create', kind: 'ConfigMap' }, 403, 'no right to create')
    mock.push(files('v2'))
    await fleet.tick()
    expect(fleet.ready).toMatch(/^False PullFailed: .*no right to create.*headroom doctor/)
    fleet.hub.heal()
    await fleet.tick()
    expect(fleet.values()).toBe('v2 v2')
  })

  test('that never land stall the rollout', async () => {
    const { mock, fleet } = await start()
    fleet.hub.fail(
      ({ verb, kind, isDryRun }) => verb === 'create' && kind === 'ConfigMap' && !isDryRun,
      500,
    )
    mock.push(files('v2'))
    await fleet.tick()
    fleet.hub.wait(180)
    await fleet.tick()
    expect(fleet.ready).toMatch(/^False PullFailed/)
  })
})
