/** The order in which a release's objects are applied: groups, each of which goes in parallel. */
import type { Address } from '../../fleet/acceptance.ts'
import type { Manifest } from '../../fleet/schema.ts'
import { fingerprint } from '../../kube/json.ts'
import type { Resource } from '../../kube/object.ts'
import { type HookPoint, listPoints, type Occasion, readHook } from '../../release/hooks.ts'

/** What others need comes first. Admission comes last, or it would refuse what has yet to serve it. */
const PHASES = [
  ['Namespace', 'CustomResourceDefinition'],
  [
    ...['ResourceQuota', 'LimitRange', 'NetworkPolicy', 'ServiceAccount', 'ClusterRole', 'Role'],
    ...['ConfigMap', 'PersistentVolume', 'CSIDriver'],
    ...['PriorityClass', 'RuntimeClass', 'StorageClass', 'IngressClass'],
  ],
  ['ClusterRoleBinding', 'RoleBinding', 'Secret', 'PersistentVolumeClaim'],
  'pre',
  ['Service'],
  'rest',
  [
    ...['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration', 'APIService'],
    ...['ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'],
  ],
  'post',
]

/** An object that the cluster should have. Its manifest is read again when it is needed. */
export interface Desired extends Address {
  /** Of the manifest as it is rendered. */
  hash: string
  /** Only a hook's and a Namespace's are kept. */
  marks: Pick<Manifest['metadata'], 'labels' | 'annotations'>
  /** The paths that `ignoreFields` names. */
  ignored: string[]
  /** Where its manifest is in the release's source, and how large. */
  source: { part: number; index: number; bytes: number }
}

/** One time that an object is applied. A hook may run both before the release and after it. */
export interface Step extends Desired {
  /** `skipped` is a hook for another occasion. */
  point?: HookPoint | 'skipped'
  /** The first of a hook's two runs. */
  isRepeated?: boolean
  group: number
}

export function rankKind({ group, kind }: Resource): number {
  const isBuiltIn = group === '' || group.endsWith('.k8s.io')
  const rank = PHASES.findIndex(
    (phase) => isBuiltIn && Array.isArray(phase) && phase.includes(kind),
  )
  return rank < 0 ? PHASES.indexOf('rest') : rank
}

/** A Job, or a Pod that is a hook. It is never updated, and is not made again once it has finished. */
export function runsOnce({ group, kind }: Resource, marks: Desired['marks']): boolean {
  if (group === 'batch') return kind === 'Job'
  return group === '' && kind === 'Pod' && readHook(marks) !== undefined
}

/**
 * Hooks go by weight and then by kind, and those that run go one at a time, by name. A hook's hash
 * takes in the release's `output`, so that each release runs it afresh.
 */
export function listSteps(desired: readonly Desired[], occasion: Occasion, output: string): Step[] {
  const ranked = desired.flatMap((object): Ranked[] => {
    const { resource, marks, name } = object
    const hook = readHook(marks)
    if (!hook) return [{ object, rank: [rankKind(resource), 0, 0], name: '' }]
    const points = listPoints(hook, occasion)
    return (points.length > 0 ? points : (['skipped'] as const)).map((point, index) => ({
      object: {
        ...object,
        point,
        hash: fingerprint([object.hash, output, point]),
        isRepeated: index < points.length - 1,
      },
      rank: [PHASES.indexOf(point), hook.weight, rankKind(resource)],
      name: runsOnce(resource, marks) ? name : '',
    }))
  })
  let group = 0
  return ranked.sort(compareRanks).map((one, index) => {
    if (compareRanks(ranked[index - 1] ?? one, one) !== 0) group++
    return { ...one.object, group }
  })
}

interface Ranked {
  object: Omit<Step, 'group'>
  rank: [phase: number, weight: number, kind: number]
  name: string
}

function compareRanks({ rank: a, name: first }: Ranked, { rank: b, name: second }: Ranked): number {
  return (
    a[0] - b[0] || a[1] - b[1] || a[2] - b[2] || Number(first > second) - Number(first < second)
  )
}
