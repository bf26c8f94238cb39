/** A fleet that cannot go on names the true cause, and goes on once its way out is followed. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { across, BINDINGS, configMap, deployment, namespace, onClusters } from '../rig/fleet.ts'
import { headroom, until } from '../rig/index.ts'
import { newSecret, startProxy } from '../rig/proxy.ts'
import { startRelay } from '../rig/relay.ts'
import {
  appPath,
  eventually,
  everywhere,
  inTier,
  mapPath,
  useThreeClusters,
} from '../rig/three-clusters.ts'

const ADMISSION = '/apis/admissionregistration.k8s.io/v1'
const UNTIL = /until [-\dT:]+Z/
const LEADER_CHANGED = {
  status: 500,
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({
    apiVersion: 'v1',
    kind: 'Status',
    status: 'Failure',
    code: 500,
    message: 'etcdserver: leader changed',
  }),
}

const fleet = useThreeClusters()

const readValues = (namespace, name) =>
  across(fleet.planes, mapPath(namespace, name), ({ data }) => data.value)
const jobPath = (namespace) => `/apis/batch/v1/namespaces/${namespace}/jobs/migrate`
/** No Job controller runs here, so it ends only if a test says that it has. */
const job = (namespace, image) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { namespace, name: 'migrate' },
  spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'job', image }] } } },
})

test('a release that needs more subrequests than a pass has names that limit, and goes once it is raised', async () => {
  await fleet.startWorker({ settings: { subrequests: 50 } })
  const rollout = fleet.rollout('wide')
  const names = Array.from({ length: 25 }, (_, index) => `wide-${index}`)
  const manifests = names.flatMap((name) => [namespace(name), configMap(name, 'wide', {})])
  await rollout.create({ manifests, clusterSelector: onClusters('us') })
  await until(async () => {
    const { status } = await fleet.hub.api.get(rollout.path)
    expect(status.conditions.find(({ type }) => type === 'Stalled')).toMatchObject({
      status: 'True',
      reason: 'TooCostly',
      message: expect.stringMatching(/Way out: raise the limit .*\(subrequests\)/),
    })
  })

  await fleet.startWorker()
  await rollout.reaches('Complete')
  const placed = await fleet.us.api.list('/api/v1/configmaps?fieldSelector=metadata.name=wide')
  expect(placed.map(({ metadata }) => metadata.namespace).sort()).toEqual(names.sort())
})

describe.concurrent('a FleetRollout', () => {
  /** Each answers the next request to `eu` that it matches with a 500, and is then dropped. */
  const faults = new Set()
  let proxy
  let relay

  beforeAll(async () => {
    const secret = newSecret()
    proxy = await startProxy(fleet.eu, secret)
    relay = await startRelay(proxy.origin, ({ method, url }, forward) => {
      const fault = [...faults].find((pattern) => pattern.test(`${method} ${url}`))
      return faults.delete(fault) ? LEADER_CHANGED : forward()
    })
    const env = { HEADROOM_SECRET: secret }
    await fleet.startWorker({ urls: { eu: relay.url + proxy.path }, env })
  })

  afterAll(async () => {
    relay?.stop()
    await proxy?.stop()
  })

  test('retries an apply and a list that meet one 500, fails nothing, and keeps its soak', async () => {
    const rollout = fleet.rollout('flaky')
    const states = new Set()
    const watch = await fleet.hub.api.watch(
      `${BINDINGS}?fieldSelector=metadata.name=flaky.eu`,
      (_, { status }) => states.add(status?.state),
    )
    const stages = (soakSeconds) => [{ name: 'eu', clusterSelector: onClusters('eu'), soakSeconds }]
    faults.add(/^PATCH .*\/namespaces\/flaky\/configmaps\//)
    await rollout.create({
      manifests: [namespace('flaky'), configMap('flaky', 'settings', { value: 'v1' })],
      strategy: { stages: stages(3600) },
    })
    const readSoakEnd = async () => {
      const { message } = await rollout.reaches('StageSoaking', UNTIL)
      return UNTIL.exec(message)[0]
    }
    const soakEnd = await readSoakEnd()
    expect(faults.size).toBe(0)

    // A soak that began again would then end in a later second.
    await fleet.worker.sweeps(1)
    faults.add(/^GET .*\/namespaces\/flaky\/configmaps\?/)
    await until(() => faults.size === 0)
    await fleet.worker.sweeps(2)
    watch.stop()
    expect(states).toContain('Healthy')
    expect(states).not.toContain('Failed')
    expect(await readSoakEnd()).toBe(soakEnd)
    expect(await readValues('flaky', 'settings')).toEqual({ hub: null, eu: 'v1', us: null })

    await rollout.edit({ strategy: { stages: stages(0) } })
    await rollout.reaches('Complete')
    expect(await readValues('flaky', 'settings')).toEqual(everywhere('v1'))
  })

  test('lets a fix past a first install that waits for a Job that never ends', async () => {
    const rollout = fleet.rollout('endless')
    const base = (value) => [namespace('endless'), configMap('endless', 'settings', { value })]
    await rollout.create({ manifests: [...base('v1'), job('endless', 'migrate:v1')] })
    await rollout.reaches('Progressing', /Job endless\/migrate/)

    await rollout.edit({ manifests: base('v2') })
    await rollout.reaches('Complete')
    expect(await readValues('endless', 'settings')).toEqual(everywhere('v2'))
    await eventually(() => fleet.uids(jobPath('endless')), everywhere(null))
  })

  test('lets a fix into the first stage while a failure in a later one has used the budget', async () => {
    const rollout = fleet.rollout('later')
    const release = (image) => [namespace('later'), deployment('later', image)]
    const stages = [{ name: 'canary', clusterSelector: inTier('canary') }, { name: 'prod' }]
    await rollout.create({ manifests: release('app:v1'), strategy: { stages } })
    await rollout.reaches('Complete')
    const path = '/spec/template/spec/containers/0/image'
    const crashInProd = {
      clusterSelector: inTier('prod'),
      target: { kind: 'Deployment', name: 'app' },
      patch: [{ op: 'replace', path, value: 'app:crash' }],
    }
    await rollout.edit({ manifests: release('app:v2'), overrides: [crashInProd] })
    await eventually(() => fleet.images('later'), { hub: 'app:v2', eu: 'app:crash', us: 'app:v1' })
    await rollout.reaches('Progressing', /eu .*Deployment later\/app/)
    const listFailing = async () => {
      const rollouts = await (await fleet.worker.fetch('/api/v1/clusters/hub/rollouts')).json()
      const { clusters } = rollouts.find(({ name }) => name === 'later')
      return clusters.filter(({ arePodsFailing }) => arePodsFailing).map(({ name }) => name)
    }
    await eventually(listFailing, ['eu'])

    await rollout.edit({ manifests: release('app:v3'), overrides: null })
    await rollout.reaches('Complete')
    expect(await fleet.images('later')).toEqual(everywhere('app:v3'))
    expect(await listFailing()).toEqual([])
  })

  test('names a Deployment that somebody has paused, and goes on once that is resumed', async () => {
    const rollout = fleet.rollout('frozen')
    const release = (image) => [namespace('frozen'), deployment('frozen', image)]
    const steer = (verb) => fleet.us.kubectl(['rollout', verb, '-n', 'frozen', 'deployment/app'])
    await rollout.create({ manifests: release('app:v1'), clusterSelector: onClusters('us') })
    await rollout.reaches('Complete')
    await steer('pause')
    await rollout.edit({ manifests: release('app:v2'), strategy: { progressDeadlineSeconds: 3 } })
    await rollout.reaches('TooManyFailures', /frozen\/app .*is paused; kubectl rollout resume/)
    expect((await fleet.us.api.get(appPath('frozen'))).spec.paused).toBe(true)

    await steer('resume')
    await rollout.reaches('Complete')
    await eventually(async () => {
      const pods = await fleet.us.api.list('/api/v1/namespaces/frozen/pods')
      return pods.map(({ spec }) => spec.containers[0].image)
    }, ['app:v2'])
  })

  test('says that a field is immutable, changes nothing, and is undone', async () => {
    const rollout = fleet.rollout('immutable')
    const release = (value) => [
      namespace('immutable'),
      configMap('immutable', 'first', { value }),
      { ...configMap('immutable', 'sealed', { value }), immutable: true },
    ]
    await rollout.create({ manifests: release('v1'), clusterSelector: onClusters('us') })
    await rollout.reaches('Complete')
    const before = await fleet.us.api.list('/api/v1/namespaces/immutable/configmaps')

    await rollout.edit({ manifests: release('v2') })
    const { message } = await rollout.reaches('TooManyFailures')
    expect(message).toMatch(/sealed.*field is immutable/)
    await fleet.follow(message.slice(message.indexOf('run: headroom undo')))
    await rollout.reaches('Complete')
    expect(await fleet.us.api.list('/api/v1/namespaces/immutable/configmaps')).toEqual(before)
  })

  test('says what admission will not let it prune, and prunes that once it may', async () => {
    const rollout = fleet.rollout('guarded')
    const kept = (value) => [namespace('guarded'), configMap('guarded', 'kept', { value })]
    await rollout.create({
      manifests: [...kept('v1'), configMap('guarded', 'old', { value: 'v1' })],
    })
    await rollout.reaches('Complete')
    const allow = await refuseDeletion(fleet.us, 'guarded', 'old')

    await rollout.edit({ manifests: kept('v2') })
    await rollout.reaches('ObjectsLeft', /left on: us \(.*guarded\/old.*nothing is deleted here/)
    expect(await readValues('guarded', 'kept')).toEqual(everywhere('v2'))
    // A member has no FleetRollout, and still says what the hub has put there.
    const inMember = await headroom([
      'status',
      '-n',
      'guarded',
      '--kubeconfig',
      fleet.us.kubeconfig,
    ])
    expect(inMember.stdout).toMatch(
      /^Placed by a hub.*\nus +fleetrollout\/guarded +2 ConfigMap in guarded\n$/s,
    )
    const env = { HEADROOM_API_TOKEN: fleet.worker.token }
    const byWorker = await headroom(['status', '--url', fleet.worker.url, '--cluster', 'us'], {
      env,
    })
    expect(byWorker.stdout).toMatch(
      /\nus +fleetrollout\/guarded +revision guarded-\w+, available\n/,
    )
    await eventually(() => readValues('guarded', 'old'), { hub: null, eu: null, us: 'v1' })

    await allow()
    await rollout.reaches('Complete')
    expect(await readValues('guarded', 'old')).toEqual(everywhere(null))
  })
})

/** Has admission refuse to delete one ConfigMap. Returns a way to allow that again. */
async function refuseDeletion({ api }, namespace, name) {
  const metadata = { name: `keep-${namespace}` }
  const rule = { apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'] }
  await api.create(`${ADMISSION}/validatingadmissionpolicies`, {
    metadata,
    spec: {
      matchConstraints: {
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        resourceRules: [{ ...rule, resourceNames: [name], operations: ['DELETE'] }],
      },
      validations: [{ expression: 'false', message: 'nothing is deleted here' }],
    },
  })
  const bindings = `${ADMISSION}/validatingadmissionpolicybindings`
  const spec = { policyName: metadata.name, validationActions: ['Deny'] }
  await api.create(bindings, { metadata, spec })
  const tryDeletion = () => api.request('DELETE', `${mapPath(namespace, name)}?dryRun=All`)
  await until(async () => (await tryDeletion()).status === 422)
  return () => api.delete(`${bindings}/${metadata.name}`)
}
