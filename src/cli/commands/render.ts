/** `headroom render`: prints the objects that a FleetRollout's present spec gives one cluster. */
import { allowedBy } from '../../fleet/allowed.ts'
import { selectableLabels } from '../../fleet/bindings.ts'
import { BUILT_IN } from '../../fleet/kinds.ts'
import { readValues } from '../../fleet/moved.ts'
import { resolveContent } from '../../fleet/pulled.ts'
import { BINDINGS, bindingName, bindingSchema, type Manifest } from '../../fleet/schema.ts'
import { checkContent, parseFleetSpec } from '../../fleet/spec.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import { matches } from '../../kube/selector.ts'
import { dnsLabel } from '../../protocol/names.ts'
import { maskSecret } from '../../release/diff/mask.ts'
import { chooseOverrides } from '../../release/overrides.ts'
import { render as renderManifest } from '../../release/render.ts'
import { openSource, readSource } from '../../release/source.ts'
import { extractVars, listValues } from '../../release/variables.ts'
import { defineCommand } from '../command.ts'
import { localConfigSchema, readConfigAs } from '../config-file.ts'
import { HUB_OPTIONS, type Hub, openHub, readRollout } from '../connect/fleet-rollout.ts'
import { printProblems } from '../output/terminal.ts'
import { printYaml } from '../output/yaml.ts'
import type { Member } from '../release/clusters.ts'
import { fillNamespaces } from '../release/display.ts'
import { parseRolloutName } from '../rollout-name.ts'
import { check, UsageError } from '../usage.ts'

type Target = Pick<Member, 'name' | 'labels' | 'vars' | 'fleet'>

export const render = defineCommand({
  summary: "Print the objects that a FleetRollout gives one cluster, with Secrets' values masked",
  argument: '<NAME>',
  options: {
    cluster: { type: 'string', value: 'NAME', help: 'The cluster. Required' },
    config: {
      type: 'string',
      value: 'FILE',
      help: "The Worker's configuration, for the cluster's labels and vars. Default: those of its last update",
    },
    ...HUB_OPTIONS,
  },
  examples: ['headroom render web --cluster eu --config headroom.json --context hub'],
  async run(flags, target) {
    const name = parseRolloutName(target)
    if (flags.cluster === undefined) throw new UsageError('name the cluster with --cluster NAME')
    const clusterName = check('--cluster', dnsLabel, flags.cluster)
    const hub = openHub(flags)
    const rollout = await readRollout(hub, name)
    const spec = parseFleetSpec(rollout.spec)
    if (spec instanceof Failure) throw spec
    const content = resolveContent(spec, rollout.status)
    if (content instanceof Failure) throw content
    const unfit = checkContent(content)
    if (unfit) throw unfit

    const cluster = await (flags.config === undefined
      ? readBound(hub, name, clusterName)
      : readConfigured(flags.config, clusterName))
    const labels = selectableLabels(cluster)
    if (!matches(spec.clusterSelector ?? {}, labels))
      printProblems([`warning: fleetrollout/${name} does not select ${clusterName}`])
    const rendering = {
      overrides: chooseOverrides(content.overrides, labels),
      values: listValues({ ...cluster, labels }),
    }
    const objects: Manifest[] = []
    for await (const { manifest } of readSource(await openSource(hub.client, content))) {
      const object = renderManifest(manifest, content, rendering)
      if (object) objects.push(maskSecret(object))
    }
    const kinds = [...BUILT_IN, ...allowedBy(cluster.fleet).resources]
    printYaml(fillNamespaces(objects, kinds, content.targetNamespace))
    return 0
  },
})

async function readConfigured(file: string, name: string): Promise<Target> {
  const { clusters } = await readConfigAs(localConfigSchema, file)
  const cluster = clusters.find((one) => one.name === name)
  if (!cluster) throw rejected(`${file} lists no cluster "${name}"`)
  return cluster
}

/** A binding has the cluster's labels, and the vars that its revision uses, as of its last move. */
async function readBound(hub: Hub, rollout: string, name: string): Promise<Target> {
  const found = await hub.client.get(BINDINGS, undefined, bindingName(rollout, name))
  if (found === undefined) {
    throw rejected(
      `fleetrollout/${rollout} has not reached a cluster "${name}"; give its labels and vars with --config FILE`,
    )
  }
  const binding = bindingSchema.parse(found)
  const vars = extractVars(readValues(binding))
  return { name, labels: binding.spec.clusterLabels, vars, fleet: {} }
}
