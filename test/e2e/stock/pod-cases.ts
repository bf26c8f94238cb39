/** Workloads whose pods do not serve. stock.test.ts says what the fields of a case mean. */
import { until } from '../../rig/index.ts'

const image = (name) => ({ app: { image: `example.com/${name}:v2` } })
const fromSecret = {
  app: { env: [{ name: 'P', valueFrom: { secretKeyRef: { name: 'db', key: 'password' } } }] },
}
const mounting = (source) => ({ pod: { volumes: [{ name: 'files', ...source }] } })
const quickProbe = { httpGet: { port: 80 }, periodSeconds: 1, failureThreshold: 1 }
const ON_THREE_NODES = {
  topologyKey: 'kubernetes.io/hostname',
  labelSelector: { matchLabels: { app: 'web' } },
}

/** A release to a healthy Deployment. */
export const releasing =
  (changes, first = undefined) =>
  async (here) => {
    await here.run('Deployment', first)
    await here.release('Deployment', changes)
  }
export const starting = (options) => (here) => here.start('Deployment', options)

/** A claim that asks for a size which no other case's volume has. */
const claiming = (gibibytes, storageClassName) => async (here) => {
  const storage = `${gibibytes}Gi`
  const accessModes = [gibibytes === 1 ? 'ReadWriteMany' : 'ReadOnlyMany']
  await here.api.create('/api/v1/persistentvolumes', {
    metadata: { name: here.namespace },
    spec: {
      capacity: { storage },
      accessModes,
      storageClassName: 'disk',
      hostPath: { path: '/data' },
    },
  })
  await here.create('PersistentVolumeClaim', 'data', {
    spec: { accessModes, storageClassName, resources: { requests: { storage } } },
  })
  await here.start('Deployment', mounting({ persistentVolumeClaim: { claimName: 'data' } }))
}

export const POD_CASES = {
  'a crash loop': {
    break: releasing(image('crash')),
    reason: 'CrashLoop',
    says: /web-\S+ keeps crashing \(container app: CrashLoopBackOff: exit code 1\)/,
    follow: 'return to revision 1, which still serves',
  },
  'a crash loop past the progress deadline': {
    break: releasing({ ...image('crash'), progressDeadlineSeconds: 2 }),
    verdict: 'Failed',
    reason: 'CrashLoop',
    says: /past its progress deadline/,
    follow: 'return to revision 1',
  },
  'a crash loop under Recreate': {
    break: releasing(image('crash'), { strategy: { type: 'Recreate' } }),
    reason: 'CrashLoop',
    says: /0 available \(floor 0, ceiling 2\).*each of web-\S+, web-\S+ keeps crashing/s,
    follow: 'return to revision 1',
  },
  'a crash loop that was restarted, and then paused': {
    async break(here) {
      await releasing(image('crash'))(here)
      await here.reaches('Deployment/web', { reason: 'CrashLoop' })
      await here.type(`kubectl rollout restart deployment/web -n ${here.namespace}`)
      await until(
        async () =>
          (await here.get('Deployment')).metadata.annotations[
            'deployment.kubernetes.io/revision'
          ] === '3',
      )
      await here.reaches('Deployment/web', { reason: 'CrashLoop' })
      await here.patch('Deployment', 'web', { spec: { paused: true } })
    },
    reason: 'CrashLoop',
    says: /keeps crashing.*is paused/s,
    follow: 'return to revision 1',
  },
  'an init container that crashes': {
    break: releasing({
      pod: { initContainers: [{ name: 'migrate', image: 'example.com/crash:v1' }] },
    }),
    reason: 'CrashLoop',
    says: /keeps crashing \(init container migrate.*kubectl logs pod\/web-\S+ -n \S+ -c migrate --previous/s,
    follow: 'return to revision 1',
  },
  'an init container that never ends': {
    break: releasing({
      pod: { initContainers: [{ name: 'wait', image: 'example.com/endless:v1' }] },
    }),
    atFirst: /waits for its init container wait/,
    reason: 'InitNotFinished',
    says: /waits for its init container wait to finish/,
    follow: 'return to revision 1',
  },
  'too little memory': {
    break: starting({
      app: { image: 'example.com/hungry:v1', resources: { limits: { memory: '64Mi' } } },
    }),
    reason: 'OutOfMemory',
    says: /OOMKilled, with a limit of 64Mi/,
    follow: 'double its memory limit, to 128Mi',
  },
  'an image that cannot be pulled': {
    break: releasing(image('absent')),
    reason: 'ImagePullFailed',
    says: /cannot pull its image example.com\/absent:v2 \(ImagePullBackOff: .*not found/,
    follow: 'return to revision 1',
  },
  'an image that may not run as root': {
    break: releasing({
      app: { image: 'example.com/root:v2', securityContext: { runAsNonRoot: true } },
    }),
    reason: 'ContainerCannotStart',
    says: /image will run as root/,
    follow: 'return to revision 1',
  },
  'a readiness probe that fails': {
    break: releasing({ app: { ...image('unready').app, readinessProbe: quickProbe } }),
    reason: 'ProbeFailing',
    says: /fails its readiness probe \(container app: .*statuscode: 503\)/,
    follow: 'return to revision 1',
  },
  'a liveness probe that fails': {
    break: releasing({ app: { ...image('hung').app, livenessProbe: quickProbe } }),
    reason: 'ProbeFailing',
    says: /keeps being restarted \(container app: Liveness probe failed/,
    follow: 'return to revision 1',
  },
  'a readiness gate that nobody opens': {
    break: starting({ pod: { readinessGates: [{ conditionType: 'example.com/balanced' }] } }),
    atFirst: /waits for its readiness gate/,
    reason: 'ReadinessGate',
    says: /readiness gate example.com\/balanced/,
    follow: 'do without that gate',
  },
  'a missing Secret': {
    break: starting(fromSecret),
    reason: 'MissingSecret',
    says: /Secret db does not exist/,
    files: { password: 'one' },
    follow: 'create Secret db, from a file named password',
  },
  'a missing Secret in a release': {
    break: releasing(mounting({ secret: { secretName: 'tls' } })),
    reason: 'MissingSecret',
    says: /Secret tls does not exist/,
    follow: 'return to revision 1',
  },
  'a Secret that lacks a key': {
    async break(here) {
      await here.create('Secret', 'db', {
        type: 'kubernetes.io/basic-auth',
        stringData: { username: 'hunter2' },
      })
      await here.start('Deployment', fromSecret)
    },
    reason: 'MissingSecret',
    says: /Secret db has no key password/,
    files: { password: 'one' },
    follow: 'add the key to Secret db',
    leaves: async (here, expect) =>
      expect((await here.get('Secret', 'db')).data).toEqual({
        username: btoa('hunter2'),
        password: btoa('one'),
      }),
  },
  'a missing ConfigMap': {
    break: starting({ app: { envFrom: [{ configMapRef: { name: 'settings' }, prefix: 'APP_' }] } }),
    reason: 'MissingConfigMap',
    says: /ConfigMap settings does not exist/,
    follow: 'if the pod can do without settings',
    leaves: async (here, expect) =>
      expect((await here.get('Deployment')).spec.template.spec.containers[0].envFrom).toEqual([
        { configMapRef: { name: 'settings', optional: true }, prefix: 'APP_' },
      ]),
  },
  'a mounted ConfigMap that lacks a key': {
    async break(here) {
      await here.create('ConfigMap', 'settings')
      await here.start(
        'Deployment',
        mounting({ configMap: { name: 'settings', items: [{ key: 'app.ini', path: 'app.ini' }] } }),
      )
    },
    reason: 'MissingConfigMap',
    says: /ConfigMap settings has no key app.ini/,
    files: { 'app.ini': '' },
    follow: 'add the key to ConfigMap settings',
  },
  'a request that no node has room for': {
    async break(here) {
      await here.addNodes(1, { cpu: '3' })
      await here.start('Deployment', { app: { resources: { requests: { cpu: '8' } } } })
    },
    reason: 'Unschedulable',
    says: /cannot be scheduled \(0\/\d+ nodes are available: .*1 Insufficient cpu/,
    follow: 'if it can run on that, request only what there is room for: cpu=1',
  },
  'a surge that has no node to go to': {
    break: releasing(image('app'), {
      replicas: 3,
      pod: {
        affinity: {
          podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [ON_THREE_NODES] },
        },
      },
    }),
    reason: 'Unschedulable',
    says: /didn't match pod anti-affinity rules/,
    follow: 'take an old pod down before each new one starts',
  },
  'a taint': {
    async break(here) {
      await here.addNodes(1, { taints: [{ key: 'dedicated', value: 'gpu', effect: 'NoSchedule' }] })
      await here.start('Deployment')
    },
    atFirst: /untolerated taint/,
    reason: 'Unschedulable',
    says: /untolerated taint.*it does not tolerate dedicated=gpu:NoSchedule/,
    follow: 'if the pod belongs on such a node, tolerate dedicated',
  },
  'a selector that no node matches': {
    break: starting({ pod: { nodeSelector: { pool: 'common', disk: 'ssd' } } }),
    atFirst: /node affinity\/selector/,
    reason: 'Unschedulable',
    says: /didn't match Pod's node affinity\/selector/,
    follow: 'stop asking for a node with disk=ssd',
  },
  'a cordon': {
    async break(here) {
      await here.addNodes(1)
      await here.cordon(`${here.namespace}-1`)
      await here.start('Deployment')
    },
    atFirst: /were unschedulable/,
    reason: 'Unschedulable',
    says: /were unschedulable/,
    follow: 'uncordon node',
  },
  'a scheduler that does not exist': {
    break: starting({ pod: { schedulerName: 'other' } }),
    atFirst: /its scheduler \(other\)/,
    reason: 'NoScheduler',
    says: /waits to be looked at by its scheduler \(other\)/,
    follow: 'use the default scheduler',
  },
  'a scheduling gate': {
    break: starting({ pod: { schedulingGates: [{ name: 'example.com/queue' }] } }),
    atFirst: /each of .* scheduling gate|scheduling gate.*scheduling gate/,
    reason: 'SchedulingGated',
    says: /scheduling gate example.com\/queue/,
    follow: 'lift the gate yourself',
  },
  'a claim of a class that does not exist': {
    break: claiming(1, 'fast'),
    reason: 'UnboundClaim',
    says: /waits for its claim data, which asks for the storage class fast, and there is none/,
    follow: 'give it the free volume',
  },
  'a claim of no class': {
    break: claiming(2, undefined),
    atFirst: /has no storage class/,
    reason: 'UnboundClaim',
    says: /has no storage class, and no volume fits it/,
    follow: 'give it the free volume',
  },
  'a claim that does not exist': {
    break: releasing(mounting({ persistentVolumeClaim: { claimName: 'data' } })),
    reason: 'UnboundClaim',
    says: /waits for its claim data, which does not exist/,
    follow: 'return to revision 1',
  },
}
