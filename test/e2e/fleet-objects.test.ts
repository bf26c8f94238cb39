/** What arrives in a cluster is what was written, on a real API server with its real controllers. */
import { describe, expect, test } from 'vitest'
import { configMap, deployment, namespace } from '../rig/fleet.ts'
import { until } from '../rig/index.ts'
import { appPath, eventually, mapPath } from '../rig/three-clusters.ts'
import { useOneCluster } from './one-cluster.ts'

const cluster = useOneCluster()

const object = (apiVersion, kind, name, fields = {}, annotations = undefined) => ({
  apiVersion,
  kind,
  metadata: { name, annotations },
  ...fields,
})
const service = (name, spec, annotations = undefined) =>
  object('v1', 'Service', name, { spec: { ports: [{ port: 80 }], ...spec } }, annotations)
const corePath = (namespace, plural, name) => `/api/v1/namespaces/${namespace}/${plural}/${name}`
const exists = async (path) => (await cluster.api.request('GET', path)).status === 200

function withEnv(namespace, env) {
  const app = deployment(namespace, 'app:v1')
  app.spec.template.spec.containers[0].env = env
  return app
}

describe.concurrent('a release', () => {
  test.for([
    ['client', ['apply']],
    ['server', ['apply', '--server-side']],
    ['helm', ['create', '--field-manager=helm']],
    ['flux', ['apply', '--server-side', '--field-manager=kustomize-controller']],
  ])('that adopts from %s removes a variable that it drops', async ([tool, command]) => {
    const name = `adopt-${tool}`
    const env = ['KEPT', 'DROPPED'].map((name) => ({ name, value: '1' }))
    await cluster.api.create('/api/v1/namespaces', namespace(name))
    await cluster.plane.kubectl([...command, '-f', '-'], JSON.stringify(withEnv(name, env)))
    const { uid } = (await cluster.api.get(appPath(name))).metadata
    const rollout = cluster.rollout(name)
    await rollout.release([withEnv(name, env)], { adopt: true })
    await rollout.reaches('Complete')
    expect((await cluster.api.get(appPath(name))).spec.template).toMatchObject({
      spec: { containers: [{ env }] },
    })

    await rollout.release([withEnv(name, env.slice(0, 1))])
    await rollout.reaches('Complete')
    const { metadata, spec } = await cluster.api.get(appPath(name))
    expect([metadata.uid, spec.template.spec.containers[0].env]).toEqual([uid, env.slice(0, 1)])
  })

  test('changes a strategy whose default stands in the way, and leaves replicas that it drops', async () => {
    const rollout = cluster.rollout('defaults')
    await rollout.release([deployment('defaults', 'app:v1', { replicas: 4 })])
    await rollout.reaches('Complete')
    await rollout.release([deployment('defaults', 'app:v1', { strategy: { type: 'Recreate' } })])
    await rollout.reaches('Complete')
    const { spec } = await cluster.api.get(appPath('defaults'))
    expect([spec.strategy, spec.replicas]).toEqual([{ type: 'Recreate' }, 4])

    await cluster.api.patch(`${appPath('defaults')}/scale`, { spec: { replicas: 2 } })
    await cluster.worker.sweeps(2)
    expect((await cluster.api.get(appPath('defaults'))).spec.replicas).toBe(2)
  })

  test('renames a Service that has a fixed node port', async () => {
    const rollout = cluster.rollout('renamed')
    const spec = { type: 'NodePort', ports: [{ port: 80, nodePort: 30080 }] }
    for (const name of ['old', 'new']) {
      await rollout.release([service(name, spec)])
      await rollout.reaches('Complete')
    }
    expect(await cluster.api.list('/api/v1/namespaces/renamed/services')).toMatchObject([
      { metadata: { name: 'new' }, spec },
    ])
  })

  test('replaces an object whose immutable field changes only if that asks for it, and prunes none that asks not to be', async () => {
    const rollout = cluster.rollout('replaced')
    const sealed = (value, annotations) =>
      object('v1', 'ConfigMap', 'sealed', { immutable: true, data: { value } }, annotations)
    const kept = object('v1', 'ConfigMap', 'kept', {}, { 'kube-headroom.dev/prune': 'false' })
    await rollout.release([sealed('v1'), kept, configMap('replaced', 'pruned', {})])
    await rollout.reaches('Complete')
    await rollout.release([sealed('v2')])
    await rollout.reaches('TooManyFailures', /immutable/)
    expect(await exists(mapPath('replaced', 'pruned'))).toBe(true)

    await rollout.release([sealed('v2', { 'kube-headroom.dev/replace': 'true' })])
    await rollout.reaches('Complete')
    expect(await cluster.api.list('/api/v1/namespaces/replaced/configmaps')).toMatchObject([
      { metadata: { name: 'kept' } },
      { metadata: { name: 'sealed' }, data: { value: 'v2' } },
    ])
  })

  test('with two invalid objects names both, and writes none of the others', async () => {
    const rollout = cluster.rollout('checked')
    await rollout.release([configMap('checked', 'good', { value: 'v1' })])
    await rollout.reaches('Complete')
    await rollout.release([
      configMap('checked', 'good', { value: 'v2' }),
      service('first', { ports: [{ port: 70_000 }] }),
      service('second', { porst: [] }),
    ])
    const { message } = await rollout.reaches('TooManyFailures')
    expect(message).toMatch(/first.*70000.*second.*porst/s)
    expect((await cluster.api.get(mapPath('checked', 'good'))).data).toEqual({ value: 'v1' })
  })

  test('is healthy with a volume claim that waits for its first consumer', async () => {
    const rollout = cluster.rollout('claim')
    const storage = { provisioner: 'example.com/disk', volumeBindingMode: 'WaitForFirstConsumer' }
    const resources = { requests: { storage: '1Gi' } }
    const spec = { storageClassName: 'late', accessModes: ['ReadWriteOnce'], resources }
    await rollout.release([
      object('storage.k8s.io/v1', 'StorageClass', 'late', storage),
      object('v1', 'PersistentVolumeClaim', 'backups', { spec }),
    ])
    await rollout.reaches('Complete')
    const claim = await cluster.api.get(corePath('claim', 'persistentvolumeclaims', 'backups'))
    expect(claim.status.phase).toBe('Pending')
  })

  test('brings a CRD with its first object, whose 64-bit integer arrives as written', async () => {
    const schema = {
      openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
    }
    const crd = object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'gears.example.com', {
      spec: {
        group: 'example.com',
        scope: 'Namespaced',
        names: { kind: 'Gear', plural: 'gears' },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    })
    const gear =
      'apiVersion: example.com/v1\nkind: Gear\nmetadata: {name: big}\nspec: {teeth: 9007199254740993}'
    const rollout = cluster.rollout('exact')
    await rollout.wrap(`${gear}\n---\n${JSON.stringify(crd)}`)
    await rollout.reaches('Complete')
    const path = '/apis/example.com/v1/namespaces/exact/gears/big'
    expect(await cluster.plane.kubectl(['get', '--raw', path])).toContain(
      '"teeth":9007199254740993',
    )
  })

  test("removes a key that it drops from a Secret's stringData, and shows no value anywhere", async () => {
    const rollout = cluster.rollout('hidden')
    const path = corePath('hidden', 'secrets', 'login')
    const release = async (stringData, reason, fields = {}) => {
      await rollout.wrap(
        [object('v1', 'Secret', 'login', { stringData, ...fields })],
        ['--allow-secrets'],
      )
      await rollout.reaches(reason)
    }
    await release({ user: 'hunter2', extra: 'hunter2' }, 'Complete')
    await release({ user: 'hunter2' }, 'Complete')
    const data = { user: btoa('hunter2') }
    expect((await cluster.api.get(path)).data).toEqual(data)
    await cluster.api.patch(path, { stringData: { user: 'by hand' } })
    await eventually(async () => (await cluster.api.get(path)).data, data)
    await release({ '.dockerconfigjson': 'hunter2' }, 'TooManyFailures', {
      type: 'kubernetes.io/dockerconfigjson',
    })

    const kinds = 'fleetrollouts,fleetbindings,controllerrevisions,configmaps,events,leases'
    const shown = [
      await cluster.plane.kubectl(['get', kinds, '-A', '-o', 'json']),
      await (await cluster.worker.fetch('/api/v1/rollouts')).text(),
      ...cluster.worker.lines,
    ].join('\n')
    expect(shown).toContain('hidden/login')
    expect(shown).not.toMatch(new RegExp(`hunter2|${data.user}`))
  })

  test('shares a Namespace with another, and leaves it to that one when it is deleted', async () => {
    const [first, second] = ['shared', 'shared-too'].map(cluster.rollout)
    await first.release([configMap('shared', 'first', {})], { deletionPolicy: 'Delete' })
    await second.create({ manifests: [namespace('shared'), configMap('shared', 'second', {})] })
    await Promise.all([first.reaches('Complete'), second.reaches('Complete')])
    await cluster.api.delete(first.path)
    await until(async () => !(await exists(first.path)), { timeout: 90_000 })
    await second.reaches('Complete')
    expect(await cluster.api.list('/api/v1/namespaces/shared/configmaps')).toMatchObject([
      { metadata: { name: 'second' } },
    ])
  })

  test("takes a cluster's values as text, merges an override by name, and waits for its dependency", async () => {
    const [base, rollout] = ['base', 'filled'].map(cluster.rollout)
    await base.release([], { paused: true })
    const env = [
      {
        name: 'WHERE',
        value: '${cluster.name} ${cluster.labels.tier} ${HOME} ${cluster.vars.motto}',
      },
    ]
    const merge = {
      spec: { template: { spec: { containers: [{ name: 'app', image: 'app:edge' }] } } },
    }
    await rollout.release([withEnv(undefined, env)], {
      substitute: true,
      dependsOn: ['base'],
      overrides: [{ target: { kind: 'Deployment', name: 'app' }, merge }],
    })
    await rollout.reaches('DependencyPending', /base/)
    expect(await exists(appPath('filled'))).toBe(false)

    await base.edit({ paused: false })
    await rollout.reaches('Complete')
    expect((await cluster.api.get(appPath('filled'))).spec.template.spec.containers).toMatchObject([
      { image: 'app:edge', env: [{ value: 'hub edge ${HOME} a: "b"\n${c}' }] },
    ])
  })
})

describe.concurrent('an edit in the cluster', () => {
  test("to a Service's selector is corrected, with an event that names the field and the manager", async () => {
    const rollout = cluster.rollout('selector')
    const path = corePath('selector', 'services', 'app')
    await rollout.release([service('app', { selector: { app: 'app' } })])
    await rollout.reaches('Complete')
    await cluster.api.patch(`${path}?fieldManager=mallory`, {
      spec: { selector: { extra: 'key' } },
    })
    await eventually(async () => (await cluster.api.get(path)).spec.selector, { app: 'app' })
    await eventually(
      () => cluster.listEvents('selector', 'DriftCorrected'),
      [expect.stringContaining('mallory changed spec.selector.extra of Service selector/app.')],
    )
  })

  test('is told of once and left under drift: Warn, and is not even seen in an ignored field', async () => {
    const rollout = cluster.rollout('warned')
    const path = mapPath('warned', 'settings')
    const ignoreFields = [{ kind: 'ConfigMap', paths: ['/data/ignored'] }]
    const settings = (value) => [configMap('warned', 'settings', { value, ignored: value })]
    await rollout.release(settings('v1'), { drift: 'Warn', ignoreFields })
    await rollout.reaches('Complete')
    const data = { value: 'by hand', ignored: 'by hand' }
    await cluster.api.patch(path, { data })
    await until(async () => (await cluster.listEvents('warned', 'DriftDetected')).length > 0)
    await cluster.worker.sweeps(2)
    const events = await cluster.listEvents('warned', 'DriftDetected')
    expect(events).toEqual([expect.stringContaining(' changed data.value of ConfigMap ')])
    expect(events[0]).not.toContain('ignored')
    expect((await cluster.api.get(path)).data).toEqual(data)

    await rollout.release(settings('v2'))
    await rollout.reaches('Complete')
    expect((await cluster.api.get(path)).data).toEqual({ value: 'v2', ignored: 'by hand' })
  })

  test('is not reported where somebody has only taken a field over, with the same value', async () => {
    const rollout = cluster.rollout('retyped')
    const path = mapPath('retyped', 'settings')
    const release = [configMap('retyped', 'settings', { value: 'v1' })]
    await rollout.release(release, { drift: 'Warn' })
    await rollout.reaches('Complete')
    const { managedFields } = (await cluster.api.get(path)).metadata
    const taken = managedFields.map((entry) => ({ ...entry, manager: 'somebody' }))
    await cluster.api.patch(path, { metadata: { managedFields: taken } })
    await cluster.worker.sweeps(3)
    expect(await cluster.listEvents('retyped', 'DriftDetected')).toEqual([])
    expect((await cluster.api.get(path)).data).toEqual({ value: 'v1' })
  })

  test('is not mistaken for one where the API server rewrites a value', async () => {
    const rollout = cluster.rollout('divisor')
    const valueFrom = { resourceFieldRef: { resource: 'requests.cpu', divisor: 1 } }
    await rollout.release([withEnv('divisor', [{ name: 'CPU', valueFrom }])])
    await rollout.reaches('Complete')
    const { generation, managedFields } = (await cluster.api.get(appPath('divisor'))).metadata
    await cluster.worker.sweeps(2)
    expect((await cluster.api.get(appPath('divisor'))).metadata).toMatchObject({
      generation,
      managedFields,
    })
    expect(await cluster.listEvents('divisor', 'DriftCorrected')).toEqual([])
  })
})

describe.concurrent('a Job', () => {
  const job = (name, image, annotations = undefined, spec = {}) => {
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'job', image }] } }
    return object(
      'batch/v1',
      'Job',
      name,
      { spec: { template, backoffLimit: 0, ...spec } },
      annotations,
    )
  }
  const hook = (name, events, image = 'job:v1', weight = '0') =>
    job(name, image, {
      'helm.sh/hook': events,
      'helm.sh/hook-weight': weight,
      'helm.sh/hook-delete-policy': 'hook-succeeded',
    })

  /** The pods that are created in a namespace from now on, each as its Job's name or its image. */
  async function watchRuns(namespace, onTestFinished) {
    const runs = []
    const watch = await cluster.api.watch(
      `/api/v1/namespaces/${namespace}/pods`,
      (type, { metadata, spec }) => {
        if (type === 'ADDED') runs.push(metadata.labels['job-name'] ?? spec.containers[0].image)
      },
    )
    onTestFinished(watch.stop)
    return runs
  }

  test('runs once for each version of itself, though its TTL removes it', async ({
    onTestFinished,
  }) => {
    const runs = await watchRuns('once', onTestFinished)
    const rollout = cluster.rollout('once')
    const release = async (image, value) => {
      const migration = job('migrate', image, undefined, { ttlSecondsAfterFinished: 0 })
      await rollout.release([migration, configMap('once', 'settings', { value })])
      await rollout.reaches('Complete')
      await eventually(() => cluster.api.list('/apis/batch/v1/namespaces/once/jobs'), [])
      await cluster.worker.sweeps(1)
      return runs.length
    }
    expect([
      await release('job:v1', 'a'),
      await release('job:v1', 'b'),
      await release('job:v2', 'b'),
    ]).toEqual([1, 1, 2])
  })

  test('that is a Helm hook runs at its point and by its weight, and holds the release if it fails', async ({
    onTestFinished,
  }) => {
    const runs = await watchRuns('hooked', onTestFinished)
    const rollout = cluster.rollout('hooked')
    const chart = (image, migration = 'job:v1') => [
      hook('announce', 'post-install,post-upgrade'),
      hook('a-seed', 'pre-install', 'job:v1', '5'),
      hook('migrate', 'pre-install,pre-upgrade', migration, '-5'),
      hook('wipe', 'pre-delete'),
      deployment('hooked', image),
    ]
    expect(await rollout.wrap(chart('app:v1'))).toMatch(/Job wipe \(pre-delete\)/)
    await rollout.reaches('Complete')
    expect(runs.splice(0)).toEqual(['migrate', 'a-seed', 'app:v1', 'announce'])

    await rollout.wrap(chart('app:v2', 'job:crash'))
    await rollout.reaches('TooManyFailures', /Job hooked\/migrate/)
    expect(runs.splice(0)).toEqual(['migrate'])

    await rollout.wrap(chart('app:v2'))
    await rollout.reaches('Complete')
    expect(runs).toEqual(['migrate', 'app:v2', 'announce'])
    await eventually(() => cluster.api.list('/apis/batch/v1/namespaces/hooked/jobs'), [])
  })
})
