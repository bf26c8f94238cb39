/** `headroom wrap`: puts plain manifests into a FleetRollout, and checks that a hub would accept it. */
import { defineCommand } from '../command.ts'
import { localConfigSchema, readConfigAs } from '../config-file.ts'
import { printYaml } from '../output/yaml.ts'
import { checkClusters, listMembers } from '../release/clusters.ts'
import { WRAP_OPTIONS, wrapFiles } from '../release/input.ts'
import { parseRolloutName } from '../rollout-name.ts'

export const wrap = defineCommand({
  summary: 'Print a FleetRollout for some manifests, after the chunks that hold a large release',
  argument: '<NAME>',
  options: WRAP_OPTIONS,
  examples: [
    'kustomize build | headroom wrap web -f - | kubectl apply --server-side --force-conflicts -f -',
    'headroom wrap web -f web.yaml --base stages.yaml',
    'headroom wrap argo-cd -f install.yaml -n argocd --create-namespace --config headroom.json',
  ],
  async run(flags, target) {
    const { chunks, rollout, manifests, spec } = await wrapFiles(parseRolloutName(target), flags)
    if (flags.config !== undefined) {
      const config = await readConfigAs(localConfigSchema, flags.config)
      await checkClusters(manifests, spec, listMembers(config))
    }
    printYaml([...chunks, rollout])
    return 0
  },
})
