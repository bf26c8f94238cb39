import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { serve } from '../fake/api.ts'
import { Store } from '../fake/store.ts'
import { install, startControlPlane } from '../rig/index.ts'

const kind = (group, version, kind) => ({ group, version, kind, plural: `${kind.toLowerCase()}s` })
const OP_GROUPS = ['kube-headroom.dev', 'agents.kruise.io']
const RESOURCES = [
  kind('', 'v1', 'Pod'),
  kind('', 'v1', 'ConfigMap'),
  kind('coordination.k8s.io', 'v1', 'Lease'),
  kind('apps.kruise.io', 'v1alpha1', 'CloneSet'),
  ...OP_GROUPS.map((group) => ({
    ...kind(group, 'v1alpha1', 'SandboxUpdateOps'),
    plural: 'sandboxupdateops',
  })),
]
const PODS = '/api/v1/namespaces/default/pods'
const MAPS = '/api/v1/namespaces/default/configmaps'
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/default/leases'
const SETS = '/apis/apps.kruise.io/v1alpha1/namespaces/default/clonesets'
const MERGE = 'application/merge-patch+json'
const STRATEGIC = 'application/strategic-merge-patch+json'
const NO_SUCH_UID = '00000000-0000-0000-0000-000000000000'
const containers = [{ name: 'app', image: 'app:v1' }]
const COUNTS = {
  replicas: 1,
  readyReplicas: 0,
  availableReplicas: 0,
  updatedReplicas: 0,
  updatedReadyReplicas: 0,
}

const SERVERS = {
  async 'the API server'() {
    const plane = await startControlPlane({ controllers: false })
    await install(plane, ['cloneset', 'sandbox-update'])
    return { request: plane.api.request, stop: () => plane.stop() }
  },
  async 'the store in memory'() {
    const store = new Store('store', { now: Date.now() }, RESOURCES)
    const request = async (method, path, body, type) => {
      const { status, text } = serve(store, { method, path, type, body: JSON.stringify(body) })
      return { status, body: text.startsWith('{') ? JSON.parse(text) : text }
    }
    return { request, stop() {} }
  },
}

describe.for(Object.keys(SERVERS))('%s', (name) => {
  let server
  beforeAll(async () => {
    server = await SERVERS[name]()
  })
  afterAll(() => server?.stop())

  const get = (path) => server.request('GET', path)
  const patch = (path, body, type = MERGE) => server.request('PATCH', path, body, type)
  const remove = (path, options = {}) => server.request('DELETE', path, options)
  const names = ({ body }) => body.items.map(({ metadata }) => metadata.name)
  async function create(collection, metadata, rest = {}) {
    const { status, body } = await server.request('POST', collection, { metadata, ...rest })
    expect(status, body.message).toBe(201)
    return { ...body.metadata, path: `${collection}/${metadata.name}`, body }
  }
  const createSet = (metadata) =>
    create(SETS, metadata, {
      apiVersion: 'apps.kruise.io/v1alpha1',
      kind: 'CloneSet',
      spec: { replicas: 1, selector: {}, template: { spec: { containers } } },
      status: COUNTS,
    })
  const apply = (name, data, metadata = {}) =>
    patch(
      `${MAPS}/${name}?fieldManager=test&force=true`,
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data },
      'application/apply-patch+yaml',
    )

  test('refuses a second create, and takes it as a new object once the first has gone', async () => {
    const first = await create(LEASES, { name: 'twice' })
    expect(first.creationTimestamp).toMatch(/:\d\dZ$/)
    expect((await server.request('POST', LEASES, { metadata: { name: 'twice' } })).status).toBe(409)
    expect((await remove(first.path)).status).toBe(200)
    expect((await create(LEASES, { name: 'twice' })).uid).not.toBe(first.uid)
  })

  test('answers 404 for a missing object, and in plain text for a missing kind', async () => {
    for (const reply of [get(`${LEASES}/no`), patch(`${LEASES}/no`, {}), remove(`${LEASES}/no`)])
      expect(await reply).toMatchObject({ status: 404, body: { kind: 'Status' } })
    expect(await get('/apis/example.com/v1/things')).toEqual({
      status: 404,
      body: expect.stringContaining('404 page not found'),
    })
  })

  test('keeps apart two kinds that differ only in their group', async () => {
    const [ours, theirs] = OP_GROUPS.map(
      (group) => `/apis/${group}/v1alpha1/namespaces/default/sandboxupdateops`,
    )
    const op = {
      apiVersion: `${OP_GROUPS[0]}/v1alpha1`,
      kind: 'SandboxUpdateOps',
      spec: { selector: { matchLabels: { app: 'agent' } }, patch: { spec: { containers } } },
    }
    await create(ours, { name: 'ours' }, op)
    expect([names(await get(ours)), names(await get(theirs))]).toEqual([['ours'], []])
  })

  test('patches an object or its status only at the version and uid given', async () => {
    const { path, uid, resourceVersion } = await createSet({ name: 'fenced' })
    const metadata = { uid, resourceVersion }
    expect((await patch(path, { metadata, spec: { replicas: 2 } })).status).toBe(200)
    expect((await patch(path, { metadata, spec: { replicas: 3 } })).status).toBe(409)
    expect((await patch(`${path}/status`, { metadata, status: COUNTS })).status).toBe(409)
    const stranger = { metadata: { uid: NO_SUCH_UID }, spec: { replicas: 3 } }
    expect((await patch(path, stranger)).status).toBe(422)
    expect((await get(path)).body.spec.replicas).toBe(2)
  })

  test('lets nothing meant for an object land on its namesake', async () => {
    const { path, uid, resourceVersion } = await createSet({ name: 'namesake' })
    await remove(path)
    await createSet({ name: 'namesake' })
    const edit = { metadata: { uid, resourceVersion }, spec: { replicas: 2 } }
    expect((await patch(path, edit)).status).toBe(409)
    expect((await remove(path, { preconditions: { uid } })).status).toBe(409)
  })

  test('deletes only at the version given', async () => {
    const { path, resourceVersion } = await create(LEASES, { name: 'doomed' })
    const { body } = await patch(path, { metadata: { labels: { a: 'b' } } })
    expect((await remove(path, { preconditions: { resourceVersion } })).status).toBe(409)
    const preconditions = { resourceVersion: body.metadata.resourceVersion }
    expect((await remove(path, { preconditions })).status).toBe(200)
    expect((await get(path)).status).toBe(404)
  })

  test('keeps the version when a patch changes nothing', async () => {
    const { path, resourceVersion } = await createSet({ name: 'same' })
    const nothing = { metadata: { resourceVersion, labels: { a: null } }, spec: { replicas: 1 } }
    expect((await patch(path, nothing)).body.metadata.resourceVersion).toBe(resourceVersion)
  })

  test('merges maps, replaces lists, and removes what is null', async () => {
    const { path } = await createSet({
      name: 'merged',
      labels: { a: '1', b: '2' },
      annotations: { c: '3' },
      finalizers: ['example.com/a'],
    })
    const { body } = await patch(path, {
      metadata: {
        labels: { a: null, d: '4' },
        annotations: { c: null },
        finalizers: ['example.com/b'],
      },
    })
    const { labels, annotations, finalizers } = body.metadata
    expect({ labels, annotations, finalizers }).toEqual({
      labels: { b: '2', d: '4' },
      finalizers: ['example.com/b'],
    })
  })

  test('keeps status and spec apart, and counts generations of the spec alone', async () => {
    const { path, body: created } = await createSet({ name: 'apart' })
    expect([created.metadata.generation, created.status]).toEqual([1, undefined])
    const all = { metadata: { annotations: { a: 'b' } }, spec: { replicas: 2 }, status: COUNTS }
    const { body: reported } = await patch(`${path}/status`, all)
    expect(reported).toMatchObject({
      metadata: { generation: 1 },
      spec: { replicas: 1 },
      status: COUNTS,
    })
    expect(reported.metadata.annotations).toBeUndefined()
    expect((await patch(path, { metadata: all.metadata })).body.metadata.generation).toBe(1)
    const { body: edited } = await patch(path, { ...all, status: { replicas: 9 } })
    expect(edited).toMatchObject({ metadata: { generation: 2 }, status: COUNTS })
  })

  test("merges a pod's conditions by type, and refuses that for a custom resource", async () => {
    const { path, body: created } = await create(PODS, { name: 'merged' }, { spec: { containers } })
    expect(created.status.phase).toBe('Pending')
    const report = (type, status) =>
      patch(`${path}/status`, { status: { conditions: [{ type, status }] } }, STRATEGIC)
    await report('A', 'False')
    await report('B', 'False')
    const { conditions } = (await report('A', 'True')).body.status
    expect(conditions.map(({ type, status }) => type + status).sort()).toEqual(['ATrue', 'BFalse'])
    const set = await createSet({ name: 'strategic' })
    expect((await patch(set.path, {}, STRATEGIC)).status).toBe(415)
  })

  test('holds a deleted object until its last finalizer goes, and lets none be added', async () => {
    const { path } = await createSet({ name: 'held', finalizers: ['example.com/a'] })
    await remove(path)
    const { metadata } = (await get(path)).body
    expect(metadata).toMatchObject({ deletionTimestamp: expect.any(String), generation: 2 })
    await remove(path)
    expect((await get(path)).body.metadata.resourceVersion).toBe(metadata.resourceVersion)
    const more = { metadata: { finalizers: ['example.com/a', 'example.com/b'] } }
    expect((await patch(path, more)).status).toBe(422)
    expect((await patch(path, { metadata: { finalizers: null } })).status).toBe(200)
    expect((await get(path)).status).toBe(404)
  })

  test('gives a pod on a node its grace period, and any other pod none', async () => {
    const spec = { containers, nodeName: 'node', terminationGracePeriodSeconds: 3600 }
    const { path, creationTimestamp } = await create(PODS, { name: 'running' }, { spec })
    const { metadata } = (await remove(path)).body
    expect(metadata.deletionGracePeriodSeconds).toBe(3600)
    const lifetime = Date.parse(metadata.deletionTimestamp) - Date.parse(creationTimestamp)
    expect(Math.floor(lifetime / 3_600_000)).toBe(1)
    await remove(path, { gracePeriodSeconds: 0 })
    expect((await get(path)).status).toBe(404)

    const pending = await create(PODS, { name: 'pending' }, { spec: { containers } })
    await remove(pending.path)
    expect((await get(pending.path)).status).toBe(404)
  })

  test('selects by label and by name', async () => {
    await create(MAPS, { name: 'blue', labels: { suite: 'select', colour: 'blue' } })
    await create(MAPS, { name: 'red', labels: { suite: 'select', colour: 'red' } })
    await create(MAPS, { name: 'plain', labels: { suite: 'select' } })
    const select = async (term) =>
      names(await get(`${MAPS}?${new URLSearchParams({ labelSelector: `suite=select,${term}` })}`))
    expect(await select('colour=red')).toEqual(['red'])
    expect(await select('colour')).toEqual(['blue', 'red'])
    expect(await select('!colour')).toEqual(['plain'])
    expect(await select('colour in (blue,green)')).toEqual(['blue'])
    expect(await select('colour notin (blue,green)')).toEqual(['plain', 'red'])
    expect(names(await get('/api/v1/configmaps?fieldSelector=metadata.name%3Dred'))).toEqual([
      'red',
    ])
    expect(names(await get('/api/v1/namespaces/other/configmaps'))).toEqual([])
  })

  test('selects by a field of the spec', async () => {
    await create(PODS, { name: 'here' }, { spec: { containers, nodeName: 'here' } })
    await create(PODS, { name: 'there' }, { spec: { containers, nodeName: 'there' } })
    expect(names(await get(`${PODS}?fieldSelector=spec.nodeName%3Dhere`))).toEqual(['here'])
  })

  test('serves every page of a list from one snapshot', async () => {
    const labels = { suite: 'pages' }
    for (const name of ['page-c', 'page-a', 'page-b']) await create(MAPS, { name, labels })
    const query = `${MAPS}?labelSelector=suite%3Dpages&limit=2`
    const first = await get(query)
    await remove(`${MAPS}/page-c`)
    await create(MAPS, { name: 'page-d', labels })
    const second = await get(`${query}&continue=${first.body.metadata.continue}`)
    expect([names(first), names(second)]).toEqual([['page-a', 'page-b'], ['page-c']])
  })

  test("applies a manager's fields, drops those it stops applying, and keeps others'", async () => {
    expect((await apply('applied', { a: '1', b: '2' }, { labels: { own: '1' } })).status).toBe(201)
    await patch(`${MAPS}/applied`, { metadata: { labels: { other: '1' } }, data: { c: '3' } })
    const { status, body } = await apply('applied', { a: '9' })
    expect([status, body.data, body.metadata.labels]).toEqual([
      200,
      { a: '9', c: '3' },
      { other: '1' },
    ])
    const again = await apply('applied', { a: '9' })
    expect(again.body.metadata.resourceVersion).toBe(body.metadata.resourceVersion)
  })

  test('takes a field from its applier when somebody else changes or removes it', async () => {
    const listOwned = ({ body }) =>
      Object.fromEntries(
        body.metadata.managedFields.map(({ manager, fieldsV1 }) => [
          manager,
          Object.keys(fieldsV1['f:data']),
        ]),
      )
    await apply('owned', { a: '1', b: '2', c: '3' })
    const edited = await patch(`${MAPS}/owned?fieldManager=editor`, { data: { a: '9', b: null } })
    expect(listOwned(edited)).toEqual({ test: ['f:c'], editor: ['f:a'] })
    expect(listOwned(await apply('owned', { a: '1', c: '3' }))).toEqual({ test: ['f:a', 'f:c'] })
  })

  test('answers a dry run as it would the write, and stores nothing', async () => {
    const { path, body: created } = await create(MAPS, { name: 'dry' }, { data: { a: '1' } })
    const { body } = await patch(`${path}?dryRun=All`, { data: { a: '2' } })
    expect([body.data, (await get(path)).body]).toEqual([{ a: '2' }, created])
  })

  test('fences an apply by version, and without a uid creates what has gone', async () => {
    const { uid, resourceVersion } = (await apply('fenced', { a: '1' })).body.metadata
    await apply('fenced', { a: '2' })
    expect((await apply('fenced', { a: '3' }, { uid, resourceVersion })).status).toBe(409)
    await remove(`${MAPS}/fenced`)
    expect((await apply('fenced', { a: '3' }, { uid, resourceVersion })).status).toBe(409)
    expect((await apply('fenced', { a: '3' }, { resourceVersion })).status).toBe(201)
  })
})
