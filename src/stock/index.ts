/**
 * Explains stock Kubernetes objects: workloads, disruption budgets and drains. Kubernetes' own
 * controllers run these, so nothing here decides a move. `read.ts` is the only part with I/O.
 */
import type { Reader } from '../kube/reader.ts'
import { assessWorkload } from './assess-workload.ts'
import { assessBudget } from './disruption/assess-budget.ts'
import { assessNode } from './disruption/assess-node.ts'
import { describeFailures, listVital, withGaps } from './gaps.ts'
import { listSuperseded } from './kinds/job.ts'
import { listWorkloads, mapOwners } from './kinds/workloads.ts'
import { type Assessment, type Origin, type StockRollout, writeLedger } from './ledger.ts'
import { readCluster } from './read.ts'
import { RESOURCES, STOCK_KINDS, type StockKind } from './resources.ts'
import type { StockMetadata } from './schema/index.ts'
import { View } from './view.ts'

export type { StockRollout } from './ledger.ts'
export { STOCK_REASONS } from './reasons.ts'
export { findStockKind, RESOURCES, type StockKind } from './resources.ts'

export interface StockReport {
  rollouts: StockRollout[]
  /** What could not be read, and was needed for a verdict. */
  problems: string[]
}

/** One object, or without `only`, all of them. A namespace leaves out the nodes, unless one is named. */
export interface StockScope {
  namespace?: string
  only?: { kind: StockKind; name: string }
}

export async function reportStock(
  reader: Reader,
  { namespace, only }: StockScope,
  origin: Origin,
  now: number,
): Promise<StockReport> {
  const { malformed, ...reading } = await readCluster(
    reader,
    only?.kind === 'nodes' ? undefined : namespace,
  )
  const view = new View(reading, now)
  const kinds = only
    ? [only.kind]
    : STOCK_KINDS.filter((kind) => RESOURCES[kind].namespaced || !namespace)
  const isAsked = (kind: string, { name }: StockMetadata): boolean =>
    kinds.some((key) => RESOURCES[key].kind === kind) && name === (only?.name ?? name)
  const past = new Set(only ? [] : listSuperseded(view.lists.jobs))

  const workloads = listWorkloads(view)
  const owners = mapOwners(workloads)
  const assessments: Assessment[] = [
    ...workloads
      .filter(({ kind, metadata }) => isAsked(kind, metadata) && !past.has(metadata))
      .map((workload) => assessWorkload(workload, view)),
    ...view.lists.budgets
      .filter(({ metadata }) => isAsked('PodDisruptionBudget', metadata))
      .map((budget) => assessBudget(budget, view, owners)),
    ...view.lists.nodes
      .filter(({ metadata }) => isAsked('Node', metadata))
      .map((node) => assessNode(node, view, owners)),
  ]
  const needed = new Set([...kinds, ...assessments.flatMap(({ kind }) => listVital(kind))])
  const mistakes = malformed.filter(({ list, name }) =>
    list === only?.kind ? name === only.name : needed.has(list),
  )
  return {
    rollouts: assessments.map((assessment) => writeLedger(withGaps(assessment, view), origin)),
    problems: [...describeFailures([...needed], view), ...mistakes.map(({ problem }) => problem)],
  }
}
