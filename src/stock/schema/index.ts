/** The schema of each list that is read. */
import type * as z from 'zod'
import type { ListName } from '../resources.ts'
import { podSchema } from './pod.ts'
import * as surroundings from './surroundings.ts'
import * as workloads from './workloads.ts'

export type { StockMetadata } from './basics.ts'
export type * from './pod.ts'
export type * from './surroundings.ts'
export type * from './workloads.ts'

export const SCHEMAS = {
  deployments: workloads.deploymentSchema,
  statefulSets: workloads.statefulSetSchema,
  daemonSets: workloads.daemonSetSchema,
  jobs: workloads.jobSchema,
  replicaSets: workloads.replicaSetSchema,
  revisions: workloads.revisionSchema,
  pods: podSchema,
  budgets: surroundings.budgetSchema,
  nodes: surroundings.nodeSchema,
  events: surroundings.eventSchema,
  quotas: surroundings.quotaSchema,
  claims: surroundings.claimSchema,
  volumes: surroundings.volumeSchema,
  storageClasses: surroundings.storageClassSchema,
} satisfies Record<ListName, z.ZodType>

export type Item<Name extends ListName> = z.infer<(typeof SCHEMAS)[Name]>
export type Lists = { [Name in ListName]: Item<Name>[] }
