/** The kubectl commands of the ways out, as words, and how they are put on a command line. */
import { commandLine } from '../engine/contract/index.ts'

/** A pipeline: each program's words. Most have one program. */
export type Step = string[][]

/** An object as kubectl names it. */
export interface Target {
  type: string
  name: string
  namespace?: string
}

export function target(type: string, { name, namespace }: Omit<Target, 'type'>): Target {
  return { type, name, namespace }
}

export function formatTarget({ type, name }: Target): string {
  return `${type}/${name}`
}

export function inNamespace(namespace: string | undefined): string[] {
  return namespace ? ['-n', namespace] : []
}

/** As in `kubectl rollout undo deployment/web -n shop`. */
export function kubectl(verb: string, object: Target, ...flags: string[]): Step {
  const words = [...verb.split(' '), formatTarget(object), ...inNamespace(object.namespace)]
  return [['kubectl', ...words, ...flags]]
}

/** A strategic merge, in which null removes a field. */
export function patch(object: Target, changes: object, ...flags: string[]): Step {
  return kubectl('patch', object, '-p', JSON.stringify(changes), ...flags)
}

export function create(manifest: object): Step {
  return [
    ['printf', '%s', JSON.stringify(manifest)],
    ['kubectl', 'create', '-f', '-'],
  ]
}

/** It does not wait, since a pod that is slow to go would hold up the steps after it. */
export function deletePod(pod: Omit<Target, 'type'>, ...flags: string[]): Step {
  return kubectl('delete', target('pod', pod), ...flags, '--wait=false')
}

/** `flags` take each kubectl to the cluster that was read, as `--context` does. */
export function formatSteps(steps: readonly Step[], flags: readonly string[]): string {
  const format = (words: string[]): string =>
    commandLine(...words, ...(words[0] === 'kubectl' ? flags : []))
  return [...new Set(steps.map((step) => step.map(format).join(' | ')))].join(' && ')
}
