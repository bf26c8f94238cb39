/** `headroom plan`: explains the rollouts in files, with the same decisions as a live pass and no cluster. */
import * as z from 'zod'
import { listSome } from '../../budget/index.ts'
import { CONTROLLERS } from '../../controllers/index.ts'
import { report } from '../../engine/index.ts'
import { DumpReader } from '../../kube/dump.ts'
import { CONTROLLER_NAMES, dnsLabel } from '../../protocol/names.ts'
import { defineCommand } from '../command.ts'
import { buildSite, localConfigSchema, readConfigAs } from '../config-file.ts'
import { readDocuments } from '../documents.ts'
import { explainRollout } from '../output/explanation.ts'
import { OUTPUT_OPTION, wantsJson } from '../output/format.ts'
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
    const { rollouts, problems } = await report(
      CONTROLLERS,
      { site, cluster: dump, now },
      { namespace },
    )
    const mistakes = rollouts
      .filter(({ reason }) => reason === 'InvalidSpec')
      .map(
        ({ kind, namespace, name, message }) =>
          `${dump.originOf(kind, namespace ?? undefined, name)}: ${message}`,
      )

    const text = rollouts.map((rollout) => explainRollout(rollout, now)).join('\n\n')
    console.log(isJson ? JSON.stringify(rollouts, null, 2) : text)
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
