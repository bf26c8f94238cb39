/** Permissions, in the one form that RBAC and the proxy are both made from. */
import type { Resource } from './object.ts'
import type { Selector } from './selector.ts'

export type Verb = 'get' | 'list' | 'watch' | 'create' | 'patch' | 'delete'

/** Something that Headroom may do. RBAC, the proxy's allow-list and its watches all derive from these. */
export interface Rule {
  resource: Resource
  subresource?: string
  verbs: Verb[]
  /** Only in these namespaces. An entry may end in `*`, and one that starts with `!` excludes. */
  namespaces?: string[]
  /** Only objects whose name starts with this. RBAC cannot say that, so the proxy alone enforces it. */
  namePrefix?: string
  /** Changes to other objects of the kind are no reason for a pass. */
  watchOnly?: Selector
}

export function isRead(verb: Verb): boolean {
  return verb === 'get' || verb === 'list' || verb === 'watch'
}

export function allowsNamespace(patterns: readonly string[], namespace: string): boolean {
  const fits = (pattern: string): boolean =>
    pattern.endsWith('*') ? namespace.startsWith(pattern.slice(0, -1)) : namespace === pattern
  const isExcluded = patterns.some((pattern) => pattern.startsWith('!') && fits(pattern.slice(1)))
  return !isExcluded && patterns.some(fits)
}

export function readOnly<R extends Rule>(rules: readonly R[]): R[] {
  return rules
    .map((rule) => ({ ...rule, verbs: rule.verbs.filter(isRead) }))
    .filter(({ verbs }) => verbs.length > 0)
}
