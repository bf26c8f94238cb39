/** `headroom diff`: shows what files, or the release that is waiting, would change in each cluster. */
import { errorMessage } from '../../kube/errors.ts'
import { dnsLabel } from '../../protocol/names.ts'
import { compareRollout, describeComparison } from '../../release/diff/index.ts'
import { listByText } from '../../release/diff/summary.ts'
import { defineCommand, type FlagTable, type FlagValues } from '../command.ts'
import { localConfigSchema, readConfigAs } from '../config-file.ts'
import { findRollout, readRollout, type StoredFleetRollout } from '../connect/fleet-rollout.ts'
import { KUBECONFIG_OPTIONS } from '../connect/kubeconfig.ts'
import { dryRunMembers, openClusters } from '../diff/members.ts'
import { NO_LIMITS, printDiff } from '../diff/print.ts'
import { printProblems } from '../output/terminal.ts'
import { listMembers } from '../release/clusters.ts'
import { WRAP_OPTIONS, wrapFiles } from '../release/input.ts'
import { parseMerged } from '../release/submit.ts'
import { listUndone } from '../release/undone.ts'
import { parseRolloutName } from '../rollout-name.ts'
import { check, UsageError } from '../usage.ts'

const EXIT = { same: 0, different: 1, error: 2 }
const NEED_FILES = ['base', 'namespace', 'create-namespace', 'message'] as const

const OPTIONS = {
  ...WRAP_OPTIONS,
  filename: {
    ...WRAP_OPTIONS.filename,
    help: 'Manifests, as for release. Repeatable. Default: the release that is waiting',
  },
  base: { ...WRAP_OPTIONS.base, help: 'A FleetRollout to take overrides and settings from' },
  config: {
    ...WRAP_OPTIONS.config,
    help: "The Worker's configuration, for the clusters. Default: what the hub has recorded of them",
  },
  cluster: { type: 'string', value: 'NAME', help: 'Show only this cluster' },
  kubeconfig: KUBECONFIG_OPTIONS.kubeconfig,
  context: {
    ...KUBECONFIG_OPTIONS.context,
    help: "The hub's context, and then those of members to dry-run in. Default: the current one",
  },
} as const satisfies FlagTable

export const diff = defineCommand({
  summary:
    'Show what a release would change in each cluster. Exit 0 for no change, 1 for some, 2 for an error',
  argument: '<NAME>',
  options: OPTIONS,
  examples: [
    'headroom diff web --context hub   # the release that is waiting',
    'kustomize build | headroom diff web -f - --context hub --context eu',
  ],
  async run(flags, target) {
    try {
      return await showDiff(parseRolloutName(target), flags)
    } catch (error) {
      // Any other command exits with 1 for an error, which here means that there are changes.
      if (error instanceof UsageError) throw error
      printProblems([errorMessage(error)])
      return EXIT.error
    }
  },
})

async function showDiff(name: string, flags: FlagValues<typeof OPTIONS>): Promise<number> {
  const cluster = check('--cluster', dnsLabel.optional(), flags.cluster)
  const idle = flags.filename ? undefined : NEED_FILES.find((flag) => flags[flag] !== undefined)
  if (idle) throw new UsageError(`--${idle} needs -f`)
  const wrapped = flags.filename && (await wrapFiles(name, flags))
  const config =
    flags.config === undefined ? undefined : await readConfigAs(localConfigSchema, flags.config)
  const { hub, reached } = await openClusters(flags, name)
  const members = reached.filter((one) => one !== hub).map((one) => one.name)
  const stored = await (wrapped ? findRollout(hub, name) : readRollout(hub, name))
  const comparison = await compareRollout(hub.client, name, stored, {
    clusters: config && listMembers(config, hub.name),
    proposal: wrapped && {
      spec: parseMerged(stored, wrapped.rollout.spec),
      manifests: wrapped.manifests,
    },
    cluster,
    members,
    limits: NO_LIMITS,
  })
  const { clusters, checked, failures } = await dryRunMembers(name, comparison, { hub, reached })
  const result = describeComparison({ ...comparison, clusters }, NO_LIMITS)

  const differs =
    !stored || result.settings.length > 0 || result.groups.some(({ effect }) => effect !== 'none')
  if (differs) printDiff(result)
  const unused = members.filter((member) => !clusters.some((one) => one.cluster.name === member))
  const isWithdrawn = wrapped && stored && hasBeenWithdrawn(stored, result.revision)
  const notes = [
    !stored && `${hub.name} has no fleetrollout/${name} yet.`,
    isWithdrawn &&
      `Revision ${result.revision} was undone or rolled back, so releasing it needs --force.`,
    ...result.notes,
    checked.length > 0 && `A dry run was made in ${checked.join(', ')}.`,
    ...(cluster ? [] : unused).map(
      (member) =>
        `No dry run was made in "${member}", which is not among the rollout's clusters; name a context with --context CLUSTER=CONTEXT.`,
    ),
  ]
  printProblems(notes.flatMap((note) => (note ? `note: ${note}` : [])))
  const problems = [...listByText(clusters, (one) => one.problems), ...failures]
  printProblems(problems)
  if (problems.length > 0) return EXIT.error
  return differs ? EXIT.different : EXIT.same
}

function hasBeenWithdrawn({ metadata, status }: StoredFleetRollout, revision: string): boolean {
  const last = status.history?.find((entry) => entry.revision === revision)
  return last?.outcome === 'RolledBack' || listUndone(metadata).includes(revision)
}
