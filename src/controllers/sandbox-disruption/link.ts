/**
 * Follows the references between agent-sandbox's objects, from each claim to its template and its
 * pod.
 */
import { findController, type KubeObject, type Metadata } from '../../kube/object.ts'
import type { Claim } from './claim.ts'
import type { SandboxPod } from './marks.ts'
import { AGENTS, claimSpec, EXTENSIONS, poolSpec, sandboxSpec } from './schema.ts'
import { readTerms, type Terms } from './terms.ts'

/** The objects of one namespace. */
export interface NamespaceObjects {
  claims: (Claim & { spec: unknown })[]
  pools: KubeObject[]
  templates: KubeObject[]
  sandboxes: KubeObject[]
  pods: SandboxPod[]
  cordoned: ReadonlySet<string>
}

/** A claim, with all that its links lead to. */
export interface Claimed {
  claim: Claim
  terms: Terms
  /** It has a Sandbox that is meant to have a pod. */
  runs: boolean
  pod: SandboxPod | undefined
  isCordoned: boolean
}

export interface Linked {
  claims: Claimed[]
  /** Idle pool members, and any other pod that no claim leads to. */
  unclaimed: SandboxPod[]
}

/** Follows each claim to its template through its pool, and to its pod through its Sandbox. */
export function link(listed: NamespaceObjects, capSeconds: number | undefined): Linked {
  const terms = new Map<string | undefined, Terms>(
    listed.templates.map((template) => [template.metadata.name, readTerms(template, capSeconds)]),
  )
  const pools = new Map<string | undefined, string | undefined>(
    listed.pools.map(({ metadata, spec }) => [
      metadata.name,
      poolSpec.safeParse(spec).data?.sandboxTemplateRef.name,
    ]),
  )
  const findSandbox = byController(listed.sandboxes, EXTENSIONS, 'SandboxClaim')
  const findPod = byController(listed.pods, AGENTS, 'Sandbox')

  const claims = listed.claims.map(({ spec, ...claim }): Claimed => {
    const { sandboxTemplateRef, warmPoolRef } = claimSpec.safeParse(spec).data ?? {}
    const sandbox = findSandbox(claim.metadata)
    // A sandbox runs on after its pool is deleted, and remembers what it was made from.
    const template =
      sandboxTemplateRef?.name ??
      pools.get(warmPoolRef?.name) ??
      sandbox?.metadata.annotations?.[`${AGENTS}/sandbox-template-ref`]
    const { podTemplate, operatingMode, replicas } = sandboxSpec.safeParse(sandbox?.spec).data ?? {}
    const pinned = Object.keys({
      ...podTemplate?.metadata?.labels,
      ...podTemplate?.metadata?.annotations,
    })
    const pod = sandbox && findPod(sandbox.metadata)
    return {
      claim,
      terms: terms.get(template) ?? readTerms(undefined, capSeconds),
      runs: sandbox !== undefined && operatingMode !== 'Suspended' && replicas !== 0,
      pod: pod && { ...pod, pinned: [...pod.pinned, ...pinned] },
      isCordoned: pod?.node !== undefined && listed.cordoned.has(pod.node),
    }
  })
  const taken = new Set(claims.map(({ pod }) => pod?.metadata.name))
  return { claims, unclaimed: listed.pods.filter(({ metadata }) => !taken.has(metadata.name)) }
}

/** Finds what an owner controls. A reference may name an older version than the one that was read. */
function byController<T extends { metadata: Metadata }>(
  objects: T[],
  group: string,
  kind: string,
): (owner: Metadata) => T | undefined {
  const owned = Map.groupBy(objects, ({ metadata }) => {
    const owner = findController(metadata)
    return owner?.kind === kind && owner.apiVersion.startsWith(`${group}/`) ? owner.name : undefined
  })
  return ({ name, uid }) =>
    owned.get(name)?.find(({ metadata }) => !uid || findController(metadata)?.uid === uid)
}
