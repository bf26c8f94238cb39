/** The ways out that change a workload's pod template. */
import { canonicalJson } from '../kube/json.ts'
import type { Blame, Fix } from './finding.ts'
import { kubectl, type Step } from './kubectl.ts'
import { isReady } from './pods/state.ts'
import type { Container, Pod, PodSpec } from './schema/index.ts'
import type { Workload } from './workload.ts'

/** The workload to change, and the pod that the change has to reach, if there is one. */
export interface Subject {
  workload: Workload
  pod?: Pod
}

export const WHOLE_SPEC: Blame = ({ digest }) => digest

export function differsIn(blame: Blame, a: PodSpec, b: PodSpec): boolean {
  return canonicalJson([blame(a)]) !== canonicalJson([blame(b)])
}

/** To the newest revision that still serves, or else to the newest, of those that lack the fault. */
export function rollBack(subject: Subject, blame: Blame = WHOLE_SPEC): Fix | undefined {
  const { earlier, template, target, pods, isCurrent } = subject.workload
  // Where the revisions could not be read, an old pod that serves shows that there is one to go back to.
  if (earlier.length === 0 && pods.some((pod) => !isCurrent(pod) && isReady(pod))) {
    const fix = { action: 'RollBack', advice: 'return to the revision before' }
    return change(subject, fix, kubectl('rollout undo', target))
  }
  const cures = earlier.filter((one) => differsIn(blame, one.template.spec, template.spec))
  const chosen = cures.find(({ isServing }) => isServing) ?? cures[0]
  const step = chosen && kubectl('rollout undo', target, `--to-revision=${chosen.number}`)
  const advice = `return to revision ${chosen?.number}${chosen?.isServing ? ', which still serves' : ''}`
  return step && change(subject, { action: 'RollBack', advice }, step)
}

/** For a pod that finds no room. While old pods serve, any return will do, since it needs no new pod. */
export function rollBackForRoom(subject: Subject): Fix | undefined {
  const { pods, isCurrent } = subject.workload
  const demands: Blame = (spec) => [
    [spec.nodeSelector, spec.affinity, spec.tolerations, spec.topologySpreadConstraints],
    listContainers(spec).map(({ resources }) => resources),
  ]
  return rollBack(
    subject,
    pods.some((pod) => !isCurrent(pod) && isReady(pod)) ? WHOLE_SPEC : demands,
  )
}

/** `spec` is a strategic merge into the pod's spec. */
export function editTemplate(
  subject: Subject,
  fix: Pick<Fix, 'action' | 'advice'>,
  spec: object,
): Fix | undefined {
  return change(subject, fix, subject.workload.patch({ spec: { template: { spec } } }))
}

/** For where only the author can know the right value. `path` is within the pod's spec. */
export function releaseFix({ workload }: Subject, advice: string, path = ''): Fix {
  const again = workload.kind === 'Job' ? ', and create the Job again' : ''
  const field = `spec.template.spec${path && `.${path}`}`
  return { action: 'ReleaseFix', advice: advice + again, field }
}

/** A strategic merge that changes each container for which `edit` gives something. */
export function editContainers(
  spec: PodSpec,
  edit: (container: Container) => object | undefined | false,
): object | undefined {
  const lists = (['initContainers', 'containers'] as const).flatMap((list) => {
    const edits = spec[list].flatMap((container) => {
      const changes = edit(container)
      return changes ? { name: container.name, ...changes } : []
    })
    return edits.length > 0 ? [[list, edits]] : []
  })
  return lists.length > 0 ? Object.fromEntries(lists) : undefined
}

export function listContainers({ initContainers, containers }: PodSpec): Container[] {
  return [...initContainers, ...containers]
}

export function findContainer(spec: PodSpec, name: string | undefined): Container | undefined {
  return listContainers(spec).find((container) => container.name === name)
}

/** As in `containers[0].image`. Empty for a container that admission has added. */
export function containerPath(spec: PodSpec, name: string | undefined, field: string): string {
  for (const list of ['initContainers', 'containers'] as const) {
    const index = spec[list].findIndex((container) => container.name === name)
    if (index >= 0) return `${list}[${index}].${field}`
  }
  return ''
}

/** Where old pods hold what a new one needs, such as a quota, a node's room or a port. */
export function replaceOldPodsFirst({ oldPodsFirst }: Workload): Fix | undefined {
  const advice = 'take an old pod down before each new one starts'
  return (
    oldPodsFirst && {
      action: 'RaiseMaxUnavailable',
      advice,
      steps: [oldPodsFirst],
      costsAvailability: true,
    }
  )
}

/** The template is not what an outdated pod was made from, so no change of it mends that pod. */
function change({ workload, pod }: Subject, fix: Fix, step: Step): Fix | undefined {
  if (pod && !workload.isCurrent(pod)) return undefined
  const { before = [], after = [] } = workload.around(pod)
  const advice = workload.kind === 'Job' ? `${fix.advice}, and run the Job again` : fix.advice
  return { ...fix, advice, steps: [...before, step, ...after] }
}
