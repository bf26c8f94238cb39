/**
 * A fleet of a thousand clusters in the middle of a release. The hub is a real API server, with a
 * real binding for each. The clusters are one stand-in that has no rollouts, and no pass runs.
 */
import { once } from 'node:events'
import { serve } from '@hono/node-server'
import { createWorker } from '../../src/worker/index.ts'
import { emptyCluster, SECRETS } from '../http/worker.ts'
import { BINDINGS, configMap, rolloutOn } from '../rig/fleet.ts'
import { startKubectlProxy } from '../rig/headroom.ts'
import { startServer } from '../rig/http.ts'

const [CLUSTERS, CANARIES, FAILED] = [1000, 500, 30]

export async function serveLargeFleet(hub) {
  const proxy = await startKubectlProxy(hub.kubeconfig, hub.name)
  const empty = await startServer(emptyCluster(Date.now()))
  const members = Array.from({ length: CLUSTERS }, (_, index) => ({
    name: `edge-${String(index).padStart(4, '0')}`,
    url: empty.url,
    hub: 'control',
    labels: { tier: index < CANARIES ? 'canary' : 'prod' },
  }))
  const worker = createWorker({
    clusters: [{ name: 'control', url: proxy.url }, ...members],
    observe: true,
  })
  const server = serve({
    fetch: (request) => worker.fetch(request, SECRETS),
    hostname: '127.0.0.1',
    port: 0,
  })
  await once(server, 'listening')
  const url = `http://127.0.0.1:${server.address().port}`
  const token = SECRETS.HEADROOM_API_TOKEN

  const stages = ['canary', 'prod'].map((name) => ({
    name,
    clusterSelector: { matchLabels: { tier: name } },
  }))
  await rolloutOn([hub], 'agent').create({
    manifests: [configMap('default', 'agent', {})],
    strategy: { stages, maxUnavailable: FAILED },
  })
  const headers = { authorization: `Bearer ${token}` }
  const [{ revision }] = await (
    await fetch(`${url}/api/v1/clusters/control/rollouts`, { headers })
  ).json()
  const waiting = members.entries()
  const bindNext = async () => {
    for (const [index, { name }] of waiting) await bind(hub, name, index, revision)
  }
  await Promise.all(Array.from({ length: 8 }, bindNext))

  const stop = async () => {
    server.close().closeAllConnections()
    await Promise.all([proxy.stop(), empty.stop()])
  }
  return { url, token, stop }
}

async function bind({ api }, cluster, index, revision) {
  const now = new Date().toISOString()
  const isUpdated = index < CANARIES + FAILED
  const name = `agent.${cluster}`
  await api.create(BINDINGS, {
    apiVersion: 'kube-headroom.dev/v1alpha1',
    kind: 'FleetBinding',
    metadata: {
      name,
      labels: { 'kube-headroom.dev/rollout': 'agent', 'kube-headroom.dev/cluster': cluster },
    },
    spec: {
      rollout: 'agent',
      cluster,
      revision: isUpdated ? revision : 'agent-0123456789',
      changedAt: now,
    },
  })
  const pod = `agent-7467c9bd95-x7k2${'bcdfghjklm'[index % 10]}`
  const report =
    isUpdated && index >= CANARIES
      ? { state: 'Failed', message: `Deployment default/agent: pod ${pod} keeps crashing` }
      : { state: 'Healthy', healthyGeneration: 1 }
  await api.patch(`${BINDINGS}/${name}/status`, {
    status: { observedGeneration: 1, since: now, ...report },
  })
}
