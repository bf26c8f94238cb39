/** Every workload of a view, and the one that each pod belongs to. */
import type { Pod } from '../schema/index.ts'
import type { View } from '../view.ts'
import type { Workload } from '../workload.ts'
import { describeDaemonSet } from './daemon-set.ts'
import { describeDeployment } from './deployment.ts'
import { describeJob } from './job.ts'
import { describeStatefulSet } from './stateful-set.ts'

export type Owners = ReadonlyMap<Pod, Workload>

export function listWorkloads(view: View): Workload[] {
  const { deployments, statefulSets, daemonSets, jobs } = view.lists
  return [
    ...deployments.map((deployment) => describeDeployment(deployment, view)),
    ...statefulSets.map((set) => describeStatefulSet(set, view)),
    ...daemonSets.map((set) => describeDaemonSet(set, view)),
    ...jobs.map((job) => describeJob(job, view)),
  ]
}

export function mapOwners(workloads: readonly Workload[]): Owners {
  return new Map(
    workloads.flatMap((workload) => workload.pods.map((pod) => [pod, workload] as const)),
  )
}
