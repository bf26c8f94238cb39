/** Real etcd, kube-apiserver and kube-controller-manager on loopback, with no kubelet, and a scheduler only if asked. */
import { generateKeyPairSync, randomUUID } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createApi } from './api.ts'
import { freePort, runProcess, startProcess, temporaryFolder } from './processes.ts'

const flags = (values) => Object.entries(values).map(([name, value]) => `--${name}=${value}`)

const CONTROLLERS =
  'deployment,replicaset,disruption,garbagecollector,namespace,resourcequota,pvc-protection'
/** Never the endpoints or endpointslice controller: with endpoints, the API server would dial a webhook. */
const WORKLOAD_CONTROLLERS = 'statefulset,daemonset,job,ttl-after-finished,serviceaccount'

/** With these the nodes need kubelets that keep reporting, as those of nodes.ts do. */
const NODE_CONTROLLERS =
  'nodelifecycle,taint-eviction-controller,podgc,persistentvolume-binder,root-ca-cert-publisher'
const NODE_FLAGS = {
  'node-monitor-period': '1s',
  'node-monitor-grace-period': '25s',
  'node-eviction-rate': 10,
  'pvclaimbinder-sync-period': '2s',
}

/** Starts a control plane for the caller alone, who may kill its API server or give it flags. */
export async function startControlPlane({ apiFlags = {}, ...options } = {}) {
  const server = await startApiServerAndEtcd(apiFlags)
  const plane = connectControlPlane(server, options)
  return {
    ...plane,
    killApiServer: server.killApiServer,
    startApiServer: server.startApiServer,
    async stop() {
      await Promise.all([plane.stop(), server.stop()])
    },
  }
}

/** Resolves once the API server is ready. `token` is an administrator's. */
export async function startApiServerAndEtcd(apiFlags) {
  const folder = temporaryFolder()
  const file = (base, text) => {
    if (text !== undefined) writeFileSync(join(folder, base), text, { mode: 0o600 })
    return join(folder, base)
  }
  const [client, peer, url] = [
    `http://127.0.0.1:${await freePort()}`,
    `http://127.0.0.1:${await freePort()}`,
    `https://127.0.0.1:${await freePort()}`,
  ]
  const token = randomUUID()
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  const key = file('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }))

  const etcd = startProcess(
    'etcd',
    flags({
      'data-dir': file('etcd'),
      'listen-client-urls': client,
      'advertise-client-urls': client,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
      'unsafe-no-fsync': true,
    }),
  )
  const apiServerFlags = flags({
    'etcd-servers': client,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': new URL(url).port,
    'cert-dir': folder,
    'token-auth-file': file('tokens.csv', `${token},admin,admin,system:masters\n`),
    'authorization-mode': 'RBAC',
    'service-account-key-file': key,
    'service-account-signing-key-file': key,
    'service-account-issuer': 'https://rig.invalid',
    'service-cluster-ip-range': '10.96.0.0/16',
    'disable-admission-plugins': 'ServiceAccount',
    // As clusters have it, and storage and network add-ons need. No container runs here.
    'allow-privileged': true,
    // A webhook or an APIService is then looked up in endpoints. There are none, so nothing is dialled.
    'enable-aggregator-routing': true,
    ...apiFlags,
  })

  let apiServer
  let ca
  const startApiServer = async () => {
    apiServer = startProcess('kube-apiserver', apiServerFlags)
    await apiServer.until(async () => {
      ca = readFileSync(file('apiserver.crt'), 'utf8')
      const probe = createApi({ url, ca, token })
      await Promise.all([probe.get('/readyz'), probe.get('/api/v1/namespaces/default')]).finally(
        probe.close,
      )
    })
  }
  await startApiServer()

  return {
    url,
    ca,
    token,
    etcdUrl: client,
    startApiServer,
    killApiServer: () => apiServer.stop(),
    stop: () => Promise.all([apiServer.stop(), etcd.stop()]),
  }
}

/**
 * Gives a running API server its clients and its controller manager. `controllers: false` leaves
 * out the controller manager, which saves a little time. `allWorkloads` adds the controllers of
 * StatefulSets, DaemonSets, Jobs and their TTLs, and default service accounts. `realNodes` adds
 * the scheduler, and the controllers that watch over nodes and bind volumes.
 */
export function connectControlPlane(
  { url, ca, token },
  { name = 'rig', controllers = true, allWorkloads = false, realNodes = false, throttled = false },
) {
  const folder = temporaryFolder()
  const access = { name, url, ca, token }
  const api = createApi(access)
  const kubeconfig = writeKubeconfig([access], join(folder, 'kubeconfig'))
  const startManager = (isThrottled) =>
    startProcess(
      'kube-controller-manager',
      flags({
        kubeconfig,
        'leader-elect': false,
        'secure-port': 0,
        controllers: [
          CONTROLLERS,
          allWorkloads && WORKLOAD_CONTROLLERS,
          realNodes && NODE_CONTROLLERS,
        ]
          .filter(Boolean)
          .join(),
        ...(realNodes && NODE_FLAGS),
        ...(!isThrottled && { 'kube-api-qps': 1000, 'kube-api-burst': 2000 }),
      }),
    )
  let manager = controllers ? startManager(throttled) : undefined
  const scheduler = realNodes
    ? startProcess('kube-scheduler', flags({ kubeconfig, 'leader-elect': false, 'secure-port': 0 }))
    : undefined

  /** Resolves to kubectl's `{ code, stdout, stderr }`. */
  const tryKubectl = (args, input = '') =>
    runProcess('kubectl', ['--cache-dir', join(folder, 'cache'), ...args], {
      input,
      env: { KUBECONFIG: kubeconfig },
    })

  return {
    ...access,
    api,
    folder,
    kubeconfig,
    tryKubectl,
    /** Resolves to what kubectl printed, and throws if it failed. */
    async kubectl(args, input = '') {
      const { code, stdout, stderr } = await tryKubectl(args, input)
      if (code !== 0) throw new Error(`kubectl ${args.join(' ')}: ${stderr}`)
      return stdout
    },
    /** The garbage collector learns of new CRDs only every 30 s, or when it starts. */
    async restartControllers({ throttled: isThrottled = throttled } = {}) {
      await manager?.stop()
      manager = startManager(isThrottled)
    },
    async stop() {
      api.close()
      await Promise.all([manager?.stop(), scheduler?.stop()])
    },
  }
}

/** A kubeconfig with a context for each `{ name, url, ca, token }`. The first is the current one. */
export function writeKubeconfig(planes, path = join(temporaryFolder(), 'kubeconfig')) {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': planes[0].name,
    clusters: planes.map(({ name, url, ca }) => ({
      name,
      cluster: ca
        ? { server: url, 'certificate-authority-data': btoa(ca) }
        : { server: url, 'insecure-skip-tls-verify': true },
    })),
    users: planes.map(({ name, token, user = { token } }) => ({ name, user })),
    contexts: planes.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
  }
  writeFileSync(path, JSON.stringify(config), { mode: 0o600 })
  return path
}
