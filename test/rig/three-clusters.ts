/** A fleet of three real control planes and one Worker, for the tests of one file to share. */
import { afterAll, beforeAll, expect } from 'vitest'
import { across, imagesOf, rolloutOn } from './fleet.ts'
import { headroom, install, startHeadroom } from './headroom.ts'
import { startKubelet } from './kubelet.ts'
import { borrowControlPlane } from './pool.ts'
import { until } from './processes.ts'

const TIERS = { hub: 'canary', eu: 'prod', us: 'prod' }

export const everywhere = (value) => ({ hub: value, eu: value, us: value })
export const inTier = (tier) => ({ matchLabels: { tier } })
export const appPath = (namespace) => `/apis/apps/v1/namespaces/${namespace}/deployments/app`
export const mapPath = (namespace, name) => `/api/v1/namespaces/${namespace}/configmaps/${name}`

export const eventually = (read, expected) =>
  until(async () => expect(await read()).toEqual(expected), { timeout: 90_000 })

/** Starts the control planes before the file's tests. The file itself calls `startWorker`. */
export function useThreeClusters() {
  const kubelets = new Map()
  const fleet = {
    planes: [],
    hub: undefined,
    eu: undefined,
    us: undefined,
    worker: undefined,
    rollout: (name) => rolloutOn(fleet.planes, name),
    setReady,
    images: (namespace) => imagesOf(fleet.planes, namespace),
    uids: (path) => across(fleet.planes, path, ({ metadata }) => metadata.uid),

    /** In the place of the one that runs. `urls` gives a cluster a proxy other than the Worker's own. */
    async startWorker({
      planes = undefined,
      urls = {},
      settings = {},
      env = {},
      interval = 1,
    } = {}) {
      await fleet.worker?.stop()
      const clusters = Object.entries(TIERS).map(([name, tier]) => ({
        name,
        labels: { tier },
        ...(name in urls && { url: urls[name] }),
      }))
      const config = { ...settings, clusters }
      fleet.worker = await startHeadroom(planes ?? fleet.planes, ['--hub', 'hub'], {
        config,
        env,
        interval,
        connect: true,
      })
    },

    /** Runs the command in a message's way out, as it is printed, against the hub. */
    async follow(message) {
      const [, command] = /run: headroom ([^;)]+)/.exec(message) ?? []
      expect(command, message).toBeDefined()
      const env = { KUBECONFIG: fleet.hub.kubeconfig }
      const { code, stderr } = await headroom(command.split(' '), { env })
      expect(code, stderr).toBe(0)
    },

    /**
     * For an image whose pods hang until this lets them start. So each cluster is held in the middle
     * of its change for a whole sweep, in which none of the others may get the image.
     */
    async expectOneAtATime(namespace, image, clusters = Object.keys(TIERS)) {
      const waiting = new Set(clusters)
      const listChanged = async () => {
        const images = await fleet.images(namespace)
        return [...waiting].filter((cluster) => images[cluster] === image)
      }
      while (waiting.size > 0) {
        await until(async () => (await listChanged()).length > 0)
        await fleet.worker.sweeps(1)
        const changed = await listChanged()
        expect(changed).toHaveLength(1)
        await setReady(changed[0], namespace, image, true)
        waiting.delete(changed[0])
      }
    },
  }

  /** Has a pod of this image pass its probe, or fail it. */
  async function setReady(cluster, namespace, image, isReady) {
    const isWanted = ({ metadata, spec }) =>
      spec.containers[0].image === image && !metadata.deletionTimestamp
    const pod = await until(async () => {
      const pods = await fleet[cluster].api.list(`/api/v1/namespaces/${namespace}/pods`)
      return pods.find(isWanted) ?? false
    })
    await kubelets.get(cluster).setReady(pod, isReady)
  }

  beforeAll(async () => {
    const names = Object.keys(TIERS)
    fleet.planes = await Promise.all(names.map((name) => borrowControlPlane({ name })))
    for (const plane of fleet.planes) {
      fleet[plane.name] = plane
      kubelets.set(plane.name, await startKubelet(plane))
    }
    await install(fleet.hub)
  })

  afterAll(async () => {
    for (const kubelet of kubelets.values()) kubelet.stop()
    await fleet.worker?.stop()
    await Promise.all(fleet.planes.map((plane) => plane.stop()))
  })

  return fleet
}
