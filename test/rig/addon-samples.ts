/**
 * The add-ons that tests and benchmarks roll out. They are other projects' own files, from the folder
 * that HEADROOM_TEST_ADDONS names. Without it they are small ones of ours, each with the same hazards.
 */
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { stringify } from 'yaml'
import { temporaryFolder } from './processes.ts'

const RBAC = 'rbac.authorization.k8s.io'
const GROUP = 'sample.example.com'

const object = (apiVersion, kind, metadata, rest = {}) => ({ apiVersion, kind, metadata, ...rest })
const hook = (events, policy = 'hook-succeeded', weight = 0) => ({
  'helm.sh/hook': events,
  'helm.sh/hook-delete-policy': policy,
  'helm.sh/hook-weight': String(weight),
})
const podSpec = (image) => ({
  containers: [
    {
      name: 'main',
      image,
      resources: { requests: { cpu: 0.5 } },
      env: [
        { name: 'CPUS', valueFrom: { resourceFieldRef: { resource: 'limits.cpu', divisor: 1 } } },
      ],
    },
  ],
})
const workload = (kind, metadata, image = 'sample:v1') => {
  const labels = { app: metadata.name }
  const template = { metadata: { labels, creationTimestamp: null }, spec: podSpec(image) }
  return object('apps/v1', kind, metadata, {
    spec: { selector: { matchLabels: labels }, template },
  })
}
const job = (metadata, image = 'sample:v1', spec = {}) =>
  object('batch/v1', 'Job', metadata, {
    spec: {
      template: {
        metadata: { labels: { task: metadata.name } },
        spec: { ...podSpec(image), restartPolicy: 'OnFailure' },
      },
      ...spec,
    },
  })
const service = (metadata) =>
  object('v1', 'Service', metadata, {
    spec: { selector: { app: metadata.name }, ports: [{ port: 443 }] },
  })
/** An account, with a role that grants more than any narrow list of kinds would. */
const access = (kind, { namespace, ...metadata }) => {
  const scoped = kind === 'Role' ? { namespace, ...metadata } : metadata
  return [
    object('v1', 'ServiceAccount', { namespace, ...metadata }),
    object(`${RBAC}/v1`, kind, scoped, {
      rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
    }),
    object(`${RBAC}/v1`, `${kind}Binding`, scoped, {
      roleRef: { apiGroup: RBAC, kind, name: metadata.name },
      subjects: [{ kind: 'ServiceAccount', name: metadata.name, namespace }],
    }),
  ]
}

function gateway(image) {
  const [namespace, name] = ['ingress-nginx', 'gateway']
  const rule = { apiGroups: ['networking.k8s.io'], apiVersions: ['v1'], resources: ['ingresses'] }
  const webhook = {
    name: `gateway.${GROUP}`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    failurePolicy: 'Fail',
    clientConfig: { service: { namespace, name } },
    rules: [{ ...rule, operations: ['CREATE', 'UPDATE'] }],
  }
  return [
    object('v1', 'Namespace', { name: namespace, labels: { part: name } }),
    ...access('ClusterRole', { namespace, name }),
    object('v1', 'ConfigMap', { namespace, name }, { data: null }),
    service({ namespace, name }),
    workload('Deployment', { namespace, name }, image),
    job({ namespace, name: 'make-certificate' }, image, { ttlSecondsAfterFinished: 0 }),
    job({ namespace, name: 'patch-webhook' }, image, { ttlSecondsAfterFinished: 0 }),
    object(
      'admissionregistration.k8s.io/v1',
      'ValidatingWebhookConfiguration',
      { name },
      { webhooks: [webhook] },
    ),
  ]
}

/** About 300 kB, nearly all of it descriptions. */
function definition(kind) {
  const plural = `${kind.toLowerCase()}s`
  const fields = Array.from({ length: 15 }, (_, index) => [
    `field${index}`,
    { type: 'string', description: `Setting ${index} of a ${kind}. `.repeat(900) },
  ])
  const spec = { type: 'object', properties: Object.fromEntries(fields) }
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } }
  return object(
    'apiextensions.k8s.io/v1',
    'CustomResourceDefinition',
    { name: `${plural}.${GROUP}` },
    {
      spec: {
        group: GROUP,
        scope: 'Namespaced',
        names: { kind, plural },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    },
  )
}

function listSamples() {
  const issuer = { namespace: 'cert-manager', name: 'issuer' }
  const check = (weight) => ({
    ...issuer,
    name: 'check',
    annotations: hook('post-install', 'before-hook-creation,hook-succeeded', weight),
  })
  const metrics = { namespace: 'kube-system', name: 'metrics' }
  const inApp = (name, events) => ({
    namespace: 'podinfo',
    name,
    annotations: events && hook(events),
  })
  return {
    'ingress-nginx-1.13.2.yaml': gateway('gateway:v1'),
    'ingress-nginx-1.15.1.yaml': gateway('gateway:v2'),
    'argo-cd.yaml': [
      object('v1', 'Secret', { name: 'filled-later' }, { type: 'Opaque' }),
      workload('StatefulSet', { name: 'controller' }),
      workload('DaemonSet', { name: 'agent' }),
    ],
    'prometheus-operator/a-resource.yaml': [
      object(`${GROUP}/v1`, 'Gauge', { name: 'own' }, { spec: { field0: 'on' } }),
    ],
    'prometheus-operator/definitions.yaml': ['Gauge', 'Counter', 'Alarm', 'Chart'].map(definition),
    'prometheus-operator/operator.yaml': [
      ...access('ClusterRole', { namespace: 'default', name: 'operator' }),
      workload('Deployment', { name: 'operator' }),
    ],
    'metrics-server.yaml': [
      service(metrics),
      workload('Deployment', metrics),
      object(
        'apiregistration.k8s.io/v1',
        'APIService',
        { name: `v1.metrics.${GROUP}` },
        {
          spec: {
            group: `metrics.${GROUP}`,
            version: 'v1',
            service: metrics,
            groupPriorityMinimum: 100,
            versionPriority: 100,
          },
        },
      ),
    ],
    'cert-manager.yaml': [
      ...access('Role', { ...issuer, namespace: 'kube-system' }),
      workload('Deployment', issuer),
      ...access('Role', check(-5)),
      job(check(1)),
    ],
    'podinfo-hooks.yaml': [
      workload('Deployment', inApp('app')),
      object('v1', 'Pod', inApp('app-test', 'test-success'), { spec: podSpec('sample:v1') }),
      ...['post-install', 'post-rollback', 'pre-delete', 'pre-install'].map((event) =>
        job(inApp(`podinfo-${event}`, event)),
      ),
    ],
  }
}

/** The folder that holds the add-ons. Ours have the same file names as the real ones. */
export function findAddons() {
  if (process.env.HEADROOM_TEST_ADDONS) return process.env.HEADROOM_TEST_ADDONS
  const folder = temporaryFolder()
  for (const [name, objects] of Object.entries(listSamples())) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    const texts = objects.map((one) =>
      stringify(one, { aliasDuplicateObjects: false, version: '1.1' }),
    )
    writeFileSync(join(folder, name), texts.join('---\n'))
  }
  return folder
}
