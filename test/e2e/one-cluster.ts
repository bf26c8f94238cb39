/** One real control plane that is its own hub and accepts any kind, for the tests of one file to share. */

import { afterAll, beforeAll } from 'vitest'
import { stringify } from 'yaml'
import { namespace, rolloutOn } from '../rig/fleet.ts'
import { headroom, install, startHeadroom } from '../rig/headroom.ts'
import { startKubelet } from '../rig/kubelet.ts'
import { borrowControlPlane } from '../rig/pool.ts'

export function useOneCluster() {
  let kubelet
  const cluster = {
    plane: undefined,
    api: undefined,
    worker: undefined,

    /** A rollout that has a namespace of its own name. `release` puts these objects in it. */
    rollout(name) {
      const rollout = rolloutOn([cluster.plane], name)
      let exists = false
      return {
        ...rollout,
        async release(objects, spec = {}) {
          const manifests = [namespace(name), ...objects]
          await rollout[exists ? 'edit' : 'create']({ manifests, targetNamespace: name, ...spec })
          exists = true
        },
        /** As a user does it: from text, through `headroom wrap` and `kubectl`. */
        async wrap(objects, flags = []) {
          const input =
            typeof objects === 'string'
              ? objects
              : objects.map((one) => stringify(one)).join('---\n')
          const args = ['wrap', name, '-f', '-', '-n', name, '--create-namespace', ...flags]
          const { code, stdout, stderr } = await headroom(args, { input })
          if (code !== 0) throw new Error(stderr)
          await cluster.plane.kubectl(['apply', '--server-side', '-f', '-'], stdout)
          return stderr
        },
      }
    },

    async listEvents(namespace, reason) {
      const events = await cluster.api.list(`/api/v1/namespaces/${namespace}/events`)
      return events.filter((event) => event.reason === reason).map(({ message }) => message)
    },
  }

  beforeAll(async () => {
    cluster.plane = await borrowControlPlane({ name: 'hub', allWorkloads: true })
    cluster.api = cluster.plane.api
    kubelet = await startKubelet(cluster.plane)
    await install(cluster.plane)
    const flags = ['--hub', 'hub', '--fleet-kinds', 'all', '--fleet-namespaces', '*']
    const clusters = [{ name: 'hub', labels: { tier: 'edge' }, vars: { motto: 'a: "b"\n${c}' } }]
    cluster.worker = await startHeadroom(cluster.plane, flags, {
      config: { clusters },
      interval: 2,
    })
  })

  afterAll(async () => {
    kubelet?.stop()
    await cluster.worker?.stop()
    await cluster.plane?.stop()
  })

  return cluster
}
