/** Brings a fleet of four real control planes to the middle of two releases, beside a CloneSet that has failed. */
import { cloneSetIn } from '../rig/clonesets.ts'
import { configMap, deployment, namespace, rolloutOn } from '../rig/fleet.ts'
import { install, startControlPlane, startHeadroom, startKubelet } from '../rig/index.ts'

const TIERS = { staging: 'staging', 'prod-eu': 'canary', 'prod-us': 'prod', 'prod-ap': 'prod' }

const app = (name, version) => [
  namespace(name),
  configMap(name, 'settings', { version }),
  deployment(name, `example.com/${name}:${version}`),
]
const inStages = (settings) => ({
  stages: ['staging', 'canary', 'prod'].map((name) => ({
    name,
    clusterSelector: { matchLabels: { tier: name } },
    ...settings[name],
  })),
})

export async function stageRelease() {
  const planes = await Promise.all(Object.keys(TIERS).map((name) => startControlPlane({ name })))
  const [hub, eu] = planes
  const kubelets = await Promise.all(planes.map((plane) => startKubelet(plane)))
  await Promise.all(planes.map((plane) => install(plane, plane === eu ? ['cloneset'] : [])))
  const clusters = Object.entries(TIERS).map(([name, tier]) => ({ name, labels: { tier } }))
  const worker = await startHeadroom(planes, ['--hub', hub.name, '--manage', 'cloneset'], {
    config: { clusters },
    connect: true,
    interval: 5,
  })

  const release = async (name, next = undefined) => {
    const rollout = rolloutOn(planes, name)
    await rollout.create({ manifests: app(name, '1.4'), strategy: { maxUnavailable: 4 } })
    await rollout.reaches('Complete')
    if (!next) return
    await hub.api.patch(rollout.path, {
      metadata: { annotations: { 'kube-headroom.dev/message': next.message } },
      spec: { manifests: app(name, '1.5'), strategy: { maxUnavailable: 1, ...inStages(next) } },
    })
    await rollout.reaches(next.reason)
  }
  const crash = async () => {
    const set = cloneSetIn(eu, 'search', { namespace: 'shop' })
    await set.create({ replicas: 10, updateStrategy: { maxUnavailable: 1, maxSurge: 1 } })
    await set.reaches('Complete')
    await set.release('crash:v2', { progressDeadlineSeconds: 5 })
    await set.reaches('TooManyFailures')
  }
  await Promise.all([
    release('storefront', {
      message: 'Faster checkout',
      prod: { approval: true },
      reason: 'AwaitingApproval',
    }),
    release('gateway', {
      message: 'Retry idle connections',
      staging: { soakSeconds: 1800 },
      reason: 'StageSoaking',
    }),
    release('metrics'),
    crash(),
  ])

  const stop = async () => {
    for (const kubelet of kubelets) kubelet.stop()
    await worker.stop()
    await Promise.all(planes.map((plane) => plane.stop()))
  }
  return { planes, worker, stop }
}
