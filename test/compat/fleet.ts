/**
 * A hub and one member, deployed as docs/deployment.md has it: the proxy holds only its service
 * account's token. The manifests, the proxy and the Worker can each be of a different version.
 */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { startAgentSandbox } from '../rig/agent-sandbox.ts'
import {
  borrowControlPlane,
  freePort,
  startKubelet,
  startProcess,
  temporaryFolder,
  until,
  writeKubeconfig,
} from '../rig/index.ts'
import { asProxyAccount, newSecret } from '../rig/proxy.ts'
import { startSandboxController } from '../rig/sandbox-controller.ts'
import { startWorkGenerator } from '../rig/work-generator.ts'

export const MANAGED = ['cloneset', 'sandbox-update', 'sandbox-disruption', 'kubefleet']
/** For a hook that deploys a fleet and takes rollouts halfway, on a busy machine. */
export const SET_UP_TIMEOUT = 480_000

/** Applies a version's CRDs and RBAC, as the first step of an installation or an upgrade. */
export async function applyManifests(version, plane, managed = MANAGED) {
  const standIns = managed.flatMap((name) => ['--crds', name])
  const manifests = await version.command(['manifests', '--rbac', ...standIns])
  await plane.kubectl(['apply', '-f', '-'], manifests)
  await plane.kubectl(['wait', '--for=condition=Established', '--timeout=120s', 'crd', '--all'])
}

/** Starts a version's `headroom proxy` for some control planes, as their service accounts. */
export async function startProxy(version, planes, { port, secret, args = [] }) {
  const kubeconfig = writeKubeconfig(await Promise.all(planes.map(asProxyAccount)))
  const contexts = planes.flatMap(({ name }) => ['--context', name])
  const child = startProcess(
    process.execPath,
    [version.cli, 'proxy', '--kubeconfig', kubeconfig, ...contexts, `--port=${port}`, ...args],
    { env: { HEADROOM_SECRET: secret } },
  )
  await child.until(async () => (await fetch(`http://127.0.0.1:${port}/healthz`)).ok)
  return child
}

export async function startFleet() {
  const planes = await Promise.all(['hub', 'member'].map((name) => borrowControlPlane({ name })))
  const [hub, member] = planes
  const [proxyPort, workerPort] = [await freePort(), await freePort()]
  const secrets = { HEADROOM_SECRET: newSecret(), HEADROOM_API_TOKEN: newSecret() }
  const workerUrl = `http://127.0.0.1:${workerPort}`
  let [proxy, worker] = []
  let standIns = []

  const fleet = {
    planes,
    hub,
    member,
    secrets,
    workerUrl,
    proxyUrl: `http://127.0.0.1:${proxyPort}`,
    configFile: join(temporaryFolder(), 'headroom.json'),
    /** The log line of each of the present Worker's passes. */
    passes: [],

    applyManifests: (version) =>
      Promise.all([applyManifests(version, hub), applyManifests(version, member)]),

    /** Takes the place of the proxy that is running, at the same address. */
    async useProxy(version, args = []) {
      await proxy?.stop()
      proxy = await startProxy(version, planes, {
        port: proxyPort,
        secret: secrets.HEADROOM_SECRET,
        args: [`--manage=${MANAGED}`, `--notify=${workerUrl}`, ...args],
      })
    },

    async startWorker(version, proxyUrl = fleet.proxyUrl) {
      const clusters = [
        { name: 'hub', labels: { tier: 'canary' }, manage: MANAGED },
        { name: 'member', labels: { tier: 'prod' } },
      ].map((cluster) => ({ ...cluster, hub: 'hub', url: `${proxyUrl}/clusters/${cluster.name}` }))
      writeFileSync(fleet.configFile, JSON.stringify({ clusters, intervalSeconds: 2 }))
      fleet.passes = []
      worker = startProcess(
        process.execPath,
        [version.cli, 'run', '--config', fleet.configFile, `--port=${workerPort}`],
        {
          env: { ...secrets, TMPDIR: temporaryFolder() },
          onLine: (line) => line.includes('"event":"pass"') && fleet.passes.push(JSON.parse(line)),
        },
      )
      await worker.until(() => fleet.passes.length > 0)
    },

    /** Kills the Worker, and waits until its address is free for the next. */
    async stopWorker() {
      await worker?.stop()
      await until(() =>
        fetch(workerUrl).then(
          () => false,
          () => true,
        ),
      )
    },

    /** Waits until both clusters have had this many whole sweeps more. */
    async sweeps(count = 2) {
      const from = fleet.passes.length
      const countTicks = ({ name }) =>
        fleet.passes
          .slice(from)
          .filter(({ cause, cluster }) => cause === 'tick' && cluster === name).length
      // The first may have begun before the call.
      await worker.until(() => planes.every((plane) => countTicks(plane) > count))
    },

    /** Starts the stand-ins for kubelets and for upstream's controllers. */
    async thaw() {
      standIns = await Promise.all([
        ...planes.map((plane) => startKubelet(plane)),
        startSandboxController(hub),
        startAgentSandbox(hub),
        startWorkGenerator(hub),
      ])
    },

    /** Stops the stand-ins. No member turns ready, so every rollout stays in the middle of a move. */
    freeze() {
      for (const standIn of standIns.splice(0)) standIn.stop()
    },

    async stop() {
      fleet.freeze()
      await Promise.all([worker?.stop(), proxy?.stop()])
      await Promise.all(planes.map((plane) => plane.stop()))
    },
  }
  return fleet
}
