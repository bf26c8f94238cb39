/** `headroom diff`, and the summary that `approve` prints, on a hub that is a member too, and on another member. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { findAddons } from '../rig/addon-samples.ts'
import { writeKubeconfig } from '../rig/control-plane.ts'
import { configMap, deployment, namespace, rolloutOn } from '../rig/fleet.ts'
import {
  borrowControlPlane,
  headroom,
  install,
  startHeadroom,
  temporaryFolder,
  until,
} from '../rig/index.ts'

const fleet = { kinds: ['default', 'Secret'] }
const CONFIG = {
  clusters: [
    { name: 'hub', hub: 'hub', labels: { tier: 'canary' }, vars: { region: 'us' }, fleet },
    { name: 'eu', hub: 'hub', labels: { tier: 'prod' }, vars: { region: 'eu' }, fleet },
  ],
}
const stages = [
  { name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } } },
  { name: 'prod', approval: true },
]
let hub
let eu
let kubeconfig
let worker

beforeAll(async () => {
  ;[hub, eu] = await Promise.all(
    ['hub', 'eu'].map((name) => borrowControlPlane({ name, controllers: false })),
  )
  kubeconfig = writeKubeconfig([hub, eu])
  await install(hub)
  worker = await startHeadroom([hub, eu], [], { config: CONFIG })
})
afterAll(async () => {
  await worker?.stop()
  await Promise.all([hub?.stop(), eu?.stop()])
})

function toFile(value) {
  const file = join(temporaryFolder(), 'file.json')
  writeFileSync(file, JSON.stringify(value))
  return file
}
const files = (objects) => ['-f', toFile(objects), '--allow-secrets']
const base = (spec) => ['--base', toFile({ kind: 'FleetRollout', spec })]
const run = (command, ...args) =>
  headroom([command, '--kubeconfig', kubeconfig, '--context', 'hub', ...args])
const edits = (text) => text.split('\n').filter((line) => /^[-+] /.test(line))
const secret = (name, password) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  stringData: { password, user: 'hunter0' },
})

async function release(name, reason, ...args) {
  const { code, stderr } = await run('release', name, ...args)
  expect(code, stderr).toBe(0)
  return rolloutOn([hub], name).reaches(reason)
}

/** A kubeconfig for a user who may do only this on the hub. */
async function loginWith(name, rules) {
  const rbac = '/apis/rbac.authorization.k8s.io/v1'
  await hub.api.create('/api/v1/namespaces/default/serviceaccounts', { metadata: { name } })
  await hub.api.create(`${rbac}/clusterroles`, { metadata: { name }, rules })
  await hub.api.create(`${rbac}/clusterrolebindings`, {
    metadata: { name },
    roleRef: { kind: 'ClusterRole', name },
    subjects: [{ kind: 'ServiceAccount', namespace: 'default', name }],
  })
  const token = (await hub.kubectl(['create', 'token', name])).trim()
  const config = JSON.parse(await hub.kubectl(['config', 'view', '--raw', '--flatten', '-ojson']))
  return toFile({ ...config, users: [{ name: config.users[0].name, user: { token } }] })
}

describe.concurrent('diff', () => {
  test('follows a release from its files to its approval, and never shows a Secret', async () => {
    const v1 = [configMap('default', 'shop', { v: '1' }), configMap('default', 'old', {})]
    const v2 = [configMap('default', 'shop', { v: '2' }), secret('shop', 'hunter2')]
    const first = await run('diff', 'shop', ...files(v1), '--config', toFile(CONFIG))
    expect([first.code, first.stdout]).toEqual([1, expect.stringContaining('eu, hub (added')])
    await release('shop', 'Complete', ...files([...v1, secret('shop', 'hunter1')]))
    expect(await run('diff', 'shop', '--context', 'eu')).toMatchObject({ code: 0, stdout: '' })

    const proposed = await run('diff', 'shop', ...files(v2), ...base({ strategy: { stages } }))
    expect(proposed.code, proposed.stderr).toBe(1)
    expect(proposed.stdout.match(/^# ===.*/gm)).toEqual(['# === eu, hub ==='])
    expect(edits(proposed.stdout).slice(0, 4)).toEqual([
      '-  v: "1"',
      '+  v: "2"',
      '-  password: "*** (before)"',
      '+  password: "*** (after)"',
    ])
    expect(proposed.stdout).toContain('--- a/ConfigMap/default/old\n+++ /dev/null\n')
    expect(proposed.stdout).toContain('the rollout itself: change spec.strategy')
    expect(proposed.stdout + proposed.stderr).not.toMatch(/hunter|aHVudGVy/)

    const { revision } = await release(
      'shop',
      'AwaitingApproval',
      ...files(v2),
      ...base({ strategy: { stages } }),
    )
    expect(proposed.stdout).toContain(`Summary of revision ${revision}`)
    const waiting = await run('diff', 'shop')
    expect(waiting.stdout.match(/^# ===.*/gm)).toEqual(['# === eu ==='])
    expect(edits(waiting.stdout)).toEqual(edits(proposed.stdout))
    expect((await run('diff', 'shop', '--cluster', 'hub')).code).toBe(0)

    const approved = await run('approve', 'shop')
    expect(approved.stdout.split('\n').slice(0, 2)).toEqual([
      expect.stringContaining(`approved: Release ${revision} to stage prod`),
      '  eu: update ConfigMap default/shop, Secret default/shop; delete ConfigMap default/old',
    ])
    await rolloutOn([hub], 'shop').reaches('Complete')
    expect((await run('diff', 'shop', ...files(v2))).code).toBe(0)
  })

  test('needs only the right to read the hub, and an approval needs not even that', async () => {
    const objects = (v) => files([configMap('default', 'rights', { v })])
    await release('rights', 'Complete', ...objects('1'))
    await release('rights', 'AwaitingApproval', ...objects('2'), ...base({ strategy: { stages } }))
    const ours = { apiGroups: ['kube-headroom.dev'], resources: ['*'], verbs: ['get', 'list'] }
    const revisions = { ...ours, apiGroups: ['apps'], resources: ['controllerrevisions'] }
    const reader = await loginWith('reader', [ours, revisions])
    const approver = await loginWith('approver', [{ ...ours, verbs: ['get', 'patch'] }])
    const read = await headroom(['diff', 'rights', '--kubeconfig', reader])
    expect([read.code, edits(read.stdout)]).toEqual([1, ['-  v: "1"', '+  v: "2"']])
    expect(read.stderr).toContain('note: hub: no dry run was possible')
    const approved = await headroom(['approve', 'rights', '--kubeconfig', approver])
    expect(approved.stderr).toContain('warning: cannot show what this approves')
    expect(approved).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\S+ approved: /) })
    await rolloutOn([hub], 'rights').reaches('Complete')
  })

  test("reports what a member would refuse, without a policy's words about a Secret", async () => {
    const admission = '/apis/admissionregistration.k8s.io/v1'
    const resourceRules = [
      { apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources: ['secrets'] },
    ]
    await eu.api.create(`${admission}/validatingadmissionpolicies`, {
      metadata: { name: 'quoting' },
      spec: {
        matchConstraints: { resourceRules },
        validations: [
          {
            expression: "object.metadata.name != 'banned'",
            messageExpression: 'string(object.data.password)',
          },
        ],
      },
    })
    await eu.api.create(`${admission}/validatingadmissionpolicybindings`, {
      metadata: { name: 'quoting' },
      spec: { policyName: 'quoting', validationActions: ['Deny'] },
    })
    await until(async () => {
      const path = '/api/v1/namespaces/default/secrets?dryRun=All'
      return (await eu.api.request('POST', path, secret('banned', 'x'))).status >= 400
    })
    const objects = [
      secret('banned', 'hunter2'),
      deployment('default', 'app:v1', { replicas: -1 }),
      { apiVersion: 'v1', kind: 'Service', metadata: { name: 'typo' }, spec: { prots: [] } },
      namespace('fresh'),
      configMap('fresh', 'later', {}),
    ]
    const flags = ['--context', 'eu', '--config', toFile(CONFIG)]
    const { code, stdout, stderr } = await run('diff', 'refused', ...files(objects), ...flags)
    expect([code, stdout]).toEqual([2, expect.stringContaining('+++ b/Secret/default/banned')])
    expect(stderr).toMatch(/: eu: Secret default\/banned: .*'quoting'.*denied request/)
    expect(stderr).toMatch(/: eu, hub: Deployment default\/app: .*spec\.replicas/)
    expect(stderr).toMatch(/: eu, hub: Service default\/typo: .*prots/)
    expect(stderr).toContain('no dry run could check ConfigMap fresh/later')
    expect(stdout + stderr).not.toMatch(/hunter|aHVudGVy/)
    expect((await eu.api.request('GET', '/api/v1/namespaces/fresh')).status).toBe(404)
  })

  test('compares with the object that is really in a member, and knows a replacement from a refusal', async () => {
    const maps = '/api/v1/namespaces/default/configmaps'
    const fixed = (v, annotations) => ({
      ...configMap('default', 'fixed', { v }),
      metadata: { name: 'fixed', annotations },
      immutable: true,
    })
    const edited = configMap('default', 'edited', { v: '1' })
    await release('live', 'Complete', ...files([edited, fixed('1')]), ...base({ drift: 'Warn' }))
    await eu.api.patch(`${maps}/edited`, { data: { v: 'by hand' } })
    await eu.api.create(maps, configMap('default', 'theirs', { v: 'theirs' }))
    const diff = (objects, ...args) =>
      run('diff', 'live', ...files(objects), '--context', 'eu', '--cluster', 'eu', ...args)
    const theirs = configMap('default', 'theirs', { v: 'ours' })

    const refused = await diff([edited, fixed('2'), theirs])
    expect(refused.code).toBe(2)
    expect(refused.stderr).toMatch(/ConfigMap default\/fixed: .*immutable/)
    expect(refused.stderr).toContain('ConfigMap default/theirs: it exists already; to take it over')
    const replaced = fixed('2', { 'kube-headroom.dev/replace': 'true' })
    const taken = await diff([edited, replaced, theirs], ...base({ adopt: true }))
    expect(taken.code, taken.stderr).toBe(1)
    expect(edits(taken.stdout)).toEqual(
      expect.arrayContaining(['-  v: by hand', '+  v: "1"', '-  v: theirs', '+  v: ours']),
    )
    expect((await eu.api.get(`${maps}/theirs`)).data).toEqual({ v: 'theirs' })
  })

  test('reports a refusal that holds a release up, and none for a value that it cannot know', async () => {
    const badKey = configMap('default', 'held', { 'no spaces': '' })
    await run('release', 'held', ...files([badKey]))
    await until(async () => (await rolloutOn([hub], 'held').bindings()).length > 0)
    const held = await run('diff', 'held', '--context', 'eu')
    expect([held.code, held.stderr]).toEqual([
      2,
      expect.stringContaining('eu, hub: ConfigMap default/held'),
    ])

    const keyed = configMap('default', 'held', { '${cluster.vars.region}': '' })
    const unknown = await run('diff', 'held', ...files([keyed]), ...base({ substitute: true }))
    expect([unknown.code, unknown.stderr]).toEqual([
      1,
      expect.stringContaining('no dry run could check'),
    ])
  })

  test('shows the upgrade of a real add-on, and a large one whole', async () => {
    const addon = (file) => ['-f', join(findAddons(), file)]
    // The allow-lists refuse it, which leaves its revision and its binding on the hub.
    await run('release', 'ingress', ...addon('ingress-nginx-1.13.2.yaml'))
    await until(async () => (await rolloutOn([hub], 'ingress').bindings()).length > 0)
    const apart = ['--kubeconfig', kubeconfig, '--context', 'main=hub']
    const upgrade = await headroom([
      'diff',
      'ingress',
      ...addon('ingress-nginx-1.15.1.yaml'),
      ...apart,
    ])
    expect(upgrade.code, upgrade.stderr).toBe(1)
    expect(upgrade.stdout).toMatch(/^- +image: .*\n\+ +image: /m)
    const large = await run(
      'diff',
      'argo',
      ...addon('argo-cd.yaml'),
      '-n',
      'argocd',
      '--create-namespace',
      '--cluster',
      'eu',
      '--context',
      'eu',
    )
    expect(large.code, large.stderr).toBe(1)
    expect(large.stdout).toContain('+++ b/CustomResourceDefinition/')
  })

  test('exits with 2 for every error', async () => {
    const broken = { apiVersion: 'v1', kind: 'ConfigMap' }
    const cases = [
      [['absent'], 'has no fleetrollout/absent'],
      [['absent', ...files([broken])], 'metadata'],
      [['absent', '--message', 'hello'], '--message needs -f'],
    ]
    for (const [args, message] of cases) {
      const { code, stderr } = await run('diff', ...args)
      expect([code, stderr]).toEqual([2, expect.stringContaining(message)])
    }
  })
})
