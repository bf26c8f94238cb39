/** A Deployment, StatefulSet, DaemonSet or Job, in the terms that they have in common. */
import type { StockLimits } from '../budget/index.ts'
import type { Finding } from './finding.ts'
import type { Step, Target } from './kubectl.ts'
import type { Pod, StockMetadata, Template } from './schema/index.ts'

export interface EarlierRevision {
  /** As `kubectl rollout history` numbers it. */
  number: number
  template: Template
  /** Some pod of it is ready. */
  isServing: boolean
}

/** The pods that a controller should be creating now, and where it reports that it cannot. */
export interface Shortfall {
  kind: string
  metadata: StockMetadata
  /** What its status says of a refusal, which outlasts the events. */
  refusal?: string
}

export interface Workload {
  kind: string
  target: Target
  metadata: StockMetadata
  template: Template
  revision?: string
  limits: StockLimits
  /** From its status, so that they are the ones that kubectl prints. */
  counts: { updated: number; available: number; total: number }
  /** Its controller has seen this generation. */
  isObserved: boolean
  /** Its status says that nothing is left to do. */
  isDone: boolean
  pods: Pod[]
  isCurrent(pod: Pod): boolean
  /**
   * What its controller does about an outdated pod that is broken: it replaces the pod in its turn,
   * it waits for somebody to delete it, or it would only bring the same revision back.
   */
  treatsOutdated(pod: Pod): 'replaces' | 'awaits-deletion' | 'keeps'
  /** Newest first. */
  earlier: EarlierRevision[]
  shortfall?: Shortfall
  minReady: number
  /** How long a pod may take to start. */
  patience: number
  /** When its controller last recorded progress, if it records any. */
  progressedAt?: number
  /** Its controller has given up on it, and says this. */
  overdue?: string
  /** A change of the template reaches a broken pod only between these steps. */
  around(pod?: Pod): { before?: Step[]; after?: Step[] }
  /** The step that merges these changes into the object. */
  patch(changes: { spec: object }): Step
  /** A change of strategy that takes an old pod down before a new one starts, if it does not already. */
  oldPodsFirst?: Step
  /** What holds it apart from its pods. */
  holds: Finding[]
  notes: string[]
}

export function isObserved(metadata: StockMetadata, observedGeneration = 0): boolean {
  return observedGeneration >= (metadata.generation ?? 0)
}
