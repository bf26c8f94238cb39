/** Installs and runs Headroom through its real command, as a user would. */
import { randomBytes } from 'node:crypto'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parse } from 'yaml'
import { writeKubeconfig } from './control-plane.ts'
import { freePort, runProcess, startProcess, temporaryFolder, until } from './processes.ts'

export const CLI = fileURLToPath(new URL('../../src/cli/main.ts', import.meta.url))

/** Runs a `headroom` command to its end. */
export const headroom = (args, options = {}) =>
  runProcess(process.execPath, [CLI, ...args], options)

const UPSTREAM_FOLDERS = {
  cloneset: 'kruise-v1alpha1',
  'sandbox-update': 'kruise-agents',
  'sandbox-disruption': 'agent-sandbox',
  kubefleet: 'kubefleet',
}

/**
 * Applies `headroom manifests`. Where HEADROOM_TEST_CRDS names a folder of upstream's real CRDs,
 * those take the place of our stand-ins, each with only its stored version.
 */
export async function install(plane, controllers = [], folders = {}) {
  const real = process.env.HEADROOM_TEST_CRDS
  const printed = await headroom([
    'manifests',
    ...(real || controllers.length === 0 ? [] : ['--crds', controllers.join(',')]),
  ])
  if (printed.code !== 0) throw new Error(printed.stderr)
  await plane.kubectl(['apply', '-f', '-'], printed.stdout)
  const crds = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions'
  for (const controller of real ? controllers.filter((name) => name in UPSTREAM_FOLDERS) : []) {
    const folder = join(real, folders[controller] ?? UPSTREAM_FOLDERS[controller])
    for (const file of readdirSync(folder)) {
      const { spec, ...crd } = parse(readFileSync(join(folder, file), 'utf8'))
      await plane.api.create(crds, {
        ...crd,
        spec: { ...spec, conversion: undefined, versions: spec.versions.filter((v) => v.storage) },
      })
    }
  }
  for (const { spec } of await plane.api.list(crds)) {
    await until(() =>
      plane.api.get(`/apis/${spec.group}/${spec.versions[0].name}/${spec.names.plural}`),
    )
  }
}

/**
 * Starts `headroom run`, the real command, for some control planes. `config` is written to a file;
 * its clusters need only the fields that differ. With `connect`, those that have no `url` dial out.
 * With HEADROOM_TEST_PROXY=kubectl it is the plainest set-up instead: the queues, and `kubectl proxy`,
 * which has no notifier and no idempotency store.
 */
export async function startHeadroom(
  planes,
  args = [],
  { config = {}, env = {}, interval = 1, connect = false, port: chosenPort = undefined } = {},
) {
  const clusters = [planes].flat()
  const kubeconfig = writeKubeconfig(clusters)
  const folder = temporaryFolder()
  const proxies =
    process.env.HEADROOM_TEST_PROXY === 'kubectl'
      ? await Promise.all(clusters.map(({ name }) => startKubectlProxy(kubeconfig, name)))
      : []
  const listed = clusters.map(({ name }, index) => {
    const given = config.clusters?.find((c) => c.name === name)
    const isLinked = connect && proxies.length === 0 && !given?.url
    return { name, url: proxies[index]?.url, ...(isLinked && { connect, context: name }), ...given }
  })
  writeFileSync(join(folder, 'headroom.json'), JSON.stringify({ ...config, clusters: listed }))

  const port = chosenPort ?? (await freePort())
  const token = randomBytes(24).toString('hex')
  const passes = []
  const common = [
    '--kubeconfig',
    kubeconfig,
    '--config',
    join(folder, 'headroom.json'),
    '--port',
    String(port),
    '--interval',
    String(interval),
    ...(proxies.length > 0 ? ['--queues'] : []),
  ]
  const child = startProcess(process.execPath, [CLI, 'run', ...common, ...args], {
    env: { HEADROOM_API_TOKEN: token, TMPDIR: folder, ...env },
    onLine: (line) => line.startsWith('{"event":"pass"') && passes.push(JSON.parse(line)),
  })
  await child.until(() => child.lines.some((line) => line.startsWith('Headroom is running')))

  const url = `http://127.0.0.1:${port}`
  return {
    url,
    token,
    pid: child.pid,
    /** Everything that it has printed lately. */
    lines: child.lines,
    /** The log line of each pass so far. */
    passes,
    fetch: (path, init = {}) =>
      fetch(url + path, {
        ...init,
        headers: { authorization: `Bearer ${token}`, ...init.headers },
      }),
    /** Waits until every cluster has had this many whole ticks more, and returns their log lines. Some may have rested. */
    async sweeps(count = 2) {
      const from = passes.length
      const ticks = (name) =>
        passes.slice(from).filter((pass) => pass.cause === 'tick' && pass.cluster === name)
      // The first may have begun before the call.
      await child.until(() => clusters.every(({ name }) => ticks(name).length > count))
      return clusters.flatMap(({ name }) => ticks(name).slice(1))
    },
    /** The log line of a cluster's latest tick that did not rest. */
    lastSweep: (name = clusters[0].name) =>
      passes.findLast(
        ({ cause, cluster, rested }) => cause === 'tick' && cluster === name && !rested,
      ),
    async stop(signal = 'SIGKILL') {
      await Promise.all([child.stop(signal), ...proxies.map((proxy) => proxy.stop())])
    },
  }
}

export async function startKubectlProxy(kubeconfig, context, given = undefined) {
  const port = given ?? (await freePort())
  const child = startProcess(
    'kubectl',
    ['proxy', '--context', context, '--address=127.0.0.1', `--port=${port}`],
    { env: { KUBECONFIG: kubeconfig } },
  )
  await child.until(() => child.lines.some((line) => line.includes('Starting to serve')))
  return { url: `http://127.0.0.1:${port}`, stop: child.stop }
}
