/** Admission policies that get in a controller's way, as a cluster's own might. */
import { templateOf } from './clonesets.ts'
import { until } from './processes.ts'

const GROUP = '/apis/admissionregistration.k8s.io/v1beta1'

/** Has the API server change the `app` label of a namespace's new pods. Returns a way to stop it. */
export async function rewriteAppLabel({ api }, namespace) {
  const metadata = { name: `relabel-${namespace}` }
  const expression = "Object{metadata: Object.metadata{labels: {'app': 'rewritten'}}}"
  await api.create(`${GROUP}/mutatingadmissionpolicies`, {
    metadata,
    spec: {
      matchConstraints: {
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        resourceRules: [
          { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] },
        ],
      },
      mutations: [{ patchType: 'ApplyConfiguration', applyConfiguration: { expression } }],
      reinvocationPolicy: 'Never',
    },
  })
  const bindings = `${GROUP}/mutatingadmissionpolicybindings`
  await api.create(bindings, { metadata, spec: { policyName: metadata.name } })
  await until(async () => {
    const probe = { ...templateOf('probe', 'app:v1'), metadata }
    const pod = await api.create(`/api/v1/namespaces/${namespace}/pods?dryRun=All`, probe)
    return pod.metadata.labels?.app === 'rewritten'
  })
  return () => api.delete(`${bindings}/${metadata.name}`)
}
