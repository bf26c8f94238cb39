/** The page's address, which holds all that a link to it must carry: what is on show, and the filter. */

export interface Address {
  /** On a cluster's page, and on that of one of its rollouts. */
  cluster?: string
  /** On a rollout's page, as `identify` gives it. */
  rollout?: string
  query: string
  /** The clusters that `?cluster=` limits the page to. */
  chosen: string[]
}

export function readAddress(): Address {
  const [, , cluster, kind, ...rest] = location.pathname.split('/')
  const parameters = new URLSearchParams(location.search)
  const namespace = rest[0] === '_' ? '-' : rest[0]
  return {
    cluster,
    rollout: kind && [kind.toLowerCase(), namespace, rest[1]].join('/'),
    query: parameters.get('q') ?? '',
    chosen: parameters.getAll('cluster'),
  }
}

/** A link keeps the choice of clusters. It has the origin, since the page's own address may have a password. */
export function linkTo(path: string, query = ''): string {
  const url = new URL(path, location.origin)
  for (const name of readAddress().chosen) url.searchParams.append('cluster', name)
  if (query) url.searchParams.set('q', query)
  return url.href
}

/** Changes the address without loading a page, so that what was last seen is kept. */
export function navigate(href: string, how: 'pushState' | 'replaceState' = 'pushState'): void {
  const { pathname, search } = new URL(href)
  history[how](null, '', pathname + search)
  dispatchEvent(new Event('popstate'))
}

export function followLink(event: MouseEvent): void {
  const link = event.target instanceof Element ? event.target.closest('a') : null
  const wantsNewTab = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey
  if (!link || wantsNewTab) return
  event.preventDefault()
  navigate(link.href)
  scrollTo(0, 0)
  document.querySelector('main')?.focus({ preventScroll: true })
}
