/**
 * `explain` for stock Kubernetes, under its real controllers and scheduler. Each case breaks a real
 * workload, reads what the command prints, types the way out as printed, and sees it mended.
 *
 * - `break` sets the case up. `object` is what is explained, by default `Deployment/web`.
 * - `verdict`, by default `Stalled`, `reason` and `says` are what the command must print.
 * - `atFirst` is what the ledger says while the cause is still given time. Such a case is not
 *   waited out: it is explained from a dump, as of an hour later.
 * - `follow` is how the advice starts, and `files` are those that the advice asks for.
 * - `shows` and `leaves` check the cluster itself, before and after.
 */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { headroom, isReady, until, writeKubeconfig } from '../rig/index.ts'
import { DUMPED, useStockCluster } from './stock/cluster.ts'
import { CONTROLLER_CASES, SLOW_CASES } from './stock/controller-cases.ts'
import { DEAD_NODE_CASE, DRAIN_CASES } from './stock/drain-cases.ts'
import { POD_CASES } from './stock/pod-cases.ts'
import { REFUSAL_CASES } from './stock/refusal-cases.ts'

// Most of a case is waiting for a controller.
vi.setConfig({ maxConcurrency: 12 })
const cluster = useStockCluster()

const run = (args, kubeconfig = cluster.plane.kubeconfig) =>
  headroom([...args, '--kubeconfig', kubeconfig])
const runForJson = async (args, kubeconfig = undefined) =>
  JSON.parse((await run([...args, '-o', 'json'], kubeconfig)).stdout)

function findCommand(printed, advice) {
  const lines = printed.split('\n')
  const index = lines.findIndex((line) => line.startsWith(`  - ${advice}`))
  expect(index, printed).toBeGreaterThan(0)
  return lines[index + 1].trim()
}

async function planFromDump(here, kinds, ...flags) {
  const input = await here.type(`kubectl get ${kinds} -n ${here.namespace} -o json`)
  return (
    await headroom(['plan', '-f', '-', '-n', here.namespace, '--context', 'rig', ...flags], {
      input,
    })
  ).stdout
}

/** Returns a way to stop, which resolves to the verdicts that were seen, and the whole message of any that was stuck. */
function watchVerdicts(isWatched) {
  const seen = new Set()
  let isOver = false
  const watching = (async () => {
    while (!isOver)
      for (const { verdict, message } of (await cluster.survey()).rollouts.filter(isWatched))
        seen.add(/Stalled|Failed|Paused/.test(verdict) ? message : verdict)
  })()
  return async () => {
    isOver = true
    await watching
    return [...seen].sort()
  }
}

const UNDER_WAY = ['Progressing', 'Waiting']
const CASES = {
  ...SLOW_CASES,
  ...DEAD_NODE_CASE,
  ...POD_CASES,
  ...REFUSAL_CASES,
  ...CONTROLLER_CASES,
  ...DRAIN_CASES,
}

describe.concurrent('explain', () => {
  test('works for a user whose rights end at one namespace, and says what it could not read', async () => {
    const here = await cluster.open('tenant')
    const logIn = async (name, resources) => {
      await here.create('ServiceAccount', name)
      await here.create('Role', name, { rules: [{ apiGroups: ['*'], resources, verbs: ['list'] }] })
      await here.create('RoleBinding', name, {
        roleRef: { kind: 'Role', name },
        subjects: [{ kind: 'ServiceAccount', name }],
      })
      const { status } = await here.api.create(
        `/api/v1/namespaces/tenant/serviceaccounts/${name}/token`,
        { spec: {} },
      )
      return writeKubeconfig([{ ...cluster.plane, token: status.token }])
    }
    const [member, guest] = [await logIn('member', ['*']), await logIn('guest', ['deployments'])]
    await here.run('Deployment')
    expect(await run(['status', '--stock', '-n', 'tenant'], member)).toMatchObject({
      code: 0,
      stdout: 'Nothing is stuck.\n',
    })
    expect(await run(['status', '--stock', '-n', 'tenant'], guest)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/deployment\/web .* Stalled +ReadRefused/),
      stderr: expect.stringMatching(/statefulsets: .*forbidden/),
    })
    expect(await run(['status', '--stock'], member)).toMatchObject({
      code: 1,
      stdout: 'Not known: not everything could be read.\n',
      stderr: expect.stringContaining('only "default" was looked at; name a namespace with -n'),
    })
    expect(await run(['explain', 'no/a'], member)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('nodes is forbidden'),
    })

    await here.addNodes(1)
    await here.release('Deployment', { pod: { nodeSelector: { pool: 'tenant' } } })
    await here.reaches('Deployment/web', { verdict: 'Complete' })
    here.nodes.switchOff('tenant-1')
    await here.reaches('Deployment/web', { reason: 'NodeDown', available: 0 })
    expect(await run(['explain', 'deployments.apps/web', '-n', 'tenant'], member)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(
        /Stalled \(NodeDown\).*Could not be read, so not taken into account: nodes.*tenant-1 seems to be down/s,
      ),
      stderr: '',
    })
  })

  test.for(Object.keys(CASES))('names %s, and its way out mends it', async (title) => {
    const { verdict = 'Stalled', reason, atFirst, mended, ...steps } = CASES[title]
    const here = await cluster.open(`case-${Object.keys(CASES).indexOf(title)}`)
    const object =
      steps.object === 'Node' ? `Node/${here.namespace}-1` : (steps.object ?? 'Deployment/web')
    const explain = async () => (await run(['explain', object, '-n', here.namespace])).stdout
    await steps.break(here)

    await here.reaches(
      object,
      atFirst
        ? { message: expect.stringMatching(atFirst) }
        : { verdict, reason, message: expect.any(String) },
    )
    const later = new Date(Date.now() + 3_600_000).toISOString()
    // A cause may show on one pod a moment before it does on the next.
    const printed = await until(
      async () => {
        const text = atFirst ? await planFromDump(here, DUMPED, '--now', later) : await explain()
        expect(text).toMatch(steps.says)
        return text
      },
      { timeout: 20_000 },
    )
    expect(printed).toContain(`in rig: ${verdict}${reason === verdict ? '' : ` (${reason})`}\n`)
    await steps.shows?.(here, expect)

    for (const [name, text] of Object.entries(steps.files ?? {}))
      writeFileSync(join(here.folder, name), text)
    await here.type(findCommand(printed, steps.follow))
    if (steps.thenFollow) {
      await here.reaches(object, { reason: 'Cordoned' })
      await here.type(findCommand(await explain(), steps.thenFollow))
    }
    await here.reaches(object, mended ?? { verdict: 'Complete', holders: [] })
    // The pods themselves have to agree.
    if (/^(Deployment|StatefulSet|DaemonSet)/.test(object))
      await until(async () => {
        const pods = await here.pods()
        expect(pods.filter((pod) => !isReady(pod) || pod.metadata.deletionTimestamp)).toEqual([])
        expect(new Set(pods.map(({ spec }) => spec.containers[0].image)).size).toBe(1)
      })
    await steps.leaves?.(here, expect)
  })

  test('finds nothing stuck at any moment of healthy rollouts, and its figures are those of the controllers', async () => {
    const here = await cluster.open('healthy')
    const kinds = ['Deployment', 'StatefulSet', 'DaemonSet']
    const stop = watchVerdicts(({ namespace }) => namespace === 'healthy')
    const own = (kind) => ({
      selector: { matchLabels: { kind } },
      template: { metadata: { labels: { kind } }, spec: here.podSpec() },
      minReadySeconds: 1,
    })
    await here.start('Deployment', { ...own('Deployment'), replicas: 10 })
    await here.start('StatefulSet', { ...own('StatefulSet'), replicas: 3 })
    await here.start('DaemonSet', {
      ...own('DaemonSet'),
      updateStrategy: { rollingUpdate: { maxUnavailable: '34%' } },
    })
    await here.start('Job', { completions: 4, parallelism: 2 })
    await here.create('PodDisruptionBudget', 'web', {
      spec: { minAvailable: 2, selector: own('StatefulSet').selector },
    })
    for (const kind of [...kinds, 'Job']) await here.reaches(`${kind}/web`, { verdict: 'Complete' })

    for (const kind of kinds) await here.release(kind, { app: { image: 'example.com/app:v2' } })
    const { code } = await run(['status', '--stock', '-n', 'healthy', '--wait', '--timeout', '2m'])
    const seen = await stop()
    expect([code, seen.filter((verdict) => !UNDER_WAY.includes(verdict))]).toEqual([
      0,
      ['Complete'],
    ])
    expect(seen.length).toBeGreaterThan(1)
    expect(await run(['status', '--stock', '-n', 'healthy'])).toEqual({
      code: 0,
      stdout: 'Nothing is stuck.\n',
      stderr: '',
    })
    const { desiredHealthy } = (await here.get('PodDisruptionBudget')).status
    await here.reaches('PodDisruptionBudget/web', { floor: desiredHealthy, room: { down: 1 } })

    // A release that never gets ready takes each controller to its floor and its ceiling, and leaves it there.
    for (const kind of kinds) await here.release(kind, { app: { image: 'example.com/crash:v3' } })
    for (const [kind, floor, ceiling] of [
      ['Deployment', 8, 13],
      ['StatefulSet', 2, 3],
      ['DaemonSet', 1, 3],
    ])
      await here.reaches(`${kind}/web`, {
        reason: 'CrashLoop',
        floor,
        available: floor,
        ceiling,
        total: ceiling,
      })
  })

  test('gives the same from a dump, and says what a partial dump lacks', async () => {
    const here = await cluster.open('dumped')
    await POD_CASES['a crash loop'].break(here)
    await here.reaches('Deployment/web', { reason: 'CrashLoop', total: 3 })
    const [live] = await runForJson(['status', '--stock', '-n', 'dumped'])
    const plan = async (kinds) => JSON.parse(await planFromDump(here, kinds, '-o', 'json'))
    const [whole] = await plan(DUMPED)
    const shared = ({ verdict, reason, summary, holders, tally, floor, ceiling, room }) => ({
      verdict,
      reason,
      summary,
      holders,
      tally,
      floor,
      ceiling,
      room,
    })
    expect(shared(whole)).toEqual(shared(live))
    expect(await plan('deployments,pods')).toMatchObject([
      {
        reason: 'CrashLoop',
        notes: [expect.stringMatching(/Not in the files.*replicasets, events/)],
      },
    ])

    const later = new Date(Date.now() + 3_600_000).toISOString()
    expect(await planFromDump(here, 'deployments', '--now', later)).toMatch(
      /Stalled \(Unexplained\).*cannot tell why \(its status counts 3 pods, and 0 could be seen\)/s,
    )
    const { stdout } = await run(['status', '--stock', '-n', 'dumped'])
    expect(stdout).toMatch(
      /deployment\/web .* Stalled +CrashLoop\n\ndeployment\/web -n dumped: web-\S+ keeps crashing/,
    )
  })

  test('finds nothing stuck at any moment of a drain that a budget only paces', async () => {
    const here = await cluster.open('paced')
    await here.addNodes(1)
    await here.run('Deployment')
    await here.create('PodDisruptionBudget', 'web', {
      spec: { minAvailable: 1, selector: { matchLabels: { app: 'web' } } },
    })
    await here.addNodes(1)
    await here.reaches('PodDisruptionBudget/web', { room: { down: 1 } })
    const stop = watchVerdicts(({ namespace, name }) => namespace === 'paced' || name === 'paced-1')
    await here.cordon('paced-1')
    await here.reaches('Node/paced-1', { reason: 'Cordoned' })
    await here.type('kubectl drain paced-1')
    await here.reaches('Node/paced-1', { reason: 'Drained' })
    const seen = await stop()
    expect(seen.filter((verdict) => verdict !== 'Progressing')).toEqual(['Complete', 'Waiting'])
  })

  test('finds an object in any namespace, and its commands go to the context that was read', async () => {
    const here = await cluster.open('elsewhere')
    await here.create('Job', 'lonely', {
      spec: {
        suspend: true,
        template: { spec: here.podSpec({ pod: { restartPolicy: 'Never' } }) },
      },
    })
    const kubeconfig = writeKubeconfig([
      { name: 'other', url: 'https://127.0.0.1:1', token: 't' },
      cluster.plane,
    ])
    const { stdout } = await run(['explain', 'jobs/lonely', '--context', 'prod=rig'], kubeconfig)
    expect(stdout).toContain('Job elsewhere/lonely in prod: Paused (Suspended)')
    await here.type(findCommand(stdout, 'let it run'))
    await here.reaches('Job/lonely', { verdict: 'Complete' })
    expect((await run(['explain', 'cronjob/lonely'])).stderr).toContain(
      'the only stock kinds that can be explained',
    )
    expect(await run(['explain', 'sts/lonely'])).toMatchObject({
      code: 1,
      stderr: 'headroom: sts/lonely was not found\n',
    })
  })
})
