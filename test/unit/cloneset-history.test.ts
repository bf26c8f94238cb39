/** What the controller records of a CloneSet's releases, read back as `headroom history` does. */
import { describe, expect, test } from 'vitest'
import { readCloneSetHistory } from '../../src/cli/connect/read-cloneset.ts'
import { undoCloneSet } from '../../src/cli/connect/undo-cloneset.ts'
import { createRuntime } from '../fake/network.ts'
import { stageSet } from './cloneset-stage.ts'

const HISTORY = 'kube-headroom.dev/history'
const CHANGE_CAUSE = 'kubernetes.io/change-cause'

async function stage(spec = {}) {
  const set = await stageSet(spec, { metadata: { annotations: { [CHANGE_CAUSE]: 'v1' } } })
  const { cluster } = set
  const runtime = createRuntime({ main: cluster }, cluster.clock)
  const connection = { url: 'http://main.invalid', headers: {}, runtime }
  const annotate = (annotations) => cluster.edit('CloneSet', 'web', { metadata: { annotations } })
  const history = () => readCloneSetHistory(connection, 'default', 'web')
  return {
    ...set,
    annotate,
    history,
    undo: (to) => undoCloneSet(connection, 'default', 'web', to),
    /** As in `v2 Progressing, v1 Complete`. */
    tell: async () => (await history()).map((one) => `${one.message} ${one.outcome}`).join(', '),
    begin(version) {
      cluster.wait(60)
      annotate({ [CHANGE_CAUSE]: version })
      set.release({ image: `app:${version}` })
    },
    forget() {
      for (const { metadata } of cluster.all('ControllerRevision'))
        cluster.edit('ControllerRevision', metadata.name, {
          metadata: { annotations: { [HISTORY]: null } },
        })
    },
  }
}

describe("a CloneSet's history", () => {
  test('tells complete, superseded, failed and undone releases apart', async () => {
    const set = await stage({ progressDeadlineSeconds: 100 })
    const [{ revision: first }] = await set.history()
    set.begin('v2')
    await set.cluster.drain()
    expect(await set.tell()).toBe('v2 Progressing, v1 Complete')
    set.begin('v3')
    await set.cluster.drain()
    set.cluster.wait(101)
    await set.cluster.drain()
    const [failed, superseded] = await set.history()
    expect(failed).toMatchObject({ outcome: 'Failed', endedAt: set.cluster.inSeconds(0) })
    expect(failed.cause).toMatch(/fail/)
    expect(superseded).toMatchObject({ outcome: 'Superseded', endedAt: failed.startedAt })

    set.begin('v1')
    await set.settle()
    set.begin('v4')
    await set.settle()
    set.begin('v1')
    await set.settle()
    set.begin('v4')
    await set.settle()
    expect(await set.tell()).toBe(
      'v4 Complete, v1 Complete, v4 Undone, v1 Complete, v3 Failed, v2 Superseded, v1 Complete',
    )
    expect((await set.history()).flatMap((one) => one.returnedTo ?? [])).toEqual([first, first])
  })

  test('calls a release that a partition holds Progressing, and writes nothing at rest', async () => {
    const set = await stage({ updateStrategy: { partition: 2 } })
    set.begin('v2')
    await set.settle()
    expect(await set.tell()).toBe('v2 Progressing, v1 Complete')
    set.cluster.wait(60)
    expect((await set.cluster.pass()).writes).toEqual([])
    set.edit({ updateStrategy: { partition: 0 } })
    await set.settle()
    const complete = await set.history()
    expect(complete[0]).toMatchObject({ outcome: 'Complete', endedAt: set.cluster.inSeconds(0) })
    set.edit({ replicas: 5 })
    set.cluster.wait(60)
    await set.settle()
    expect(await set.history()).toEqual(complete)
  })

  test('keeps ten releases on one revision, however few revisions are kept', async () => {
    const set = await stage({ revisionHistoryLimit: 1 })
    for (let version = 2; version <= 12; version++) {
      set.begin(`v${version}`)
      await set.settle()
    }
    const history = await set.history()
    expect(history.map(({ message }) => message).join()).toBe('v12,v11,v10,v9,v8,v7,v6,v5,v4,v3')
    const revisions = set.cluster.all('ControllerRevision')
    expect(revisions.map(({ metadata }) => HISTORY in metadata.annotations).sort()).toEqual([
      false,
      true,
    ])
    await expect(set.undo(history[5].revision)).rejects.toThrow(
      `past its spec.revisionHistoryLimit; choose from: ${history[0].revision}, ${history[1].revision}`,
    )
  })

  test('takes a message that follows its release, and not one that precedes the next', async () => {
    const set = await stage()
    set.annotate({ [CHANGE_CAUSE]: 'v2' })
    await set.settle()
    set.release({ image: 'app:v2' })
    await set.settle()
    set.release({ image: 'app:v3' })
    await set.settle()
    set.annotate({ 'kube-headroom.dev/message': 'v3' })
    await set.settle()
    expect(await set.tell()).toBe('v3 Complete, v2 Complete, v1 Complete')
  })

  test('covers revisions that have no record, and writes nothing for them at rest', async () => {
    const set = await stage()
    set.begin('v2')
    await set.settle()
    set.forget()
    expect((await set.cluster.pass()).writes).toEqual([])
    expect(await set.tell()).toBe('undefined Complete, undefined Superseded')
    set.begin('v3')
    await set.settle()
    expect(await set.tell()).toBe('v3 Complete, undefined Complete, undefined Superseded')
  })

  test('goes on through a hand-back, and shows what Kruise releases afterwards', async () => {
    const set = await stage()
    while ((await set.cluster.uninstall()).length > 0);
    expect(await set.tell()).toBe('v1 Complete')
    const [{ metadata, data, ...revision }] = set.cluster.all('ControllerRevision')
    data.spec.template.spec.containers[0].image = 'app:v2'
    const { labels, ownerReferences } = metadata
    const annotations = { [CHANGE_CAUSE]: 'by Kruise' }
    const made = { name: 'web-kruise', labels, ownerReferences, annotations }
    set.cluster.add({ ...revision, metadata: made, data, revision: 5 })
    const report = (updatedReadyReplicas) =>
      set.cluster.edit('CloneSet', 'web', {
        status: { updateRevision: made.name, currentRevision: made.name, updatedReadyReplicas },
      })
    report(0)
    expect(await set.tell()).toBe('by Kruise Progressing, v1 Complete')
    report(3)
    expect(await set.tell()).toBe('by Kruise Complete, v1 Complete')
  })

  test('gains nothing from a slow pass that stores the revision of an earlier spec', async () => {
    const set = await stage()
    set.begin('v2')
    const slow = await set.cluster.passUntil({ verb: 'create', kind: 'ControllerRevision' })
    set.begin('v3')
    await set.settle()
    await slow.finish()
    await set.settle()
    expect(await set.tell()).toBe('v3 Complete, v1 Complete')
    set.begin('v4')
    await set.settle()
    expect(await set.tell()).toBe('v4 Complete, v3 Complete, v1 Complete')
  })
})
