/**
 * A freeze stops every write to some rollouts' objects in some clusters. It is a Lease on the hub,
 * and no part of a rollout, so that it also covers rollouts that are created while it lasts.
 */
import * as z from 'zod'
import { commandLine } from '../engine/contract/index.ts'
import { AnnotationCodec } from '../kube/annotation.ts'
import { Failure } from '../kube/errors.ts'
import { fingerprint } from '../kube/json.ts'
import { type Metadata, parseTime } from '../kube/object.ts'
import { formatSelector, type Labels, matches, selectorSchema } from '../kube/selector.ts'
import { GROUP, SYSTEM_NAMESPACE } from '../protocol/names.ts'
import { CLUSTER_LABEL, ROLLOUT_LABEL } from './schema.ts'

export const FREEZE_LABEL = `${GROUP}/freeze`
/** In the place of a rollout's or a cluster's name in a label. No name has a capital letter. */
export const ANY = 'Any'

const termsSchema = z.object({
  /** Absent for every rollout. */
  rollout: z.string().optional(),
  clusterSelector: selectorSchema,
  reason: z.string(),
  /** Absent if it lasts until it is lifted. */
  until: z.iso.datetime({ offset: true }).optional(),
})
export type FreezeTerms = z.infer<typeof termsSchema>
export type FreezeScope = Pick<FreezeTerms, 'rollout' | 'clusterSelector'>
const TERMS = new AnnotationCodec(FREEZE_LABEL, termsSchema)

export interface Freeze extends Omit<FreezeTerms, 'until'> {
  until?: number
  metadata: Metadata
}

/** One that cannot be read may have been meant for anything, and so it freezes everything. */
export function parseFreeze(metadata: Metadata): Freeze {
  const terms = TERMS.read(metadata)
  if (terms && !(terms instanceof Failure))
    return { ...terms, until: parseTime(terms.until), metadata }
  const problem = terms?.message ?? `it has no annotation ${TERMS.key}`
  const reason = `Lease ${metadata.name} is a freeze that cannot be read: ${problem}`
  return { clusterSelector: {}, reason, metadata }
}

/** A Lease is named for its scope, so that a second freeze of the same scope replaces the first. */
export function toFreezeMetadata(
  terms: FreezeTerms,
): Pick<Metadata, 'name' | 'namespace' | 'labels' | 'annotations'> {
  return {
    namespace: SYSTEM_NAMESPACE,
    name: `headroom-freeze.${fingerprint(listScopeArguments(terms))}`,
    labels: { [FREEZE_LABEL]: 'true', [ROLLOUT_LABEL]: ANY, [CLUSTER_LABEL]: ANY },
    annotations: { [TERMS.key]: TERMS.encode(terms) },
  }
}

export function isInForce({ until = Infinity }: Freeze, now: number): boolean {
  return now < until
}

/** The freezes of a rollout in a cluster with these labels, the one that ends last first. */
export function findFreezes(
  freezes: readonly Freeze[],
  { rollout, labels }: { rollout: string; labels: Labels },
  now: number,
): Freeze[] {
  const end = ({ until = Number.MAX_SAFE_INTEGER }: Freeze): number => until
  return freezes
    .filter((one) => isInForce(one, now) && (one.rollout ?? rollout) === rollout)
    .filter(({ clusterSelector }) => matches(clusterSelector, labels))
    .sort((a, b) => end(b) - end(a))
}

export function formatUnfreeze(scope: FreezeScope): string {
  return commandLine('headroom', 'unfreeze', ...listScopeArguments(scope))
}

function listScopeArguments({ rollout, clusterSelector }: FreezeScope): string[] {
  const selector = formatSelector(clusterSelector)
  const cluster = clusterSelector.matchLabels?.[CLUSTER_LABEL]
  const flags =
    selector === `${CLUSTER_LABEL}=${cluster}` ? ['--cluster', `${cluster}`] : ['-l', selector]
  return [...(rollout ? [rollout] : []), ...(selector ? flags : [])]
}
