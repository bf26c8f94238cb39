/** What a cluster accepts, through the real proxy with only the RBAC that `headroom manifests` prints. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { Client } from '../../src/kube/client.ts'
import { CONFIG_MAPS, EVENTS, PODS, SECRETS, STORAGE_CLASSES } from '../../src/kube/resources.ts'
import { systemRuntime } from '../../src/kube/transport.ts'
import { create } from '../../src/kube/write.ts'
import { clusterToken } from '../../src/protocol/token.ts'
import { createApi } from '../rig/api.ts'
import { rolloutOn } from '../rig/fleet.ts'
import { borrowControlPlane, headroom, runProcess, startHeadroom, until } from '../rig/index.ts'
import { newSecret, startProxy, underPrintedRbac } from '../rig/proxy.ts'

const SECRET = newSecret()
const RBAC = 'rbac.authorization.k8s.io'
const EVERYTHING = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]
const ADMIN = { apiGroup: RBAC, kind: 'ClusterRole', name: 'cluster-admin' }

let plane
let account
/** The proxy's account, with no proxy in the way. */
let direct
let proxy
let client
let file

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  file = join(plane.folder, 'headroom.json')
  await plane.api.create('/api/v1/namespaces', { metadata: { name: 'shop' } })
  account = await underPrintedRbac(plane)
  direct = createApi(account)
})

afterAll(async () => {
  direct?.close()
  await proxy?.stop()
  await plane?.stop()
})

function configure(fleet, url = 'http://127.0.0.1') {
  writeFileSync(file, JSON.stringify({ clusters: [{ name: 'rig', url, hub: 'rig', fleet }] }))
}

/** Starts the proxy again with these settings, and leaves the RBAC as it is. */
async function restartProxy(fleet) {
  await proxy?.stop()
  configure(fleet)
  proxy = await startProxy(account, SECRET, ['--config', file])
  const url = proxy.origin + proxy.path
  configure(fleet, url)
  const authorization = `Bearer ${await clusterToken(SECRET, { name: 'rig', epoch: 0 })}`
  client = new Client({ url, headers: { authorization }, runtime: systemRuntime })
}

const doctor = () => headroom(['doctor', '--config', file], { env: { HEADROOM_SECRET: SECRET } })

/** Applies what the command in doctor's fix prints, as a shell reads it, and gives its warnings. */
async function mend({ stdout: report }) {
  const [, words] = /Fix: headroom (manifests .*) \| kubectl apply -f -/.exec(report)
  const { stdout: args } = await runProcess('sh', ['-c', `printf '%s\\n' ${words}`])
  const { stdout, stderr } = await headroom(args.trim().split('\n'))
  await plane.kubectl(['apply', '-f', '-'], stdout)
  await until(async () => expect(await doctor()).toMatchObject({ code: 0 }))
  return stderr
}

/** Applies an object through the proxy, with its kind found by discovery. */
async function toWrite(apiVersion, kind, metadata, rest = {}) {
  const resource = (await client.discover(apiVersion)).find((served) => served.kind === kind)
  return { verb: 'apply', resource, ...metadata, body: { apiVersion, kind, metadata, ...rest } }
}
const send = async (write) => (await client.write(write, crypto.randomUUID())).status
const place = async (...object) => send(await toWrite(...object))
const tryCreating = async (path, name = 'x') =>
  (await direct.request('POST', `${path}?dryRun=All`, { metadata: { name } })).status

describe('by default', () => {
  beforeAll(() => restartProxy({}))

  test('the content of releases can be stored, listed, marked and deleted, and no other Secret read', async () => {
    const target = { namespace: 'headroom-releases', name: 'chunk' }
    for (const resource of [CONFIG_MAPS, SECRETS]) {
      const path = `/api/v1/namespaces/headroom-releases/${resource.plural}`
      const elsewhere = path.replace(target.namespace, 'headroom-system')
      await until(async () => expect(await tryCreating(elsewhere)).toBe(403))
      expect(await send(create(resource, { metadata: target, data: { a: 'YQ==' } }))).toBe(201)
      const body = { metadata: { labels: { used: 'no' } } }
      await send({ verb: 'merge', resource, ...target, body })
      const query = { namespace: target.namespace, metadataOnly: true, keep: ['metadata'] }
      const [listed] = await client.list(resource, query, (item) => item)
      expect(listed).toMatchObject({ kind: 'PartialObjectMetadata', ...body })
      expect(listed.metadata.managedFields).toHaveLength(1)
      await send({ verb: 'delete', resource, ...target, body: {} })
      expect(await plane.api.list(path)).toEqual([])
    }
    expect((await direct.request('GET', '/api/v1/namespaces/shop/secrets')).status).toBe(403)
  })

  test('pods, events and storage classes can be listed', async () => {
    for (const resource of [PODS, EVENTS, STORAGE_CLASSES]) {
      const namespace = resource.namespaced ? 'shop' : undefined
      expect(await client.list(resource, { namespace }, String)).toEqual([])
    }
  })

  test('doctor fails if the configuration asks for more than the proxy allows', async () => {
    configure({ kinds: ['all'] }, proxy.origin + proxy.path)
    expect(await doctor()).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/failed {2}proxy rules.*\n.*--fleet-kinds=all/),
    })
  })
})

describe('with roles and bindings listed by name', () => {
  const kinds = ['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding']
  const plurals = kinds.map((kind) => `${kind.toLowerCase()}s`)
  beforeAll(() => restartProxy({ kinds, namespaces: ['shop', 'team-*'] }))

  test('doctor finds that escalate and bind are missing, and its fix mends that', async () => {
    const verbs = ['list', 'create', 'patch', 'delete']
    const rule = { apiGroups: [RBAC], resources: plurals, verbs }
    await plane.api.patch(
      `/apis/${RBAC}/v1/clusterroles/headroom-proxy`,
      [{ op: 'add', path: '/rules/-', value: rule }],
      'application/json-patch+json',
    )
    const report = await doctor()
    expect(report.stdout).toContain(
      'RBAC: refuses to escalate roles, bind roles, bind clusterroles, escalate clusterroles',
    )
    expect(await mend(report)).toContain('may escalate and bind')
  })

  test.for(kinds)('a %s that grants every right is tried, and then placed', async (kind) => {
    const isGlobal = kind.startsWith('Cluster')
    const metadata = { name: '@ops: a+b', ...(!isGlobal && { namespace: 'shop' }) }
    const rest = kind.endsWith('Binding') ? { roleRef: ADMIN } : { rules: EVERYTHING }
    const write = await toWrite(`${RBAC}/v1`, kind, metadata, rest)
    const listStored = () => client.list(write.resource, metadata, (item) => item)
    expect(await client.preview(write)).toMatchObject({ object: rest })
    expect(await listStored()).toEqual([])

    await send(write)
    const body = { metadata: { labels: { tried: 'yes' } } }
    expect(await client.preview({ ...write, verb: 'merge', body })).toMatchObject({ object: body })
    const [stored] = await listStored()
    expect(stored).toMatchObject({ metadata, ...rest })
    expect(stored.metadata.labels).toBeUndefined()
  })

  test('the API server refuses the account a Role in any other namespace', async () => {
    const tryIn = (namespace) => tryCreating(`/apis/${RBAC}/v1/namespaces/${namespace}/roles`)
    await until(async () => expect(await tryIn('default')).toBe(403))
    expect(await tryIn('shop')).toBe(201)
  })
})

describe('with all kinds', () => {
  const gears = { group: 'example.io', version: 'v1', kind: 'Gear', plural: 'gears' }
  const define = (kind, plural, scope) => {
    const schema = { openAPIV3Schema: { type: 'object' } }
    const versions = [{ name: 'v1', served: true, storage: true, schema }]
    const spec = { group: 'example.io', scope, names: { kind, plural }, versions }
    const name = `${plural}.example.io`
    return place('apiextensions.k8s.io/v1', 'CustomResourceDefinition', { name }, { spec })
  }
  beforeAll(() => restartProxy({ kinds: ['all'] }))

  test("doctor fails until the RBAC is an administrator's, and the command says what it is", async () => {
    const report = await doctor()
    expect(report).toMatchObject({ code: 1, stdout: expect.stringContaining('failed  RBAC') })
    expect(await mend(report)).toContain('is a cluster administrator')
  })

  test("an add-on's own Leases, ControllerRevisions and cluster roles are placed", async () => {
    const [own, global] = [{ namespace: 'default', name: 'add-on' }, { name: 'add-on' }]
    expect([
      await place('coordination.k8s.io/v1', 'Lease', own),
      await place('apps/v1', 'ControllerRevision', own, { revision: 1, data: {} }),
      await place(`${RBAC}/v1`, 'ClusterRole', global, { rules: EVERYTHING }),
      await place(`${RBAC}/v1`, 'ClusterRoleBinding', global, { roleRef: ADMIN }),
    ]).toEqual([201, 201, 201, 201])
  })

  test('new kinds are discovered, placed, listed and deleted', async () => {
    expect(await client.discover('example.io/v1')).toEqual([])
    await expect(client.list(gears, {}, String)).rejects.toMatchObject({ code: 'NotFound' })
    await define('Gear', 'gears', 'Namespaced')
    await define('Mill', 'mills', 'Cluster')
    await until(async () => expect(await client.discover('example.io/v1')).toHaveLength(2))
    for (const [kind, namespace] of [['Gear', 'shop'], ['Mill']]) {
      const write = await toWrite('example.io/v1', kind, { name: 'a', namespace })
      await send(write)
      expect(await client.list(write.resource, { namespace }, String)).toHaveLength(1)
      await send({ ...write, verb: 'delete', body: {} })
      expect(await plane.api.list(`/apis/example.io/v1/${write.resource.plural}`)).toEqual([])
    }
  })

  test('the namespaces are no wider, at the proxy or at the API server', async () => {
    for (const resource of [SECRETS, gears])
      await expect(client.list(resource, {}, String)).rejects.toMatchObject({ status: 403 })
    expect(await place('example.io/v1', 'Gear', { namespace: 'kube-system', name: 'a' })).toBe(403)
    const gear = { apiVersion: 'example.io/v1', kind: 'Gear', metadata: { name: 'a' } }
    const path = '/apis/example.io/v1/namespaces/kube-system/gears'
    expect((await direct.request('POST', path, gear)).status).toBe(403)
    const leases = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases'
    expect([await tryCreating(leases), await tryCreating(leases, 'headroom-x')]).toEqual([403, 201])
    expect(await tryCreating('/api/v1/namespaces', 'kube-new')).toBe(403)
  })

  test('doctor finds an admission policy that was printed for narrower settings', async () => {
    await restartProxy({ kinds: ['all'], namespaces: ['*'] })
    const report = await doctor()
    expect(report.stdout).toContain('admit leases in kube-system')
  })

  test('with every namespace too, a FleetRollout places a Role in kube-system', async () => {
    const flags = ['--fleet-kinds', 'all', '--fleet-namespaces', '*']
    const restricted = await underPrintedRbac(plane, flags)
    const roles = `/apis/${RBAC}/v1/namespaces/kube-system/roles`
    await until(async () => expect(await tryCreating(roles)).toBe(201))
    const worker = await startHeadroom(restricted, ['--hub', plane.name, ...flags])
    onTestFinished(() => worker.stop())
    const metadata = { namespace: 'kube-system', name: 'add-on:reader' }
    const rollout = rolloutOn([plane], 'add-on')
    await rollout.create({
      manifests: [{ apiVersion: `${RBAC}/v1`, kind: 'Role', metadata, rules: EVERYTHING }],
    })
    await rollout.reaches('Complete')
    expect(await plane.api.get(`${roles}/${metadata.name}`)).toMatchObject({ rules: EVERYTHING })
  })
})
