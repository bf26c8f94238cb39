/** A pod that waits for a Secret or a ConfigMap, or for one of their keys. */
import { type Blame, type Fix, OTHERS_PATIENCE, stalled, stalledAfter } from '../finding.ts'
import { inNamespace, kubectl, target } from '../kubectl.ts'
import { editTemplate, rollBack } from '../template-fixes.ts'
import { referenceKey } from '../view.ts'
import { listReferences, listReferencesTo, markOptional, type Reference } from './references.ts'
import { findEvent, listStatuses, type PodCase, type PodFault } from './state.ts'

type Missing = Pick<Reference, 'kind' | 'name'> & { key?: string; reportedAt?: number }

export function diagnoseReferences(podCase: PodCase): PodFault | undefined {
  const { pod, view } = podCase
  const { namespace } = pod.metadata
  const exists = ({ kind, name }: Missing): boolean | undefined =>
    view.exists.get(referenceKey(kind, namespace, name))
  const absent = listReferences(pod.spec).find((one) => exists(one) === false)
  const missing: Missing | undefined = absent ?? findReported(podCase)
  if (!missing) return undefined

  const { kind, name, key, reportedAt = view.now } = missing
  const reason = `Missing${kind}` as const
  if (!key && exists(missing)) {
    const why = `waits for the kubelet to see that ${kind} ${name} now exists`
    const deadline = reportedAt + 2 * OTHERS_PATIENCE
    return view.now < deadline
      ? stalledAfter(deadline, view.now, { reason, why, fixes: [] }, 'Progressing')
      : undefined
  }
  const blame: Blame = (spec) =>
    listReferencesTo(spec, missing).some(({ keys }) => !key || keys.includes(key))
  const optional = markOptional(podCase.workload.template.spec, missing, key)
  const advice = `if the pod can do without ${key ?? name}, make that optional`
  const fixes = [
    rollBack(podCase, blame),
    supply(missing, listReferencesTo(pod.spec, missing), namespace),
    optional && editTemplate(podCase, { action: 'MakeOptional', advice }, optional),
  ]
  const why = key
    ? `cannot start: ${kind} ${name} has no key ${key}`
    : `cannot start: ${kind} ${name} does not exist`
  return { ...stalled({ reason, why, fixes }), blame }
}

/** The kubelet tells of a variable in the container's status, and of a volume only in an event. */
function findReported(podCase: PodCase): Missing | undefined {
  const { pod } = podCase
  const waits = listStatuses(pod).flatMap(({ state }) => state.waiting?.message ?? [])
  const event = isMounting(podCase)
    ? findEvent(podCase, ({ reason }) => reason === 'FailedMount')
    : undefined
  for (const message of [...waits, event?.message ?? '']) {
    const reportedAt = message === event?.message ? event.seenAt : undefined
    const [, type, name] = /\b(secret|configmap)s? "([^"]+)" not found/.exec(message) ?? []
    if (name) return { kind: type === 'secret' ? 'Secret' : 'ConfigMap', name, reportedAt }

    const [, key, owner] =
      /couldn't find key (\S+) in (?:Secret|ConfigMap) \S+\/(\S+)/.exec(message) ??
      /references non-existent (?:secret|config) key: (\S+)/.exec(message) ??
      []
    const kind = /in Secret |secret key/.test(message) ? 'Secret' : 'ConfigMap'
    const reference = listReferences(pod.spec).find(
      (one) =>
        one.kind === kind && key && one.keys.includes(key) && one.name === (owner ?? one.name),
    )
    if (reference) return { kind, name: reference.name, key }
  }
  return undefined
}

/** Events of its volumes and its sandbox are out of date once it has got any further. */
export function isMounting({ pod }: PodCase): boolean {
  const hasSandbox = pod.status.conditions.some(
    ({ type, status }) => type === 'PodReadyToStartContainers' && status === 'True',
  )
  const isEarly = (reason = ''): boolean =>
    ['ContainerCreating', 'PodInitializing'].includes(reason)
  return !hasSandbox && listStatuses(pod).every(({ state }) => isEarly(state.waiting?.reason))
}

/** The values come from files, so that none is made up and none lands in the shell's history. */
function supply(
  { kind, name, key }: Missing,
  uses: Reference[],
  namespace: string | undefined,
): Fix {
  const keys = key ? [key] : [...new Set(uses.flatMap((use) => use.keys))]
  const [source, flags] =
    keys.length > 0
      ? [
          `${keys.length > 1 ? 'files' : 'a file'} named ${keys.join(', ')}`,
          keys.map((one) => `--from-file=${one}`),
        ]
      : uses.some(({ use }) => use === 'variables')
        ? [`a file named ${name}.env`, [`--from-env-file=${name}.env`]]
        : [`a folder named ${name}`, [`--from-file=${name}`]]
  const type = kind === 'Secret' ? ['secret', 'generic'] : ['configmap']
  const words = ['kubectl', 'create', ...type, name, ...inNamespace(namespace), ...flags]
  if (!key)
    return {
      action: `Create${kind}`,
      advice: `create ${kind} ${name}, from ${source}`,
      steps: [[words]],
    }
  const merge = kubectl(
    'patch',
    target(kind.toLowerCase(), { name, namespace }),
    '--patch-file=/dev/stdin',
  )
  const steps = [[[...words, '--dry-run=client', '-o', 'json'], ...merge]]
  return { action: 'AddKey', advice: `add the key to ${kind} ${name}, from ${source}`, steps }
}
