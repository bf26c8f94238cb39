/** Runs the stand-in for agent-sandbox, and gives tests a handle on its SandboxClaims. */
import { setTimeout as sleep } from 'node:timers/promises'
import { upstreamWrites } from './agent-sandbox-rules.ts'
import { isReady } from './auditor.ts'
import { until } from './processes.ts'

const EXTENSIONS = 'extensions.agents.x-k8s.io/v1beta1'
const KINDS = {
  SandboxTemplate: { list: 'templates', root: `/apis/${EXTENSIONS}`, plural: 'sandboxtemplates' },
  SandboxWarmPool: { list: 'pools', root: `/apis/${EXTENSIONS}`, plural: 'sandboxwarmpools' },
  SandboxClaim: { list: 'claims', root: `/apis/${EXTENSIONS}`, plural: 'sandboxclaims' },
  Sandbox: { list: 'sandboxes', root: '/apis/agents.x-k8s.io/v1beta1', plural: 'sandboxes' },
  Pod: { list: 'pods', root: '/api/v1', plural: 'pods' },
}

const buildPath = (kind, namespace, ...rest) =>
  [KINDS[kind].root, 'namespaces', namespace, KINDS[kind].plural, ...rest].join('/')

/** Stands in for agent-sandbox's controllers, and schedules their pods. */
export async function startAgentSandbox({ api }) {
  const known = new Set()
  const changed = new Set()
  let isStopped = false
  const watches = await Promise.all([
    api.watch('/api/v1/nodes', () => {
      for (const namespace of known) changed.add(namespace)
    }),
    ...Object.entries(KINDS).map(([kind, { root, plural }]) =>
      api.watch(`${root}/${plural}`, (_, { metadata: { namespace } }) => {
        if (kind !== 'Pod') known.add(namespace)
        if (known.has(namespace)) changed.add(namespace)
      }),
    ),
  ])

  const send = (namespace, { verb, kind, name, body }) =>
    ({
      create: () => api.create(buildPath(kind, namespace), body),
      patch: () => api.patch(buildPath(kind, namespace, name), body),
      status: () => api.patch(buildPath(kind, namespace, name, 'status'), body),
      bind: () => api.create(buildPath(kind, namespace, name, 'binding'), body),
      delete: () => api.delete(buildPath(kind, namespace, name)),
    })[verb]()
  const reconcile = async (namespace) => {
    const lists = await Promise.all([
      api.list('/api/v1/nodes').then((nodes) => ['nodes', nodes]),
      ...Object.entries(KINDS).map(async ([kind, { list }]) => [
        list,
        await api.list(buildPath(kind, namespace)),
      ]),
    ])
    for (const write of upstreamWrites(Object.fromEntries(lists))) await send(namespace, write)
  }
  void (async () => {
    while (!isStopped) {
      const due = [...changed]
      changed.clear()
      // A request that failed is tried again. Anything else is a fault here, and must not be hidden.
      const retry = (namespace) => (error) =>
        error.code || error.status ? changed.add(namespace) : Promise.reject(error)
      await Promise.all(due.map((namespace) => reconcile(namespace).catch(retry(namespace))))
      await sleep(100)
    }
  })()

  return {
    stop() {
      isStopped = true
      for (const watch of watches) watch.stop()
    },
  }
}

/** A handle on the sandboxes of one namespace, whose pods run on nodes of its own. */
export function claimsIn({ api }, namespace) {
  const create = (kind, metadata, spec) =>
    api.create(buildPath(kind, namespace), { apiVersion: EXTENSIONS, kind, metadata, spec })
  const pdbs = `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`
  const space = {
    namespace,
    pdbs,
    path: (kind, ...rest) => buildPath(kind, namespace, ...rest),
    /** The namespace, its node `a`, and a template and a pool that are both named `main`. */
    async create({ settings = {}, podMetadata = undefined, idle = 0 } = {}) {
      await api.create('/api/v1/namespaces', { metadata: { name: namespace } })
      await space.addNode('a')
      const annotations = Object.fromEntries(
        Object.entries({ 'disruption-control': true, ...settings }).map(([name, value]) => [
          `kube-headroom.dev/${name}`,
          String(value),
        ]),
      )
      const spec = { nodeSelector: { namespace }, containers: [{ name: 'agent', image: 'agent' }] }
      const podTemplate = { metadata: podMetadata, spec }
      await create('SandboxTemplate', { name: 'main', annotations }, { podTemplate })
      const sandboxTemplateRef = { name: 'main' }
      await create('SandboxWarmPool', { name: 'main' }, { replicas: idle, sandboxTemplateRef })
      await until(async () => (await space.pods()).filter(isReady).length === idle)
      return space
    },
    addNode: (name) =>
      api.create('/api/v1/nodes', {
        metadata: { name: `${namespace}-${name}`, labels: { namespace } },
      }),
    cordon: (name, unschedulable = true) =>
      api.patch(`/api/v1/nodes/${namespace}-${name}`, { spec: { unschedulable } }),
    claim: (name) => create('SandboxClaim', { name }, { warmPoolRef: { name: 'main' } }),
    pods: () => api.list(buildPath('Pod', namespace)),
    async podOf(claim) {
      const { status } = await api.get(buildPath('SandboxClaim', namespace, claim))
      return api.get(buildPath('Pod', namespace, status.sandbox.name))
    },
    /** Undefined if there is none. */
    pdb: async () =>
      (await api.list(pdbs)).find(({ metadata }) => metadata.name === 'sandbox-highly-available'),
    /** The status that the eviction API answers with. With `dryRun` the pod stays. */
    async evict({ metadata: { name } }, { dryRun = false } = {}) {
      const path = buildPath('Pod', namespace, name, dryRun ? 'eviction?dryRun=All' : 'eviction')
      const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } }
      return (await api.request('POST', path, eviction)).status
    },
    /** The events about a claim, by reason. */
    async events(claim) {
      const about = `involvedObject.kind%3DSandboxClaim,involvedObject.name%3D${claim}`
      const events = await api.list(`/api/v1/namespaces/${namespace}/events?fieldSelector=${about}`)
      return Object.groupBy(events, ({ reason }) => reason)
    },
  }
  return space
}
