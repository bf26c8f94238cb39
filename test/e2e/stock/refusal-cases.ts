/** Workloads whose pods the API server refuses to create. */
import { until } from '../../rig/index.ts'
import { releasing, starting } from './pod-cases.ts'

const ADMISSION = '/apis/admissionregistration.k8s.io/v1'
const V2 = { app: { image: 'example.com/app:v2' } }

async function addQuota(here, hard) {
  await here.create('ResourceQuota', 'team', { spec: { hard } })
  await until(async () => Boolean((await here.get('ResourceQuota', 'team')).status.used))
}

const enforce = (here, level) =>
  here.api.patch(`/api/v1/namespaces/${here.namespace}`, {
    metadata: { labels: { 'pod-security.kubernetes.io/enforce': level } },
  })

/** Admission learns of a rule a moment after it is stored. */
const untilRefused = (here, options) =>
  until(async () => {
    const pod = { metadata: { name: 'probe' }, spec: here.podSpec(options) }
    const path = `/api/v1/namespaces/${here.namespace}/pods?dryRun=All`
    return (await here.api.request('POST', path, pod)).status >= 400
  })

const onPodsOf = ({ namespace }, rules) => ({
  namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
  [rules]: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }],
})

const underQuota = (kind, options) => ({
  object: `${kind}/web`,
  async break(here) {
    await addQuota(here, { pods: '1', 'requests.cpu': '150m' })
    await here.start(kind, {
      app: { image: 'example.com/endless:v1', resources: { requests: { cpu: '100m' } } },
      ...options,
    })
  },
  reason: 'QuotaExceeded',
  says: /a new pod cannot be created \(exceeded quota: team/,
  follow: 'raise the quota team to pods=3, requests.cpu=300m',
})

export const REFUSAL_CASES = {
  'a quota': underQuota('Deployment', { replicas: 3 }),
  "a StatefulSet's quota": underQuota('StatefulSet', { replicas: 3 }),
  "a DaemonSet's quota": underQuota('DaemonSet'),
  "a Job's quota": {
    ...underQuota('Job', { completions: 3, parallelism: 3 }),
    mended: { verdict: 'Progressing', total: 3 },
  },
  'a quota with no room for the surge': {
    async break(here) {
      await addQuota(here, { pods: '2' })
      await releasing(V2)(here)
    },
    reason: 'QuotaExceeded',
    says: /exceeded quota: team.*raise the quota team to pods=3/s,
    follow: 'take an old pod down before each new one starts',
  },
  'a quota that counts what the pod does not state': {
    async break(here) {
      await addQuota(here, { 'requests.cpu': '600m', 'limits.memory': '3Gi' })
      await here.start('Deployment')
    },
    reason: 'QuotaExceeded',
    says: /must specify limits.memory for: app; requests.cpu for: app/,
    follow: 'give each container an equal share',
  },
  'a LimitRange': {
    async break(here) {
      const options = { app: { resources: { limits: { memory: '2Gi' } } } }
      await here.create('LimitRange', 'bounds', {
        spec: { limits: [{ type: 'Container', max: { memory: '1Gi' } }] },
      })
      await untilRefused(here, options)
      await here.start('Deployment', options)
    },
    reason: 'LimitRangeViolated',
    says: /maximum memory usage per Container is 1Gi, but limit is 2Gi/,
    follow: 'ask for what the LimitRange allows',
  },
  'the restricted level of Pod Security': {
    async break(here) {
      await enforce(here, 'restricted')
      await untilRefused(here)
      await here.start('Deployment')
    },
    reason: 'PodSecurityViolated',
    says: /violates PodSecurity "restricted:latest"/,
    follow: 'if its images do not run as root, restrict the pod',
  },
  'the baseline level of Pod Security': {
    object: 'DaemonSet/web',
    async break(here) {
      const options = { pod: { hostNetwork: true } }
      await enforce(here, 'baseline')
      await untilRefused(here, options)
      await here.start('DaemonSet', options)
    },
    reason: 'PodSecurityViolated',
    says: /hostNetwork=true/,
    follow: 'lower the whole namespace to the level privileged',
  },
  'a missing ServiceAccount': {
    break: starting({ pod: { serviceAccountName: 'robot' } }),
    reason: 'MissingServiceAccount',
    says: /serviceaccount "robot" not found/,
    follow: 'create the ServiceAccount robot',
  },
  'a missing PriorityClass': {
    break: starting({ pod: { priorityClassName: 'urgent' } }),
    reason: 'AdmissionRefused',
    says: /no PriorityClass with name urgent/,
    follow: 'do without that PriorityClass',
  },
  'an admission policy': {
    async break(here) {
      const metadata = { name: here.namespace }
      const validations = [{ expression: 'false', message: 'images must be signed' }]
      await here.api.create(`${ADMISSION}/validatingadmissionpolicies`, {
        metadata,
        spec: { matchConstraints: onPodsOf(here, 'resourceRules'), validations },
      })
      await here.api.create(`${ADMISSION}/validatingadmissionpolicybindings`, {
        metadata,
        spec: { policyName: metadata.name, validationActions: ['Deny'] },
      })
      await untilRefused(here)
      await here.start('Deployment')
    },
    reason: 'AdmissionRefused',
    says: /images must be signed/,
    follow: 'have the policy only warn',
  },
  'a webhook that is down': {
    async break(here) {
      await here.run('Deployment')
      // The Service does not exist, so the API server has nothing to dial.
      const clientConfig = { service: { namespace: here.namespace, name: 'guard' } }
      const webhook = {
        name: 'guard.example.com',
        clientConfig,
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
        ...onPodsOf(here, 'rules'),
      }
      await here.api.create(`${ADMISSION}/validatingwebhookconfigurations`, {
        metadata: { name: here.namespace },
        webhooks: [webhook],
      })
      await untilRefused(here)
      await here.release('Deployment', V2)
    },
    reason: 'AdmissionRefused',
    says: /failed calling webhook "guard.example.com"/,
    follow: 'return to revision 1',
  },
}
