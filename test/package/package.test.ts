import { readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { cloneSetIn } from '../rig/clonesets.ts'
import { imagesOf } from '../rig/fleet.ts'
import {
  freePort,
  runProcess,
  startControlPlane,
  startKubelet,
  startProcess,
  temporaryFolder,
  writeKubeconfig,
} from '../rig/index.ts'
import { startProxyPod } from '../rig/proxy-pod.ts'

const ROOT = join(import.meta.dirname, '../..')

const project = join(temporaryFolder(), 'ops')
let fleet
let plane
let kubelets
let installed

async function run(cwd, program, ...args) {
  const { code, stdout, stderr } = await runProcess(program, args, { cwd })
  if (code !== 0) throw new Error(`${program} ${args.join(' ')}:\n${stdout}${stderr}`)
  return stdout
}

/** Installs the package in an empty folder. */
async function installFrom(source) {
  const folder = temporaryFolder()
  writeFileSync(join(folder, 'package.json'), '{"type":"module"}')
  await run(folder, 'npm', 'install', '--no-audit', '--no-fund', source)
  return { folder, headroom: join(folder, 'node_modules/.bin/headroom') }
}

async function rollOut(name) {
  const set = cloneSetIn(plane, name)
  await set.create({ replicas: 3 })
  await set.reaches('Complete')
  await set.release('app:v2')
  await set.reaches('Complete')
  return set.images()
}

beforeAll(async () => {
  const folder = temporaryFolder()
  const tarball = (await run(ROOT, 'npm', 'pack', '--silent', '--pack-destination', folder)).trim()
  ;[installed, ...fleet] = await Promise.all([
    installFrom(join(folder, tarball)),
    ...['dev', 'eu', 'us'].map((name) => startControlPlane({ name })),
  ])
  plane = fleet.at(-1)
  await plane.kubectl(
    ['apply', '-f', '-'],
    await run(installed.folder, installed.headroom, 'manifests', '--crds', 'cloneset', '--rbac'),
  )
  await plane.kubectl(['wait', '--for=condition=Established', 'crd', '--all'])
  kubelets = await Promise.all(fleet.map((one) => startKubelet(one)))
})

afterAll(async () => {
  for (const kubelet of kubelets ?? []) kubelet.stop()
  await Promise.all(fleet?.map((one) => one.stop()) ?? [])
})

/** The commands under a heading of the README. */
function readCommands(heading) {
  const section = readFileSync(join(ROOT, 'README.md'), 'utf8').split(`\n## ${heading}\n`)[1]
  return /^```sh\n([\s\S]*?)^```/m.exec(section)[1]
}

test.each(['tarball', 'git'])(
  "the README's commands run as typed, installed from: %s",
  async (source) => {
    const { folder, headroom } =
      source === 'git' ? await installFrom(`git+file://${ROOT}`) : installed
    const script = [
      `trap 'kill -INT $!; wait $!' EXIT`,
      readCommands('One release'),
      readCommands('Why is this stuck?'),
      // The next run starts afresh.
      'kubectl delete fleetrollout web',
    ].join('\n')
    const env = {
      KUBECONFIG: writeKubeconfig(fleet),
      PATH: `${dirname(headroom)}:${process.env.PATH}`,
    }
    const { code, stdout, stderr } = await runProcess(
      'bash',
      ['-e', '-o', 'pipefail', '-c', script],
      { cwd: folder, env },
    )
    expect(code, stdout + stderr).toBe(0)
    expect(stdout).toMatch(/^web-\w+ .* Complete +nginx 1.27$/m)
    expect(stdout).toContain('Deployment default/web in dev: Complete')
    expect(await imagesOf(fleet, 'default', 'web')).toEqual({
      dev: 'nginx:1.27',
      eu: 'nginx:1.27',
      us: 'nginx:1.27',
    })
    await Promise.all(fleet.map((one) => one.kubectl(['delete', 'deployment', 'web'])))
  },
)

test("init's project bundles, and its Worker rolls through the proxy that cluster add installs", async () => {
  const url = `http://127.0.0.1:${await freePort()}`
  await run(installed.folder, installed.headroom, 'init', project, '--url', url)
  await run(project, 'npm', 'install', '--no-audit', '--no-fund')
  const bin = join(project, 'node_modules/.bin')
  const add = ['cluster', 'add', 'us', '--kubeconfig', plane.kubeconfig, '--manage', 'cloneset']
  await run(project, join(bin, 'headroom'), ...add)
  expect(await run(project, 'npm', 'run', 'deploy', '--', '--dry-run')).toContain('env.CLUSTERS')

  const ports = `--port ${new URL(url).port} --inspector-port ${await freePort()}`
  const dev = `dev --ip 127.0.0.1 ${ports} --env-file secrets.env`.split(' ')
  const worker = startProcess(join(bin, 'wrangler'), dev, { cwd: project })
  await worker.until(async () => (await fetch(`${url}/healthz`)).ok)
  const proxy = await startProxyPod(plane)
  const cron = setInterval(() => fetch(`${url}/cdn-cgi/local/scheduled`).catch(() => {}), 5000)
  try {
    expect(await rollOut('deployed')).toEqual({ 'app:v2': 3 })
  } finally {
    clearInterval(cron)
    await Promise.all([worker.stop(), proxy.stop()])
  }
})

test("the Dockerfile's steps leave a working proxy, in that project and with an older tarball beside it", async () => {
  const text = readFileSync(join(project, 'node_modules/kube-headroom/Dockerfile'), 'utf8')
  const read = (word) => new RegExp(`^${word} (.*)`, 'm').exec(text.replaceAll('\\\n', ''))[1]
  writeFileSync(join(project, 'kube-headroom-0.0.1.tgz'), 'not the one to install')
  const app = temporaryFolder()
  await run(project, 'sh', '-c', `cp ${read('COPY').replace(/\.\/$/, app)}`)
  await run(app, 'sh', '-c', read('RUN'))
  const command = [...JSON.parse(read('ENTRYPOINT')), ...JSON.parse(read('CMD'))]
  const [program, ...args] = command.map((word) => word.replace(/^\/app/, app))
  expect(await run(app, program, ...args)).toContain('--connect')
})

test('the budget core and the Worker factory are exported with types', async () => {
  const program = `import { decide } from 'kube-headroom/budget'
import { createWorker } from 'kube-headroom/worker'
const { moves } = decide({ members: [], now: 0, policy: { target: 2, maxUnavailable: 1, rounding: 'up', update: 'replace', revision: 'a', spares: (n) => 'm' + n } })
// @ts-expect-error A cluster needs a url.
const invalid = () => createWorker({ clusters: [{ name: 'a' }] })
console.log(moves.map((move) => move.member).join(), Object.keys(createWorker({ clusters: [] })).join(), typeof invalid)
`
  writeFileSync(join(installed.folder, 'use.ts'), program)
  await run(
    installed.folder,
    'tsc',
    '--noEmit',
    '--strict',
    '--skipLibCheck',
    '--module',
    'nodenext',
    'use.ts',
  )
  expect(await run(installed.folder, 'node', 'use.ts')).toBe(
    'm0,m1 fetch,scheduled,queue function\n',
  )
})
