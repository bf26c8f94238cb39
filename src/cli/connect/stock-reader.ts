/** Reads stock objects for `status` and `explain`, always through the user's own kubeconfig. */
import { toFailure } from '../../kube/errors.ts'
import { objectSchema } from '../../kube/object.ts'
import { dnsLabel } from '../../protocol/names.ts'
import { RESOURCES, reportStock, type StockReport, type StockScope } from '../../stock/index.ts'
import { check, UsageError } from '../usage.ts'
import { clientFor } from './direct.ts'
import { type KubeContext, openContexts } from './kubeconfig.ts'
import { mergeReports, type ReaderFlags } from './rollout-reader.ts'

/** Reads again at each call. A cluster that fails is listed in `problems`, and the others are still read. */
export function openStockReader(
  flags: ReaderFlags,
  only: StockScope['only'],
): () => Promise<StockReport> {
  if (flags.url || flags.cluster)
    throw new UsageError(
      'stock objects are read through a kubeconfig, and not from a Worker; use --context in place of --url and --cluster',
    )
  const namespace = check('--namespace', dnsLabel.optional(), flags.namespace)
  const contexts = openContexts(flags)
  const read = async (context: KubeContext): Promise<StockReport> => {
    const kubectlFlags = [
      ...(flags.kubeconfig ? [`--kubeconfig=${flags.kubeconfig}`] : []),
      ...(flags.context ? [`--context=${context.context}`] : []),
    ]
    const origin = { cluster: context.name, kubectlFlags }
    const { namespaces, limit } = await chooseNamespaces(context, { namespace, only })
    const reports = await Promise.all(
      namespaces.map((one) =>
        reportStock(clientFor(context), { namespace: one, only }, origin, Date.now()),
      ),
    )
    const rollouts = reports.flatMap((report) => report.rollouts)
    const isEnough = only && rollouts.length > 0
    const problems = reports.flatMap((report) => report.problems)
    return { rollouts, problems: limit && !isEnough ? [limit, ...problems] : problems }
  }
  return () => mergeReports(contexts.map((context) => [context.name, read(context)]))
}

/**
 * Without `-n`, a name is looked for everywhere, and then only its namespaces are read. A user who
 * may not look everywhere gets the context's namespace. Undefined stands for the whole cluster.
 */
async function chooseNamespaces(
  context: KubeContext,
  { namespace, only }: StockScope,
): Promise<{ namespaces: (string | undefined)[]; limit?: string }> {
  const resource = RESOURCES[only?.kind ?? 'deployments']
  if (namespace || !resource.namespaced) return { namespaces: [namespace] }
  try {
    // With no name to look for, any name shows whether such a list is allowed.
    const query = { name: only?.name ?? 'any', metadataOnly: true }
    const found = await clientFor(context).list(resource, query, (item) => objectSchema.parse(item))
    return { namespaces: only ? found.map(({ metadata }) => metadata.namespace) : [undefined] }
  } catch (error) {
    if (toFailure(error).status !== 403) throw error
    const limit = `you may not list ${resource.plural} in all namespaces, so only "${context.namespace}" was looked at; name a namespace with -n`
    return { namespaces: [context.namespace], limit }
  }
}
