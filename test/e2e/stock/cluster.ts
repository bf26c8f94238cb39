/** A real control plane with its scheduler and nothing of Headroom's, and a namespace in it for each test. */
import { afterAll, beforeAll, expect } from 'vitest'
import { clientFor } from '../../../src/cli/connect/direct.ts'
import { openContexts } from '../../../src/cli/connect/kubeconfig.ts'
import { reportStock } from '../../../src/stock/index.ts'
import { runProcess, startControlPlane, temporaryFolder, until } from '../../rig/index.ts'
import { startNodes } from '../../rig/nodes.ts'

const GROUPS = {
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  Job: 'batch/v1',
  PodDisruptionBudget: 'policy/v1',
  Role: 'rbac.authorization.k8s.io/v1',
  RoleBinding: 'rbac.authorization.k8s.io/v1',
}
/** What docs/stock.md says to dump. */
export const DUMPED =
  'all,events,pdb,pvc,pv,storageclasses,resourcequotas,controllerrevisions,nodes'

export function useStockCluster() {
  const cluster = {
    plane: undefined,
    nodes: undefined,
    open: (name) => openNamespace(cluster, name),
  }
  beforeAll(async () => {
    const apiFlags = { 'disable-admission-plugins': '' }
    cluster.plane = await startControlPlane({ allWorkloads: true, realNodes: true, apiFlags })
    cluster.nodes = await startNodes(cluster.plane)
    for (const name of ['a', 'b', 'c'])
      await cluster.nodes.add(name, { labels: { pool: 'common' } })

    // One reading of the whole cluster serves every test that is waiting, and spares a process for each poll.
    const [context] = openContexts({ kubeconfig: cluster.plane.kubeconfig })
    let next
    cluster.survey = () => {
      next ??= new Promise((resolve) => setTimeout(resolve, 700)).then(() => {
        next = undefined
        return reportStock(clientFor(context), {}, { cluster: 'rig', kubectlFlags: [] }, Date.now())
      })
      return next
    }
  })
  afterAll(async () => {
    cluster.nodes?.stop()
    await cluster.plane?.stop()
  })
  return cluster
}

async function openNamespace({ plane, nodes, survey }, namespace) {
  const { api } = plane
  const pathOf = (kind, name = '') => {
    const prefix = GROUPS[kind] ? `/apis/${GROUPS[kind]}` : '/api/v1'
    return `${prefix}/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`
  }
  await api.create('/api/v1/namespaces', { metadata: { name: namespace } })
  await until(() => api.get(pathOf('ServiceAccount', 'default')))
  let pool = 'common'

  const here = {
    api,
    nodes,
    namespace,
    /** Where its commands are typed. */
    folder: temporaryFolder(),
    create: (kind, name, fields = {}) =>
      api.create(pathOf(kind), { ...fields, metadata: { name, ...fields.metadata } }),
    get: (kind, name = 'web') => api.get(pathOf(kind, name)),
    patch: (kind, name, changes) =>
      api.patch(pathOf(kind, name), changes, 'application/strategic-merge-patch+json'),
    remove: (kind, name) => api.delete(pathOf(kind, name)),
    pods: () => api.list(pathOf('Pod')),

    /** Gives the namespace's pods nodes of their own, named after it: `NAME-1` and so on. */
    async addNodes(count, options = {}) {
      pool = namespace
      const known = (await api.list(`/api/v1/nodes?labelSelector=pool%3D${pool}`)).length
      for (let index = known + 1; index <= known + count; index++) {
        const name = `${namespace}-${index}`
        await nodes.add(name, { labels: { pool }, ...options })
        await until(
          async () =>
            !JSON.stringify((await api.get(`/api/v1/nodes/${name}`)).spec).includes('not-ready'),
        )
      }
    },
    cordon: (name) => api.patch(`/api/v1/nodes/${name}`, { spec: { unschedulable: true } }),

    podSpec: ({ app = {}, pod = {} } = {}) => ({
      nodeSelector: { pool },
      terminationGracePeriodSeconds: 1,
      containers: [{ name: 'app', image: 'example.com/app:v1', ...app }],
      ...pod,
    }),
    /** A workload named `web`, as it is created: `app` goes into its container, and `pod` into its pod's spec. */
    start(kind, { app, pod, ...spec } = {}) {
      const labels = { app: 'web' }
      const isJob = kind === 'Job'
      const template = {
        metadata: { labels },
        spec: here.podSpec({ app, pod: { ...(isJob && { restartPolicy: 'Never' }), ...pod } }),
      }
      const replicas = kind === 'DaemonSet' ? undefined : 2
      return here.create(kind, 'web', {
        spec: { ...(!isJob && { replicas, selector: { matchLabels: labels } }), template, ...spec },
      })
    },
    /** The same, once it is healthy. */
    async run(kind, options = undefined) {
      await here.start(kind, options)
      await here.reaches(`${kind}/web`, { verdict: 'Complete' })
    },
    release: (kind, { app = {}, pod = {}, ...spec }) =>
      here.patch(kind, 'web', {
        spec: { ...spec, template: { spec: { containers: [{ name: 'app', ...app }], ...pod } } },
      }),

    /** Waits until the ledger of `Kind/name` matches. */
    reaches: (object, expected) =>
      until(
        async () => {
          const { rollouts } = await survey()
          const ledger = rollouts.find(
            (one) =>
              `${one.kind}/${one.name}` === object && (one.namespace ?? namespace) === namespace,
          )
          expect(ledger, ledger?.message).toMatchObject(expected)
          return ledger
        },
        { timeout: 120_000 },
      ),
    /** Types a command in a shell. */
    async type(command) {
      const env = { KUBECONFIG: plane.kubeconfig, KUBECACHEDIR: `${plane.folder}/cache` }
      const result = await runProcess('sh', ['-c', command], { env, cwd: here.folder })
      expect(result, `${command}\n${result.stderr}`).toMatchObject({ code: 0 })
      return result.stdout
    },
  }
  return here
}
