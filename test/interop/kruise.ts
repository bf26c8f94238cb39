/** Control planes for CloneSets: one with Kruise's own manager and webhooks, and one with only its CRD. */
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parse } from 'yaml'
import { cloneSetIn } from '../rig/clonesets.ts'
import {
  freePort,
  headroom,
  install,
  startControlPlane,
  startKubelet,
  temporaryFolder,
  until,
} from '../rig/index.ts'
import { newSecret, startProxy } from '../rig/proxy.ts'
import { asServiceAccount, installManifests } from './manifests.ts'
import { createOperator } from './operator.ts'
import { startUpstream, upstreamPath } from './upstream.ts'

/** The last release serves only v1alpha1. The later commit stores v1beta1, and converts. */
export const KRUISES = [
  { version: 'v1alpha1', program: 'kruise-manager-1.9', sources: 'kruise-1.9' },
  { version: 'v1beta1', program: 'kruise-manager', sources: 'kruise' },
]

/** Two nodes are in one zone, and the third is alone in another. */
const ZONES = { n1: 'a', n2: 'a', n3: 'b' }
const DEPLOYMENTS = '/apis/apps/v1/namespaces/kruise-system/deployments'
const MANAGER = 'kruise-controller-manager'

async function startCluster({ version, readyAfter }) {
  const plane = await startControlPlane({ controllers: false })
  for (const [name, zone] of Object.entries(ZONES))
    await plane.api.create('/api/v1/nodes', { metadata: { name, labels: { zone } } })
  await install(plane)
  const kubelet = await startKubelet(plane, { nodes: Object.keys(ZONES), readyAfter })
  return {
    plane,
    kubelet,
    set: (name) => cloneSetIn(plane, name, { version }),
    /** The update strategy of this API version, from a policy and the fields that go with it. */
    strategy: (podUpdatePolicy, fields = {}) => ({
      updateStrategy:
        version === 'v1alpha1'
          ? { type: podUpdatePolicy, ...fields }
          : { type: 'RollingUpdate', rollingUpdate: { podUpdatePolicy, ...fields } },
    }),
  }
}

/** Headroom runs the sets here, on Kruise's real CRD. */
export async function startWithoutKruise(kruise) {
  const cluster = await startCluster(kruise)
  const { plane } = cluster
  const file = upstreamPath('src', kruise.sources, 'config/crd/bases/apps.kruise.io_clonesets.yaml')
  const crd = parse(readFileSync(file, 'utf8'))
  crd.spec.versions = crd.spec.versions.filter(({ storage }) => storage)
  await plane.api.create('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', crd)
  await plane.kubectl(['wait', 'crd', '--all', '--for=condition=Established'])
  await plane.restartControllers()
  const operator = createOperator(plane)
  await operator.startWorker(['--manage', 'cloneset'])
  return { ...cluster, operator, stop: () => stopAll(cluster, operator) }
}

/**
 * The manager runs as a process. A paused Deployment stands for it, and after each of the operator's
 * commands the process follows that Deployment's replicas.
 */
export async function startWithKruise(kruise) {
  upstreamPath('bin', kruise.program)
  const cluster = await startCluster(kruise)
  const { plane } = cluster
  const port = await freePort()
  let manager
  const stopManager = async () => {
    await manager?.stop('SIGTERM')
    manager = undefined
  }
  const installKruise = async () => {
    await installManifests(plane, [kruise.sources, 'config', 'default'], { port })
    manager = await startManager(kruise, plane, port)
    await plane.kubectl(
      ['apply', '--server-side', '--force-conflicts', '-f', '-'],
      JSON.stringify(STAND_IN),
    )
    await awaitController(cluster)
  }
  await installKruise()
  await plane.restartControllers()
  const operator = createOperator(plane, {
    byHand: { '# Install Kruise again, as you first did.': installKruise },
    async afterStep() {
      if ((await plane.api.get(`${DEPLOYMENTS}/${MANAGER}`)).spec.replicas === 0)
        await stopManager()
    },
  })
  return {
    ...cluster,
    operator,
    diagnose: () => runDoctor(plane),
    /** Resolves to the new process at once, whether or not that ever gets ready. */
    async restartManager(args) {
      await stopManager()
      manager = await startManager(kruise, plane, port, { args, isReady: () => true })
      return manager
    },
    stop: () => Promise.all([manager?.stop(), stopAll(cluster, operator)]),
  }
}

const STAND_IN = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: MANAGER, namespace: 'kruise-system' },
  spec: {
    replicas: 1,
    paused: true,
    selector: { matchLabels: { app: MANAGER } },
    template: {
      metadata: { labels: { app: MANAGER } },
      spec: { containers: [{ name: 'manager', image: 'manager' }] },
    },
  },
}

/** By default it would serve metrics, probes and pprof on every address, and log to /log. */
async function startManager(
  { program, flags = [] },
  plane,
  port,
  { args = [], isReady = undefined } = {},
) {
  const account = await asServiceAccount(plane, 'kruise-system', 'kruise-manager')
  const probes = `127.0.0.1:${await freePort()}`
  return startUpstream(program, account, {
    args: [
      '--metrics-addr=0',
      `--health-probe-addr=${probes}`,
      '--enable-pprof=false',
      `--protection-log-path=${temporaryFolder()}`,
      '--feature-gates=InPlaceWorkloadVerticalScaling=true',
      '--rest-config-qps=500',
      '--rest-config-burst=1000',
      ...flags,
      ...args,
    ],
    env: { WEBHOOK_HOST: '127.0.0.1', WEBHOOK_PORT: port, WEBHOOK_CERT_DIR: temporaryFolder() },
    isReady: isReady ?? (async () => (await fetch(`http://${probes}/readyz`)).ok),
  })
}

/** Its controllers start some time after its webhooks. */
async function awaitController(cluster) {
  const set = cluster.set(`probe-${Date.now()}`)
  await until(() => set.create({ replicas: 0 }))
  await until(async () => (await set.get()).status?.observedGeneration === 1)
  await cluster.plane.api.delete(set.path)
}

/** What `headroom doctor` prints for the cluster, through a proxy of its own. */
async function runDoctor(plane) {
  const secret = newSecret()
  const proxy = await startProxy(plane, secret, ['--manage', 'cloneset'])
  const config = join(plane.folder, 'headroom.json')
  const clusters = [{ name: plane.name, url: proxy.origin + proxy.path, manage: ['cloneset'] }]
  writeFileSync(config, JSON.stringify({ clusters }))
  const { stdout } = await headroom(['doctor', '--config', config], {
    env: { HEADROOM_SECRET: secret },
  })
  await proxy.stop()
  return stdout
}

async function stopAll({ plane, kubelet }, operator) {
  kubelet.stop()
  await operator.stopWorker()
  await plane.stop()
}
