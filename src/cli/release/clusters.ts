/** Works out from the configuration what the clusters of a fleet would refuse of a release. */
import {
  listDefinedKinds,
  locate,
  nameManifest,
  type Obstacle,
  refuse,
} from '../../fleet/acceptance.ts'
import { type Allowed, allowedBy, findResource } from '../../fleet/allowed.ts'
import { selectableLabels } from '../../fleet/bindings.ts'
import { type FleetSpec, type Manifest, pickContent } from '../../fleet/schema.ts'
import { errorMessage, rejected } from '../../kube/errors.ts'
import { fingerprint } from '../../kube/json.ts'
import { matches } from '../../kube/selector.ts'
import { chooseOverrides } from '../../release/overrides.ts'
import { type Rendering, render } from '../../release/render.ts'
import { inlineSource } from '../../release/source.ts'
import { pickValues, summarize } from '../../release/summary.ts'
import { findVariables, formatVariable, listValues } from '../../release/variables.ts'
import type { LocalConfig } from '../config-file.ts'

const MOST_NAMED = 10

/** A cluster of the configuration, with the labels that a selector sees. */
export type Member = LocalConfig['clusters'][number]

/**
 * The clusters of `hub`, or of every hub if none has that name. A configuration for `headroom run`
 * may leave the hub to a flag, and then all its clusters count.
 */
export function listMembers({ clusters }: LocalConfig, hub?: string): Member[] {
  const withHub = clusters.filter((cluster) => cluster.hub !== undefined)
  const own = withHub.filter((cluster) => cluster.hub === hub)
  const members = [own, withHub].find((list) => list.length > 0) ?? clusters
  return members.map((cluster) => ({ ...cluster, labels: selectableLabels(cluster) }))
}

/** Throws one error for all that the selected clusters would refuse, with a line for each problem. */
export async function checkClusters(
  manifests: Manifest[],
  spec: FleetSpec,
  members: readonly Member[],
): Promise<void> {
  const selected = members.filter(({ labels }) => matches(spec.clusterSelector ?? {}, labels))
  if (selected.length === 0)
    console.error('headroom: warning: the rollout selects no cluster of the configuration')
  const choices = selected.map(({ labels }) => chooseOverrides(spec.overrides, labels))
  const summary = await summarize(inlineSource(manifests), pickContent(spec), choices)

  const known = new Map<string, string[]>()
  const found = selected.flatMap((cluster) => {
    const overrides = chooseOverrides(spec.overrides, cluster.labels)
    const { values, unset } = pickValues(summary, overrides, listValues(cluster))
    const key = fingerprint([overrides, values, cluster.fleet])
    const refusals =
      known.get(key) ??
      listRefusals(manifests, spec, { overrides, values }, allowedBy(cluster.fleet))
    known.set(key, refusals)
    const problems = new Set([
      ...unset.map((variable) => `${formatVariable(variable)} is not set for this cluster`),
      summary.variants[overrides.join()]?.problem,
      ...refusals,
    ])
    return [...problems].flatMap((problem) => (problem ? { problem, name: cluster.name } : []))
  })
  const lines = Array.from(
    Map.groupBy(found, ({ problem }) => problem),
    ([problem, clusters]) => `\n  ${listNames(clusters)}: ${problem}`,
  )
  if (lines.length > 0) throw rejected(`clusters would refuse this release:${lines.join('')}`)
}

function listNames(clusters: readonly { name: string }[]): string {
  const names = clusters.slice(0, MOST_NAMED).map(({ name }) => name)
  const more = clusters.length - names.length
  return names.join(', ') + (more > 0 ? ` and ${more} more` : '')
}

function listRefusals(
  manifests: readonly Manifest[],
  spec: FleetSpec,
  rendering: Rendering,
  allowed: Allowed,
): string[] {
  const problems: string[] = []
  const objects = manifests.flatMap((manifest) => {
    try {
      return render(manifest, pickContent(spec), rendering) ?? []
    } catch (error) {
      problems.push(errorMessage(error))
      // Its kind and namespace can still be judged, unless a variable is what names them.
      return findVariables(nameManifest(manifest)).length === 0 ? manifest : []
    }
  })
  const defined = allowed.anyKind ? objects.flatMap(listDefinedKinds) : []
  const resources = [...allowed.resources, ...defined]
  const obstacles = objects.flatMap((object): Obstacle[] => {
    const resource = findResource({ resources }, object.apiVersion, object.kind)
    // Only the cluster knows whether it serves this kind, and whether the kind has a namespace.
    if (!resource && allowed.anyKind) return []
    const address = locate(nameManifest(object, spec.targetNamespace), resource, allowed)
    return 'subject' in address ? [address] : []
  })
  const byFlag = Map.groupBy(obstacles, ({ flag }) => flag).values()
  return [...problems, ...Array.from(byFlag).flatMap((group) => refuse(group)?.message ?? [])]
}
