/** Reads rollouts for `status` and `explain`: from a Worker's API, or straight from the clusters. */
import * as z from 'zod'
import { CONTROLLERS } from '../../controllers/index.ts'
import { type Report, report } from '../../engine/index.ts'
import type { Failure } from '../../kube/errors.ts'
import { errorMessage } from '../../kube/errors.ts'
import type { Write } from '../../kube/write.ts'
import { PROBLEMS_HEADER, rolloutSchema } from '../../protocol/api.ts'
import type { Scope } from '../../protocol/message.ts'
import { dnsLabel } from '../../protocol/names.ts'
import type { FlagTable, FlagValues } from '../command.ts'
import { localConfigSchema, readConfigAs } from '../config-file.ts'
import type { Listed, Listing } from '../output/listed.ts'
import { check, UsageError } from '../usage.ts'
import { clientFor, inferSite } from './direct.ts'
import { KUBECONFIG_OPTIONS, type KubeContext, openContexts } from './kubeconfig.ts'
import { callWorker, URL_OPTION, workerUrl } from './worker-api.ts'

export const READER_OPTIONS = {
  ...URL_OPTION,
  ...KUBECONFIG_OPTIONS,
  cluster: {
    type: 'string',
    multiple: true,
    value: 'NAME',
    help: 'With --url: only this cluster. Repeatable',
  },
  config: {
    type: 'string',
    value: 'FILE',
    help: "Without --url: the Worker's configuration, for its clusters and what it manages",
  },
  namespace: {
    type: 'string',
    short: 'n',
    value: 'NAMESPACE',
    help: 'Only this namespace. Default: all',
  },
} as const satisfies FlagTable
export type ReaderFlags = FlagValues<typeof READER_OPTIONS>

type RolloutFilter = Scope & { name?: string }

/** Reads the rollouts again at each call. A cluster that fails is listed in `problems`, and the others are still read. */
export type RolloutReader = (only?: Omit<RolloutFilter, 'namespace'>) => Promise<Report>

export async function openRolloutReader(flags: ReaderFlags): Promise<RolloutReader> {
  const namespace = check('--namespace', dnsLabel.optional(), flags.namespace)
  const url = chooseWorker(flags)
  const clusters = url ? await openWorkerReaders(url, flags) : await openDirectReaders(flags)
  return (only) =>
    mergeReports(Array.from(clusters, ([name, read]) => [name, read({ namespace, ...only })]))
}

/** Puts the clusters' reports together. A problem that several have is told once, with their names. */
export async function mergeReports<T extends Listed>(
  reports: [cluster: string, report: Promise<Listing<T>>][],
): Promise<Listing<T>> {
  const settled = await Promise.all(
    reports.map(async ([cluster, report]) => ({
      cluster,
      ...(await report.catch((error) => ({ rollouts: [], problems: [errorMessage(error)] }))),
    })),
  )
  const met = settled.flatMap(({ cluster, problems }) =>
    [...new Set(problems)].map((problem) => ({ cluster, problem })),
  )
  return {
    rollouts: settled.flatMap(({ rollouts }) => rollouts),
    problems: Array.from(
      Map.groupBy(met, ({ problem }) => problem),
      ([problem, alike]) =>
        `cluster${alike.length > 1 ? 's' : ''} ${alike.map(({ cluster }) => cluster).join(', ')}: ${problem}`,
    ),
  }
}

/** The Worker to ask, if any. A `--kubeconfig` outranks `$HEADROOM_URL`. */
export function chooseWorker(flags: ReaderFlags): string | undefined {
  return flags.kubeconfig && !flags.url ? undefined : workerUrl(flags)
}

/** The Worker's clusters that the flags name, or undefined for all of them. */
export function listNamedClusters({ cluster, context }: ReaderFlags): string[] | undefined {
  return cluster ?? context?.map((argument) => argument.replace(/=.*/, ''))
}

type ClusterReaders = Map<string, (filter: RolloutFilter) => Promise<Report>>

async function openWorkerReaders(url: string, flags: ReaderFlags): Promise<ClusterReaders> {
  const listed = z
    .array(z.object({ name: z.string() }))
    .parse(await (await callWorker(url, '/api/v1/clusters')).json())
  const known = listed.map(({ name }) => name)
  const names = listNamedClusters(flags) ?? known
  const unknown = names.find((name) => !known.includes(name))
  if (unknown)
    throw new UsageError(`the Worker has no cluster "${unknown}"; it has: ${known.join(', ')}`)

  const read =
    (cluster: string) =>
    async (filter: RolloutFilter): Promise<Report> => {
      const query = new URLSearchParams(
        Object.entries(filter).filter(([, value]) => value !== undefined),
      )
      const response = await callWorker(url, `/api/v1/clusters/${cluster}/rollouts?${query}`)
      const problems = z
        .array(z.string())
        .parse(JSON.parse(decodeURIComponent(response.headers.get(PROBLEMS_HEADER) ?? '[]')))
      return { rollouts: z.array(rolloutSchema.loose()).parse(await response.json()), problems }
    }
  return new Map(names.map((name) => [name, read(name)]))
}

async function openDirectReaders(flags: ReaderFlags): Promise<ClusterReaders> {
  const file = flags.config ? await readConfigAs(localConfigSchema, flags.config) : undefined
  const read =
    (context: KubeContext) =>
    async (filter: RolloutFilter): Promise<Report> => {
      const site = await inferSite(context, file, filter.namespace)
      const cluster = clientFor(context)
      // These are the user's credentials, so a refusal says nothing of what Headroom may do.
      const dryRun = async (write: Write): Promise<Failure | undefined> => {
        const failure = await cluster.dryRun(write)
        return failure?.kind === 'transient' ? failure : undefined
      }
      return report(CONTROLLERS, { site, cluster, now: Date.now(), dryRun }, filter)
    }
  return new Map(openContexts(flags).map((context) => [context.name, read(context)]))
}
