/** Notifications from the real command, in workerd, with a real API server and receivers on loopback. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { cloneSetIn } from '../rig/clonesets.ts'
import { configMap, namespace, rolloutOn } from '../rig/fleet.ts'
import {
  borrowControlPlane,
  headroom,
  install,
  startHeadroom,
  startKubelet,
  temporaryFolder,
  until,
} from '../rig/index.ts'
import { newSecret } from '../rig/proxy.ts'
import { isSigned, startReceiver } from '../rig/receiver.ts'

const SECRET = newSecret()
const OUTBOX = '/apis/coordination.k8s.io/v1/namespaces/headroom-system/leases/headroom-outbox'
const UNSET = { urlSecret: 'UNSET_URL', format: 'slack', on: ['Failed'] }

let [plane, kubelet] = []

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane, ['cloneset'])
  kubelet = await startKubelet(plane)
})

afterAll(async () => {
  kubelet?.stop()
  await plane?.stop()
})

const about = ({ messages }, name) => messages.filter(({ rollout }) => rollout?.name === name)

describe.for([
  ['objects', [], true],
  ['queues', ['--queues'], false],
])('on the %s', ([scheduler, flags, connect]) => {
  let [worker, hook, slack, broken, notify, env] = []
  const named = (name) => `${name}-${scheduler}`
  const release = (name, value) => ({
    manifests: [namespace(name), configMap(name, 'app', { value })],
  })

  async function restart() {
    await worker?.stop()
    const args = ['--hub', 'rig', '--manage', 'cloneset', ...flags]
    worker = await startHeadroom(plane, args, { config: { notify }, env, connect })
  }

  /** Runs a command in a folder such as `init` writes. */
  function inProject(args, receivers = notify) {
    const cwd = temporaryFolder()
    const clusters = [{ name: 'rig', connect: true, hub: 'rig', manage: ['cloneset'] }]
    const config = { workerUrl: worker.url, clusters, notify: receivers }
    writeFileSync(join(cwd, 'headroom.json'), JSON.stringify(config))
    const lines = Object.entries(env).map(([name, value]) => `${name}=${value}\n`)
    writeFileSync(join(cwd, 'secrets.env'), lines.join(''))
    return headroom(args, { cwd, env: { KUBECONFIG: plane.kubeconfig } })
  }

  beforeAll(async () => {
    await plane.api.request('DELETE', OUTBOX)
    hook = await startReceiver()
    slack = await startReceiver({ format: 'slack', on: ['Stalled'] })
    broken = await startReceiver({ name: 'BROKEN_URL', on: ['Complete'] })
    broken.trouble = 'hang'
    notify = [broken.entry, UNSET, hook.entry, slack.entry]
    env = { HEADROOM_SECRET: SECRET, ...hook.env, ...slack.env, ...broken.env }
    await restart()
    await until(() => plane.api.get(OUTBOX))
  })

  afterAll(async () => {
    await Promise.all([worker, hook, slack, broken].map((one) => one?.stop()))
  })

  describe.concurrent('beside a receiver that hangs and one with no URL', () => {
    test('a release is told once, signed with the key that the command prints', async () => {
      const set = cloneSetIn(plane, named('web'))
      await set.create({ replicas: 1 })
      const told = await hook.receives('Complete', set.name)
      expect(told).toMatchObject({
        id: told.request.headers['webhook-id'],
        cluster: 'rig',
        rollout: { kind: 'CloneSet', namespace: set.name },
        message: expect.stringContaining('1 of 1 pod'),
      })
      const { stdout: key } = await inProject(['signing-secret', 'JSON_URL'])
      expect(isSigned(told.request, key.trim())).toBe(true)
      const explained = await inProject(told.command.split(' ').slice(1))
      expect(explained).toMatchObject({ code: 0, stdout: expect.stringContaining('Complete') })
      expect(about(hook, set.name)).toHaveLength(1)
    })

    test('passes go on while a request hangs', async () => {
      await until(async () => {
        const [response] = broken.hanging
        await worker.sweeps(1)
        expect(broken.hanging.has(response)).toBe(true)
      })
    })

    test('the command in a request for approval grants it, and corrected drift is told', async () => {
      const name = named('shop')
      const rollout = rolloutOn([plane], name)
      const stages = [{ name: 'prod', approval: true }]
      await rollout.create({ ...release(name, 'v1'), strategy: { stages } })
      const { command } = await hook.receives('AwaitingApproval', name)
      expect(await inProject(command.split(' ').slice(1))).toMatchObject({ code: 0 })
      await hook.receives('Complete', name)

      const path = `/api/v1/namespaces/${name}/configmaps/app`
      await plane.api.patch(path, { data: { value: 'edited' } })
      const drift = await hook.receives('Drift', name)
      expect(drift.message).toContain(`changed data.value of ConfigMap ${name}/app`)
      const rendered = await inProject(drift.command.split(' ').slice(1))
      expect(rendered).toMatchObject({ code: 0, stdout: expect.stringContaining('value: v1') })
    })

    test("an error's text stays text in Slack", async () => {
      const name = named('odd')
      const expression = '<!channel> `x` <https://example.com|here>'
      const windows = [{ schedule: '0 9 * * *', duration: '1h', timeZone: expression }]
      const stages = [{ name: 'prod', windows }]
      await rolloutOn([plane], name).create({ ...release(name, 'v1'), strategy: { stages } })
      const { text, markup } = await slack.shows(`Stalled: FleetRollout ${name} in cluster rig`)
      expect(text).toContain(expression)
      expect(markup).toEqual([])
    })
  })

  test('what a receiver is owed outlasts a killed Worker, keeps its id, and no URL is shown', async () => {
    broken.trouble = { status: 503, text: broken.url }
    for (const response of broken.hanging) response.destroy()
    const [first] = broken.requests
    await until(() => worker.lines.some((line) => line.includes('HTTP 503')))
    const lines = [...worker.lines]
    if (connect && process.env.HEADROOM_TEST_PROXY !== 'kubectl') {
      const { code, stdout } = await inProject(['doctor', '--send-test'])
      expect(code).toBe(1)
      expect(stdout).toMatch(/failed +outbox: BROKEN_URL is owed \d+, .*: HTTP 503/)
      expect(stdout).toContain('failed  receiver: the secret UNSET_URL is not set')
      expect(stdout).toContain('ok      receiver: SLACK_URL took a test')
      await Promise.all([hook.receives('Test'), slack.shows('Test: Headroom')])
      lines.push(stdout)
    }

    await worker.stop()
    // Whoever can write the outbox cannot have it speak for another cluster.
    const stored = JSON.stringify((await plane.api.get(OUTBOX)).metadata.annotations)
    const forged = stored.replaceAll('\\"cluster\\":\\"rig\\"', '\\"cluster\\":\\"prod\\"')
    expect(forged).not.toBe(stored)
    await plane.api.patch(OUTBOX, { metadata: { annotations: JSON.parse(forged) } })
    broken.trouble = undefined
    await restart()
    await broken.receives('Complete', named('web'))
    expect(broken.messages[0].request).toMatchObject({
      body: first.body,
      headers: { 'webhook-id': first.headers['webhook-id'] },
    })
    expect(about(hook, named('web'))).toHaveLength(1)
    // Turning notifications on has told nothing of the releases that were over by then.
    expect(about(hook, 'web-objects')).toHaveLength(scheduler === 'objects' ? 1 : 0)

    const shown = JSON.stringify([lines, worker.lines, await plane.api.get(OUTBOX)])
    expect(shown).toContain('the secret UNSET_URL is not set')
    expect(shown).not.toContain('/services/')
  })
})
