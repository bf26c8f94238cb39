/** Checks a FleetRollout's spec, and names the revision that its content makes. */
import { Failure, ownKindAnnotations, rejected, type Site } from '../../engine/contract/index.ts'
import { findSource, resolveContent } from '../../fleet/pulled.ts'
import { type FleetSpec, MESSAGE, type ReleaseContent, rolloutName } from '../../fleet/schema.ts'
import { checkContent, checkVariants, nameRevision, parseFleetSpec } from '../../fleet/spec.ts'
import { describeIssues, isBadInput } from '../../kube/errors.ts'
import type { KubeObject } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { matches } from '../../kube/selector.ts'
import { chooseOverrides } from '../../release/overrides.ts'
import { openSource } from '../../release/source.ts'
import { type Summary, summarize } from '../../release/summary.ts'
import type { VariableSource } from '../../release/variables.ts'
import { checkRegistry } from './registries.ts'
import type { FleetRevision } from './revisions.ts'

/** A cluster that names this hub. */
export type FleetCluster = VariableSource

export interface ParsedSpec extends FleetSpec {
  /** Without the manifests, if the revision is stored already. */
  content: ReleaseContent
  /** The rollout's name, and a hash of that and the content. */
  revision: string
  /** What its author says of the release: in the artifact, or else in the annotation. */
  message: string | undefined
  summary: Summary | undefined
  /** The clusters that its selector matches. */
  selected: FleetCluster[]
}

interface Surroundings {
  hub: Reader
  site: Site
  clusters: readonly FleetCluster[]
  revisions: readonly FleetRevision[]
  /** The revision that this very spec has been found to make, if that is stored. */
  known?: FleetRevision
}

/** Content is read only while its revision is not stored. Throws if it cannot be read for the moment. */
export async function parseSpec(
  rollout: KubeObject,
  { hub, site, clusters, revisions, known: seen }: Surroundings,
): Promise<ParsedSpec | Failure> {
  const { name, annotations } = rollout.metadata
  const misnamed = rolloutName.safeParse(name).error
  if (misnamed) return rejected(describeIssues(misnamed, ['metadata', 'name']))
  const misplaced = ownKindAnnotations.safeParse(annotations).error
  if (misplaced) return rejected(describeIssues(misplaced, ['metadata', 'annotations']))
  const spec = parseFleetSpec(rollout.spec)
  if (spec instanceof Failure) return spec

  const source = findSource(spec, rollout.status)
  const content =
    (source && checkRegistry(rollout, source, site)) ?? resolveContent(spec, rollout.status)
  if (content instanceof Failure) return content
  // A pull changes the content with no new generation of the spec.
  const known = source ? undefined : seen
  const unfit = known ? undefined : checkContent(content)
  if (unfit) return unfit
  const revision = known?.name ?? (await nameRevision(name, content))
  const { summary } = revisions.find((one) => one.name === revision) ?? {
    summary: await readSummary(hub, content, clusters),
  }
  if (summary instanceof Failure) return summary
  const selected = clusters.filter(({ labels }) => matches(spec.clusterSelector ?? {}, labels))
  const unrenderable = summary && checkVariants(summary, content, selected)
  const message = source?.message ?? annotations?.[MESSAGE]
  return unrenderable ?? { ...spec, content, revision, message, summary, selected }
}

async function readSummary(
  hub: Reader,
  content: ReleaseContent,
  clusters: readonly FleetCluster[],
): Promise<Summary | Failure> {
  try {
    const choices = clusters.map(({ labels }) => chooseOverrides(content.overrides, labels))
    return await summarize(await openSource(hub, content), content, choices)
  } catch (error) {
    if (isBadInput(error)) return error
    throw error
  }
}
