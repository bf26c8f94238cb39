/**
 * Real quotas, policies, webhooks and missing rights in a rollout's way. Each must show wherever a
 * user may look: in the status, an event, `explain`, the API, the metrics and the shipped alerts.
 */
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { claimsIn, startAgentSandbox } from '../rig/agent-sandbox.ts'
import { cloneSetIn } from '../rig/clonesets.ts'
import { startKubectlProxy } from '../rig/headroom.ts'
import {
  borrowControlPlane,
  CLI,
  headroom,
  install,
  isReady,
  runProcess,
  startHeadroom,
  startKubelet,
  until,
  writeKubeconfig,
} from '../rig/index.ts'
import { asProxyAccount } from '../rig/proxy.ts'
import { startRelay } from '../rig/relay.ts'
import { OURS, opOf, sandboxOf, UPSTREAM } from '../rig/sandbox-updates.ts'

const MANAGE = ['--manage', 'cloneset,sandbox-disruption']
const ADMISSION = '/apis/admissionregistration.k8s.io/v1'
const ALERTS = parse(readFileSync('examples/monitoring/alerts.yaml', 'utf8')).groups[0].rules

let plane
let worker
let kubelet
const running = []
/** Each may answer a request between the Worker and `kubectl proxy`, or give undefined to pass it on. */
const gateways = new Set()

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane, ['cloneset', 'sandbox-disruption', 'sandbox-update'])
  const { stdout: rbac } = await headroom(['manifests', '--rbac', ...MANAGE])
  await plane.kubectl(['apply', '-f', '-'], rbac)
  await plane.restartControllers()
  const proxy = await startKubectlProxy(writeKubeconfig([await asProxyAccount(plane)]), plane.name)
  const relay = await startRelay(proxy.url, (request, forward) => {
    const answers = Array.from(gateways, (gateway) => gateway(request, forward))
    return answers.find(Boolean) ?? forward()
  })
  kubelet = await startKubelet(plane)
  running.push(proxy, relay, kubelet, await startAgentSandbox(plane))
  const config = { clusters: [{ name: plane.name, url: relay.url }] }
  worker = await startHeadroom(plane, MANAGE, { config, interval: 2 })
})

afterAll(async () => {
  await worker?.stop()
  await Promise.all(running.map((part) => part.stop()))
  await plane?.stop()
})

const inNamespace = (name) => ({ matchLabels: { 'kubernetes.io/metadata.name': name } })
const fetchLedger = async (namespace) =>
  (
    await (
      await worker.fetch(`/api/v1/clusters/${plane.name}/rollouts?namespace=${namespace}`)
    ).json()
  )[0]

/** The series that an alert fires on. It knows the forms `metric{label=~"…"} == n` and `> n`, with `or`. */
async function findFiring(alert) {
  const lines = (await (await worker.fetch('/metrics')).text()).split('\n')
  const { expr } = ALERTS.find((rule) => rule.alert === alert)
  return expr.split(' or ').flatMap((clause) => {
    const [, metric, label, values, operator, bound] =
      /^(\w+)(?:\{(\w+)=~"(.*)"\})? (==|>) (\d+)$/.exec(clause)
    const series = new RegExp(`^${metric}\\{${label ? `.*\\b${label}="(${values})"` : ''}`)
    return lines.filter((line) => {
      const value = Number(line.split(' ').at(-1))
      return series.test(line) && (operator === '>' ? value > +bound : value === +bound)
    })
  })
}

/** Waits until the API, `explain` and the alert all tell of a stall in these words. */
async function expectReadersTold(kind, namespace, words) {
  await until(async () =>
    expect(await fetchLedger(namespace)).toMatchObject({
      verdict: 'Stalled',
      message: expect.stringContaining(words),
    }),
  )
  const env = { KUBECONFIG: plane.kubeconfig }
  const { stdout } = await headroom(['explain', `${kind}/${namespace}`, '-n', namespace], { env })
  expect(stdout).toContain('Stalled')
  expect(stdout.replace(/\s+/g, ' ')).toContain(words)
  expect((await findFiring('HeadroomRolloutStalled')).join()).toContain(`namespace="${namespace}"`)
}

const expectWarning = (namespace, words) =>
  until(async () =>
    expect(await plane.api.list(`/api/v1/namespaces/${namespace}/events`)).toContainEqual(
      expect.objectContaining({ type: 'Warning', message: expect.stringContaining(words) }),
    ),
  )

async function expectNamespaceTold(namespace, words) {
  await expectWarning(namespace, words)
  await expectReadersTold('namespace', namespace, words)
  const leases = '/apis/coordination.k8s.io/v1/namespaces/headroom-system/leases'
  const { metadata } = await plane.api.get(
    `${leases}/headroom-status.sandbox-disruption.${namespace}`,
  )
  expect(JSON.parse(metadata.annotations['kube-headroom.dev/ledger'])).toMatchObject({
    verdict: 'Stalled',
    message: expect.stringContaining(words),
  })
}

const isProtected = (pod) => pod.metadata.labels['kube-headroom.dev/protected'] === 'true'

async function protect(namespace, claims) {
  const settings = { 'max-drain-delay-seconds': 1 }
  const space = await claimsIn(plane, namespace).create({ settings })
  for (const claim of claims) await space.claim(claim)
  await until(async () =>
    (await Promise.all(claims.map(space.podOf))).every((pod) => isReady(pod) && isProtected(pod)),
  )
  return space
}

const waitForRelease = (space, claim) => until(async () => !isProtected(await space.podOf(claim)))

async function deploySet(name, spec = {}, metadata = {}) {
  const set = cloneSetIn(plane, name)
  await set.create({ replicas: 2, ...spec }, metadata)
  await set.reaches('Complete')
  return set
}

/** Runs a way out's command in a shell, as it was printed. */
async function type(command) {
  const script = `headroom() { "$NODE" "$CLI" "$@"; }; ${command}`
  const env = {
    KUBECONFIG: plane.kubeconfig,
    KUBECACHEDIR: plane.folder,
    NODE: process.execPath,
    CLI,
  }
  expect(await runProcess('sh', ['-c', script], { env })).toMatchObject({ code: 0 })
}

/** Changes the field that a way out names. */
function edit(set, { field }, value) {
  const [, annotation] = /^annotation (\S+)$/.exec(field) ?? []
  const path = annotation ? ['metadata', 'annotations', annotation] : field.split('.')
  return plane.api.patch(
    set.path,
    path.reduceRight((part, key) => ({ [key]: part }), value),
  )
}

const waitForRemedies = (namespace, action) =>
  until(async () => {
    const { remedies } = await fetchLedger(namespace)
    expect(remedies.map((remedy) => remedy.action)).toContain(action)
    return Object.fromEntries(remedies.map((remedy) => [remedy.action, remedy]))
  })

describe.concurrent('beside each other', () => {
  test('when every write answers 500, readers are told, and the rollout goes on afterwards', async () => {
    const set = await deploySet('failing')
    const webhooks = `${ADMISSION}/validatingwebhookconfigurations`
    const webhook = {
      name: 'gone.example.com',
      // The Service does not exist, so nothing is dialled.
      clientConfig: { service: { namespace: 'failing', name: 'gone' } },
      namespaceSelector: inNamespace('failing'),
      rules: [
        {
          apiGroups: ['*'],
          apiVersions: ['*'],
          resources: ['*/*'],
          operations: ['*'],
          scope: 'Namespaced',
        },
      ],
      matchConditions: [
        {
          name: 'not-the-test',
          expression: "request.userInfo.username != 'admin' || request.dryRun",
        },
      ],
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    }
    await plane.api.create(webhooks, { metadata: { name: 'failing' }, webhooks: [webhook] })
    const probe = () => plane.api.request('DELETE', `${set.path}?dryRun=All`)
    await until(async () => (await probe()).status === 500)
    await set.release('app:v2')
    await expectReadersTold('cloneset', 'failing', 'failed calling webhook')

    await plane.api.delete(`${webhooks}/failing`)
    await set.reaches('Complete')
    expect(await set.images()).toEqual({ 'app:v2': 2 })
  })

  test('a deletion in the foreground waits for a move that is still on its way', async () => {
    const sandboxes = `/apis/${UPSTREAM}/v1alpha1/namespaces/foreground/sandboxes`
    const ops = `/apis/${OURS}/v1alpha1/namespaces/foreground/sandboxupdateops`
    await plane.api.create('/api/v1/namespaces', { metadata: { name: 'foreground' } })
    await plane.api.create(sandboxes, sandboxOf('box'))
    const status = { phase: 'Running', observedGeneration: 1 }
    await plane.api.patch(`${sandboxes}/box/status`, { status })
    const held = []
    const holdMove = ({ method, url }, forward) => {
      if (method !== 'PATCH' || !url.startsWith(sandboxes)) return undefined
      held.push(forward)
      return { status: 504, headers: {}, body: '' }
    }
    gateways.add(holdMove)
    await plane.api.create(ops, opOf(OURS, 'op'))
    await until(() => held.length > 0)

    await plane.api.delete(`${ops}/op`, { propagationPolicy: 'Foreground' })
    await until(
      async () =>
        !(await plane.api.list(ops))[0]?.metadata.finalizers.includes('foregroundDeletion'),
    )
    await worker.sweeps(1)
    gateways.delete(holdMove)
    expect((await held[0]()).status).toBe(200)
    await until(async () => (await plane.api.list(ops)).length === 0, { timeout: 90_000 })
    expect((await plane.api.get(`${sandboxes}/box`)).metadata.labels).toEqual({ app: 'agent' })
  })

  test('a quota on Leases stalls a drain by name, until it is lifted', async () => {
    const space = await protect('quota', ['one'])
    const quotas = '/api/v1/namespaces/quota/resourcequotas'
    const spec = { hard: { 'count/leases.coordination.k8s.io': 0 } }
    await plane.api.create(quotas, { metadata: { name: 'no-leases' }, spec })
    await until(async () => (await plane.api.get(`${quotas}/no-leases`)).status.used)
    await space.cordon('a')
    await expectNamespaceTold('quota', 'exceeded quota: no-leases')
    await plane.api.delete(`${quotas}/no-leases`)
    await waitForRelease(space, 'one')
  })

  test('a policy on one SandboxClaim stalls its drain by name, and the delay of another still ends', async () => {
    const space = await protect('policy', ['frozen', 'other'])
    const [metadata, message] = [{ name: 'frozen' }, 'this claim is frozen']
    const rule = {
      apiGroups: ['*'],
      apiVersions: ['*'],
      resources: ['sandboxclaims'],
      operations: ['UPDATE'],
    }
    await plane.api.create(`${ADMISSION}/validatingadmissionpolicies`, {
      metadata,
      spec: {
        matchConstraints: { namespaceSelector: inNamespace('policy'), resourceRules: [rule] },
        validations: [{ expression: "object.metadata.name != 'frozen'", message }],
      },
    })
    const bindings = `${ADMISSION}/validatingadmissionpolicybindings`
    await plane.api.create(bindings, {
      metadata,
      spec: { policyName: 'frozen', validationActions: ['Deny'] },
    })
    const claim = `${space.path('SandboxClaim', 'frozen')}?dryRun=All`
    const probe = () => plane.api.request('PATCH', claim, {}, 'application/merge-patch+json')
    await until(async () => (await probe()).status === 422)
    await space.cordon('a')
    await waitForRelease(space, 'other')
    await expectNamespaceTold('policy', message)

    await plane.api.delete(`${bindings}/frozen`)
    await space.addNode('b')
    await space.evict(await space.podOf('other'))
    await waitForRelease(space, 'frozen')
  })

  test('the ledger shows terminating pods, which the ceiling does not count', async () => {
    const set = await deploySet('slow', { replicas: 1 })
    const [{ metadata }] = await set.pods()
    const pod = `/api/v1/namespaces/slow/pods/${metadata.name}`
    await plane.api.patch(pod, { metadata: { finalizers: ['example.com/stopping'] } })
    await set.release('app:v2')
    await set.reaches('Complete')
    expect(await fetchLedger('slow')).toMatchObject({
      total: 1,
      notes: [expect.stringContaining('1 terminating pod')],
      tally: expect.arrayContaining([{ standing: 'unwanted', state: 'leaving', count: 1 }]),
    })
  })

  test('a crashing set offers the last good revision at once, and each way out works as printed', async () => {
    const updateStrategy = { maxUnavailable: 1, maxSurge: 0 }
    const set = await deploySet('crash', {
      replicas: 3,
      updateStrategy,
      progressDeadlineSeconds: 600,
    })
    await set.release('app:crash')
    const { RollBack } = await waitForRemedies('crash', 'RollBack')
    await until(async () =>
      expect(JSON.stringify((await set.get()).status)).toContain(RollBack.command),
    )
    await type(RollBack.command)
    await set.reaches('Complete')
    expect(await set.images()).toEqual({ 'app:v1': 3 })

    await set.release('app:crash-again', { progressDeadlineSeconds: 1 })
    const failed = await waitForRemedies('crash', 'RaiseMaxFailures')
    expect(Object.keys(failed).sort()).toEqual(['RaiseMaxFailures', 'ReleaseFix', 'RollBack'])
    expect((await set.reaches('TooManyFailures')).ready.message).toMatch(
      /max-failures; costs availability/,
    )
    await edit(set, failed.RaiseMaxFailures, '1')
    await until(async () => expect((await set.images())['app:crash-again']).toBe(2))
    await edit(set, failed.ReleaseFix, { spec: { containers: [{ name: 'app', image: 'app:v3' }] } })
    await set.edit({ progressDeadlineSeconds: 600 })
    await until(async () => expect(await set.images()).toEqual({ 'app:v3': 3 }))
  })

  test('a set that has never worked offers no undo, and a stuck pod can be deleted as printed', async () => {
    const set = cloneSetIn(plane, 'never')
    await set.create({ replicas: 1, image: 'app:crash' })
    await waitForRemedies('never', 'ReleaseFix')
    await set.release('app:crash-again')
    await until(async () => expect(await set.images()).toEqual({ 'app:crash-again': 1 }))
    expect(Object.keys(await waitForRemedies('never', 'ReleaseFix'))).toEqual(['ReleaseFix'])

    await set.release('app:v1')
    await set.reaches('Complete')
    // A pod counts as having served only some seconds after its start.
    await sleep(3000)
    await set.edit({ progressDeadlineSeconds: 1 })
    await kubelet.setReady((await set.pods())[0], false)
    await type((await waitForRemedies('never', 'RepairMember')).RepairMember.command)
    await until(async () => expect((await set.pods()).map(isReady)).toEqual([true]))
  })
})

test("a gateway's 404 for a list is an error, and never an empty list", async () => {
  const space = await protect('gateway', ['one'])
  const [{ metadata: before }, from] = [await space.pdb(), worker.passes.length]
  const loseClaims = ({ method, url }) =>
    method === 'GET' && url.includes('/sandboxclaims')
      ? { status: 404, headers: {}, body: '404 page not found\n' }
      : undefined
  gateways.add(loseClaims)
  try {
    await worker.sweeps(2)
    expect((await space.pdb())?.metadata.uid).toBe(before.uid)
    expect(isProtected(await space.podOf('one'))).toBe(true)
    expect(JSON.stringify(worker.passes.slice(from))).toContain('not from the Kubernetes API')
    expect(await findFiring('HeadroomCannotRead')).not.toEqual([])
  } finally {
    gateways.delete(loseClaims)
  }
})

test('without the right to list pods, a set and a protected namespace name that cause', async () => {
  const [set] = await Promise.all([deploySet('blind'), protect('unseen', ['one'])])
  const roles = '/apis/rbac.authorization.k8s.io/v1/clusterroles'
  const { metadata, rules } = (await plane.api.list(roles)).find((role) =>
    role.metadata.name.startsWith('headroom'),
  )
  const withoutList = rules.flatMap((rule) =>
    rule.resources?.includes('pods')
      ? { ...rule, verbs: rule.verbs.filter((verb) => verb !== 'list') }
      : rule,
  )
  await plane.api.patch(`${roles}/${metadata.name}`, { rules: withoutList })
  const words = 'cannot list resource "pods"'
  const { conditions, ready } = await set.reaches('ReadRefused')
  expect(ready).toMatchObject({ status: 'False', message: expect.stringContaining(words) })
  expect(conditions).toContainEqual(expect.objectContaining({ type: 'Stalled', status: 'True' }))
  await expectWarning('blind', words)
  await Promise.all([
    expectReadersTold('cloneset', 'blind', words),
    expectNamespaceTold('unseen', words),
  ])
  expect(await findFiring('HeadroomCannotRead')).not.toEqual([])

  await plane.api.patch(`${roles}/${metadata.name}`, { rules })
  await set.reaches('Complete')
})
