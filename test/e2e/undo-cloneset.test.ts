import { readFileSync, writeFileSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { connectDirectly } from '../../src/cli/connect/direct.ts'
import { openContexts } from '../../src/cli/connect/kubeconfig.ts'
import { undoCloneSet } from '../../src/cli/connect/undo-cloneset.ts'
import { cloneSetIn, templateOf } from '../rig/clonesets.ts'
import {
  borrowControlPlane,
  headroom,
  install,
  startHeadroom,
  startKubelet,
  until,
  writeKubeconfig,
} from '../rig/index.ts'

let plane
let kubelet
let worker

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane, ['cloneset'])
  kubelet = await startKubelet(plane)
  worker = await startHeadroom(plane, ['--manage', 'cloneset'])
})

afterAll(async () => {
  kubelet?.stop()
  await worker?.stop()
  await plane?.stop()
})

const undo = (words, kubeconfig = plane.kubeconfig) =>
  headroom(['undo', ...words.split(' ')], { env: { KUBECONFIG: kubeconfig } })
const refusal = (words, code = 1) => ({ code, stdout: '', stderr: expect.stringContaining(words) })
const listPodsOn = async (set, image) =>
  (await set.pods())
    .filter(({ spec }) => spec.containers[0].image === image)
    .map(({ metadata }) => metadata.uid)

/** A set of three that was complete on app:v1, and has one pod on a release that crashes. */
async function createCrashingSet(name, namespace = name) {
  const set = cloneSetIn(plane, name, { namespace })
  await set.create({ replicas: 3, updateStrategy: { maxUnavailable: 1 } })
  const { currentRevision } = await set.reaches('Complete')
  // With fields that the good template lacks, which a merge would leave behind.
  const template = templateOf(name, 'crash:v2')
  template.metadata.annotations = { release: 'bad' }
  template.spec.nodeSelector = { disk: 'fast' }
  await set.edit({ template })
  await until(async () => expect(await set.images()).toEqual({ 'app:v1': 2, 'crash:v2': 1 }))
  return { set, good: currentRevision }
}

describe.concurrent('headroom undo', () => {
  test('returns a crashing set to the very revision that was good, restarts no pod on it, and is safe to repeat', async () => {
    const { set, good } = await createCrashingSet('web', 'shop')
    const survivors = await listPodsOn(set, 'app:v1')
    const audit = await set.audit(2, 3)

    expect(await undo('cloneset/web -n shop')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`cloneset/web is returning to revision ${good}.`),
    })
    expect(await set.reaches('Complete')).toMatchObject({
      currentRevision: good,
      updateRevision: good,
    })
    expect(await listPodsOn(set, 'app:v1')).toEqual(expect.arrayContaining(survivors))
    expect(await audit.finish()).toMatchObject({ violations: [], created: 1 })
    const { metadata, spec } = await set.get()
    const revision = await plane.api.get(
      `/apis/apps/v1/namespaces/shop/controllerrevisions/${good}`,
    )
    expect({ ...spec.template, $patch: 'replace' }).toEqual(revision.data.spec.template)
    expect(spec.template).not.toHaveProperty('$patch')

    expect(await undo('cloneset/web -n shop')).toMatchObject(refusal(`on revision ${good} already`))
    expect((await set.get()).metadata.generation).toBe(metadata.generation)
  })

  test('--to returns to any revision that history lists, once, and history then tells of it', async () => {
    const set = cloneSetIn(plane, 'story')
    const saying = (text) => ({ annotations: { 'kubernetes.io/change-cause': text } })
    const release = (image, spec = {}) =>
      plane.api.patch(set.path, {
        metadata: saying(image),
        spec: { template: templateOf('story', image), ...spec },
      })
    const history = async () => {
      const args = ['history', 'cloneset/story', '-n', 'story', '-o', 'json']
      return JSON.parse((await headroom([...args, '--kubeconfig', plane.kubeconfig])).stdout)
    }
    await set.create({ replicas: 2 }, saying('app:v1'))
    const { updateRevision: first } = await set.reaches('Complete')
    await release('app:v2')
    const { updateRevision: second } = await set.reaches('Complete')
    await release('crash:v3', { progressDeadlineSeconds: 1 })
    await until(async () =>
      expect((await set.get()).status.conditions).toContainEqual(
        expect.objectContaining({ reason: 'ProgressDeadlineExceeded' }),
      ),
    )
    await set.edit({ progressDeadlineSeconds: null })

    expect(await undo('cloneset/story -n story --to absent')).toMatchObject(
      refusal(`, ${second}, ${first}`),
    )
    const toFirst = `cloneset/story -n story --to ${first.split('-').at(-1)}`
    expect(await undo(toFirst)).toMatchObject({ code: 0 })
    expect(await set.reaches('Complete')).toMatchObject({ currentRevision: first })
    const { generation } = (await set.get()).metadata
    expect(await undo(toFirst)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('already'),
    })
    expect((await set.get()).metadata.generation).toBe(generation)

    const times = { startedAt: expect.any(String), endedAt: expect.any(String) }
    expect(await history()).toMatchObject([
      { ...times, revision: first, message: 'app:v1', outcome: 'Complete' },
      { ...times, message: 'crash:v3', failedAt: expect.any(String), returnedTo: first },
      { ...times, revision: second, message: 'app:v2', outcome: 'Complete' },
      { ...times, revision: first, message: 'app:v1', outcome: 'Complete' },
    ])
  })

  test('does not write over an edit that came after its read, but reads again', async () => {
    const { set, good } = await createCrashingSet('raced')
    const connection = connectDirectly(openContexts({ kubeconfig: plane.kubeconfig })[0])
    let fixed
    const fetch = async (url, init) => {
      // Between the command's read and its write, somebody's fix rolls out and becomes the good revision.
      if (init.method === 'PATCH' && !fixed) {
        await set.release('app:v3')
        fixed = await set.reaches('Complete')
      }
      return connection.runtime.fetch(url, init)
    }
    const racing = { ...connection, runtime: { ...connection.runtime, fetch } }
    await expect(undoCloneSet(racing, 'raced', 'raced')).rejects.toThrow('already')
    expect(fixed.currentRevision).not.toBe(good)
    expect((await set.get()).spec.template.spec.containers[0].image).toBe('app:v3')
  })

  test("undoes a template that the controller refuses, in the context's own namespace", async () => {
    const set = cloneSetIn(plane, 'invalid')
    await set.create({ replicas: 2 })
    const { currentRevision } = await set.reaches('Complete')
    const pods = await listPodsOn(set, 'app:v1')
    await set.edit({ template: { spec: { containers: [] } } })
    await set.reaches('InvalidSpec')

    const kubeconfig = writeKubeconfig([plane])
    const config = JSON.parse(readFileSync(kubeconfig, 'utf8'))
    config.contexts[0].context.namespace = 'invalid'
    writeFileSync(kubeconfig, JSON.stringify(config))
    expect(
      await undo(`clonesets.apps.kruise.io/invalid --context ${plane.name}`, kubeconfig),
    ).toMatchObject({ code: 0 })
    expect(await set.reaches('Complete')).toMatchObject({ updateRevision: currentRevision })
    expect(await listPodsOn(set, 'app:v1')).toEqual(pods)
  })

  test('refuses a set whose only release crashes, and leaves it as it is', async () => {
    const set = cloneSetIn(plane, 'first')
    await set.create({ replicas: 1, image: 'crash:v1' })
    await set.reaches('MembersDown')
    expect(await undo('cloneset/first -n first')).toMatchObject(refusal('no earlier good revision'))
    expect((await set.get()).metadata.generation).toBe(1)
  })

  test('refuses a set that has never had a revision', async () => {
    const set = cloneSetIn(plane, 'never')
    await set.create({ template: { spec: { containers: [] } } })
    await set.reaches('InvalidSpec')
    expect(await undo('cloneset/never -n never')).toMatchObject(refusal('no earlier good revision'))
  })

  test.each([
    ['cloneset/absent', 1, 'no cloneset/absent in namespace default'],
    ['cloneset/.. -n shop', 2, 'NAME: must be'],
    ['deployment/web', 2, 'fleetrollout/NAME or cloneset/NAME'],
    ['web -n shop', 2, 'write cloneset/web'],
  ])('%s says what is wrong', async (words, code, message) => {
    expect(await undo(words)).toMatchObject(refusal(message, code))
  })
})
