/** `headroom release`: wraps manifests, gives them to the hub, and can follow the rollout to its end. */
import type { FleetSpec } from '../../fleet/schema.ts'
import { defineCommand } from '../command.ts'
import { localConfigSchema, readConfigAs } from '../config-file.ts'
import { HUB_OPTIONS, openHub } from '../connect/fleet-rollout.ts'
import { checkClusters, listMembers } from '../release/clusters.ts'
import { follow } from '../release/follow.ts'
import { WRAP_OPTIONS, wrapFiles } from '../release/input.ts'
import { submit } from '../release/submit.ts'
import { parseRolloutName } from '../rollout-name.ts'
import { UsageError } from '../usage.ts'
import { parseDuration } from '../waiting.ts'

export const release = defineCommand({
  summary: 'Roll manifests through a fleet: wrap them, and give them to the hub',
  argument: '<NAME>',
  options: {
    ...WRAP_OPTIONS,
    base: {
      ...WRAP_OPTIONS.base,
      help: 'A FleetRollout to take overrides and settings from. A setting that it lacks stays as it is',
    },
    ...HUB_OPTIONS,
    force: { type: 'boolean', help: 'Release a revision even though it was undone or rolled back' },
    wait: {
      type: 'boolean',
      help: 'Print progress. Exit 0 once it is complete, 1 if it fails or is refused, 3 on timeout',
    },
    timeout: {
      type: 'string',
      value: 'DURATION',
      help: 'With --wait: such as 90s or 10m. Default: none',
    },
  },
  examples: [
    'kustomize build | headroom release web -f - --context hub --wait --timeout 30m',
    'headroom release argo-cd -f install.yaml -n argocd --create-namespace --base stages.yaml',
  ],
  async run(flags, target) {
    const name = parseRolloutName(target)
    const patience = parseDuration(flags.timeout)
    if (flags.timeout !== undefined && !flags.wait) throw new UsageError('--timeout needs --wait')
    const hub = openHub(flags)
    const wrapped = await wrapFiles(name, flags)
    const check = async (spec: FleetSpec): Promise<void> => {
      if (flags.config === undefined) return
      const config = await readConfigAs(localConfigSchema, flags.config)
      await checkClusters(wrapped.manifests, spec, listMembers(config, hub.name))
    }

    const { revision, isRepeat, isPaused } = await submit(hub, wrapped, {
      force: flags.force,
      check,
    })
    const outcome = isRepeat ? `has revision ${revision} already` : `released: revision ${revision}`
    console.log(`fleetrollout/${name} ${outcome}`)
    if (isPaused) console.log(`It is paused. To let it move: headroom resume ${name}`)
    return flags.wait ? follow(hub, { name, revision, deadline: Date.now() + patience }) : 0
  },
})
