/** `headroom plan`: explains the rollouts in files, with the same decisions as a live pass and no cluster. */
import * as z from 'zod'
import { listSome } from '../../budget/index.ts'
import { CONTROLLERS } from '../../controllers/index.ts'
import { report } from '../../engine/index.ts'
import { DumpReader } from '../../kube/dump.ts'
import { isRecord } from '../../kube/json.ts'
import { CONTROLLER_NAMES, dnsLabel } from '../../protocol/names.ts'
import {
  findStockKind,
  reportStock,
  type StockReport,
  type StockRollout,
} from '../../stock/index.ts'
import { defineCommand } from '../command.ts'
import { buildSite, localConfigSchema, readConfigAs } from '../config-file.ts'
import { type FileObject, readDocuments } from '../documents.ts'
import { explainRollouts } from '../output/explanation.ts'
import { OUTPUT_OPTION, wantsJson } from '../output/format.ts'
import { needsPerson } from '../output/listed.ts'
import { printProblems } from '../output/terminal.ts'
import { check, UsageError } from '../usage.ts'

const timeSchema = z.iso.datetime({
  offset: true,
  error: 'must be a time with its zone, such as 2026-01-31T09:00:00Z',
})

export const plan = defineCommand({
  summary: 'Show the ledger and next moves for objects in files, with no cluster',
  options: {
    filename: {
      type: 'string',
      short: 'f',
      multiple: true,
      value: 'FILE',
      help: 'YAML or JSON, or - for standard input. Repeatable',
    },
    now: {
      type: 'string',
      value: 'TIME',
      help: 'The time to decide at, in RFC 3339. Default: now',
    },
    namespace: { type: 'string', short: 'n', value: 'NAMESPACE', help: 'Only this namespace' },
    context: { type: 'string', value: 'NAME', help: 'The cluster that the objects come from' },
    config: {
      type: 'string',
      value: 'FILE',
      help: "The Worker's configuration, for the clusters of a fleet",
    },
    ...OUTPUT_OPTION,
  },
  examples: [
    'kubectl get clonesets,pods,controllerrevisions -o yaml | headroom plan -f -',
    'kubectl get all,events,pdb,pvc,controllerrevisions,nodes -o yaml | headroom plan -f -',
    'headroom plan -f dump.json --now 2026-01-31T09:00:00Z -o json',
  ],
  async run(flags) {
    if (!flags.filename)
      throw new UsageError('give the objects with -f FILE, or -f - for standard input')
    const isJson = wantsJson(flags)
    const now =
      flags.now === undefined ? Date.now() : Date.parse(check('--now', timeSchema, flags.now))
    const namespace = check('--namespace', dnsLabel.optional(), flags.namespace)
    const file = flags.config ? await readConfigAs(localConfigSchema, flags.config) : undefined
    const name = check(
      '--context',
      dnsLabel,
      flags.context ??
        file?.clusters.find(({ hub }) => hub)?.hub ??
        file?.clusters[0]?.name ??
        'local',
    )

    const documents = (await Promise.all(flags.filename.map((path) => readDocuments(path)))).flat()
    const dump = new DumpReader(documents)
    const site = buildSite(name, file, [...CONTROLLER_NAMES])
    const own = await report(CONTROLLERS, { site, cluster: dump, now }, { namespace })
    const stock = await planStock(documents, own.rollouts.length > 0, {
      namespace,
      cluster: name,
      now,
    })
    const rollouts = [...own.rollouts, ...stock.rollouts]
    const problems = [...own.problems, ...stock.problems]
    const mistakes = own.rollouts
      .filter(({ reason }) => reason === 'InvalidSpec')
      .map(
        ({ kind, namespace, name, message }) =>
          `${dump.originOf(kind, namespace ?? undefined, name)}: ${message}`,
      )

    console.log(isJson ? JSON.stringify(rollouts, null, 2) : explainRollouts(rollouts, now))
    if (rollouts.length === 0) {
      const kinds = [
        ...new Set(documents.map(({ value }) => `${value.kind} (${value.apiVersion})`)),
      ]
      printProblems([
        `found no rollouts; the files hold ${listSome(kinds, String) || 'no objects'}`,
      ])
    }
    printProblems([...problems, ...mistakes])
    return Number(problems.length + mistakes.length > 0)
  },
})

/**
 * A manifest that was never applied has no status, and so nothing to explain. Nodes and budgets are
 * also in the dumps of Headroom's own rollouts, so beside those only what is stuck is told.
 */
async function planStock(
  documents: FileObject[],
  hasOwnRollouts: boolean,
  { namespace, cluster, now }: { namespace?: string; cluster: string; now: number },
): Promise<StockReport> {
  const dumped = documents.filter(({ value: { kind, metadata, status } }) => {
    const isStored = isRecord(metadata) && (metadata.uid || metadata.resourceVersion)
    return isStored || Object.keys(status ?? {}).length > 0 || !findStockKind(String(kind))
  })
  const origin = { cluster, kubectlFlags: [] }
  const { rollouts, problems } = await reportStock(
    new DumpReader(dumped),
    { namespace },
    origin,
    now,
  )
  const isTold = (one: StockRollout): boolean =>
    hasOwnRollouts
      ? needsPerson(one)
      : one.reason !== 'NotCordoned' || rollouts.every(({ kind }) => kind === 'Node')
  return { rollouts: rollouts.filter(isTold), problems }
}
