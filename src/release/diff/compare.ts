/** Works out, from the hub alone, what a release would change in one cluster. */
import { locate, type Obstacle, refuse } from '../../fleet/acceptance.ts'
import { type Allowed, allowedBy, findResource } from '../../fleet/allowed.ts'
import { freshStatus, hasBeenHealthy, hasNeverBegun } from '../../fleet/bindings.ts'
import { listRunRevisions, readValues } from '../../fleet/moved.ts'
import type { Binding } from '../../fleet/schema.ts'
import { hasCode, isBadInput, rejected, shorten } from '../../kube/errors.ts'
import type { Occasion } from '../hooks.ts'
import { chooseOverrides } from '../overrides.ts'
import { formatVariable, listValues } from '../variables.ts'
import { type Change, findScopes, listChanges, type Objects, placeObjects } from './changes.ts'
import type { Placement } from './clusters.ts'
import { omitIgnored } from './ignored.ts'
import type { LoadedRelease, Rendered, Renderer } from './renderer.ts'

/** About what it costs to remember that one cluster has one object. */
const ENTRY_BYTES = 64

export interface ClusterComparison extends Placement {
  occasion: Occasion
  before: Objects
  after: Objects
  changes: Change[]
  /** Why the cluster would not take the release. */
  problems: string[]
  /** The variables that stand as they are written, since their values are not known. */
  unknown: string[]
  /** What the reader should know to trust the changes. Each follows the cluster's name. */
  notes: string[]
}

export interface Releases {
  renderer: Renderer
  target: LoadedRelease
  /** Throws if the hub no longer has that revision. */
  load(revision: string): Promise<LoadedRelease>
  /** The clusters' labels and vars come from the configuration, and so are complete. */
  isConfigured: boolean
}

/** A release's objects in one cluster, before their kinds' scopes are known. */
interface Side {
  objects: Rendered[]
  targetNamespace?: string
  unknown?: string[]
}

export async function compareCluster(
  placement: Placement,
  releases: Releases,
): Promise<ClusterComparison> {
  const { binding, isWanted } = placement
  const occasion = binding?.status?.healthyGeneration === undefined ? 'install' : 'upgrade'
  const notes = binding && isWanted ? describeUnsettled(binding) : []
  const result = { ...placement, occasion, notes } as const
  try {
    const given =
      binding && !hasNeverBegun(binding) ? await readGiven(placement, binding, releases) : []
    const wanted = isWanted ? [renderToday(placement, releases.target, releases)] : []
    const unknown = wanted.flatMap((side) => side.unknown ?? [])
    if (unknown.length > 0)
      notes.push(`the hub has no value for ${unknown.join(', ')}, so it is shown as written`)
    const allowed = placement.cluster.fleet && allowedBy(placement.cluster.fleet)
    const all = [...given, ...wanted].flatMap(({ objects }) => objects)
    releases.renderer.take(all.length * ENTRY_BYTES)
    const scopes = findScopes(all, allowed?.resources ?? [])
    const merge = (sides: Side[]): Objects =>
      new Map(
        sides.flatMap((side) => [...placeObjects(side.objects, scopes, side.targetNamespace)]),
      )
    const [before, after] = [merge(given), merge(wanted)]
    const { settings } = releases.target
    const changes = listChanges(before, after, occasion, (object) =>
      omitIgnored(object, settings, releases.renderer),
    )
    const problems = allowed ? listRefusals(allowed, after, settings.targetNamespace) : []
    return { ...result, before, after, changes, problems, unknown }
  } catch (error) {
    if (!isBadInput(error) || hasCode(error, 'TooCostly')) throw error
    return {
      ...result,
      before: new Map(),
      after: new Map(),
      changes: [],
      unknown: [],
      problems: [error.message],
    }
  }
}

/** Nothing is pruned until a release is healthy, so until then the one before it is still there too. */
async function readGiven(
  placement: Placement,
  binding: Binding,
  releases: Releases,
): Promise<Side[]> {
  const { revision, overrides } = binding.spec
  const release = await releases.load(revision)
  const objects = release.render({ overrides, values: readValues(binding) })
  const given = { objects, targetNamespace: release.settings.targetNamespace }
  const [earlier = revision] = hasBeenHealthy(binding) ? [] : listRunRevisions(binding, {}, [])
  if (earlier === revision) return [given]
  try {
    return [renderToday(placement, await releases.load(earlier), releases), given]
  } catch (error) {
    // The hub keeps no revision on account of the objects that are left of it.
    if (isBadInput(error) && !hasCode(error, 'TooCostly')) return [given]
    throw error
  }
}

/** As a move would render it now. A variable whose value cannot be known is left standing. */
function renderToday(
  { cluster, isStandIn }: Placement,
  release: LoadedRelease,
  { isConfigured }: Releases,
): Side {
  const overrides = chooseOverrides(release.settings.overrides, cluster.labels)
  const known = listValues(isStandIn ? { ...cluster, name: formatVariable('name') } : cluster)
  const unset = release.listVariables(overrides).filter((name) => !Object.hasOwn(known, name))
  const unknown = unset.map(formatVariable)
  if (unknown.length > 0 && isConfigured)
    throw rejected(`${unknown.join(', ')} is not set for this cluster`)
  const standing = Object.fromEntries(unset.map((name) => [name, formatVariable(name)]))
  const objects = release.render({ overrides, values: { ...known, ...standing } })
  return { objects, targetNamespace: release.settings.targetNamespace, unknown }
}

function describeUnsettled(binding: Binding): string[] {
  if (hasBeenHealthy(binding)) return []
  const { state = 'no report yet', message } = freshStatus(binding) ?? {}
  const report = shorten([state, message].filter(Boolean).join(': '), 300)
  if (hasNeverBegun(binding)) return [`has applied nothing yet (${report})`]
  return [
    `compared with ${binding.spec.revision}, which it was given but may not have applied (${report})`,
  ]
}

function listRefusals(allowed: Allowed, after: Objects, targetNamespace = 'default'): string[] {
  const objects = [...after.values()]
  const defined = allowed.anyKind ? objects.flatMap(({ body }) => body.defines) : []
  const resources = [...allowed.resources, ...defined]
  const obstacles = objects.flatMap(({ body, namespace = targetNamespace }): Obstacle[] => {
    const resource = findResource({ resources }, body.apiVersion, body.kind)
    if (!resource && allowed.anyKind) return []
    const address = locate({ ...body, namespace }, resource, allowed)
    return 'subject' in address ? [address] : []
  })
  const refusal = refuse(obstacles)
  return refusal ? [refusal.message] : []
}
