/** Works out which watch would see every change to what a read returns. It is pure. */
import type { WatchScope } from '../../protocol/rest.ts'
import { formatDiscoveryPath, type Route } from '../route.ts'

export interface WatchTarget {
  /** The path of a collection, with no query. */
  path: string
  labelSelector: string
  fieldSelector: string
  /** The API server ends the watch after this long, which shows that the stream is still alive. */
  seconds: number
}

/**
 * Every scope watches the CRDs, which covers the kinds that are not served. The watch is short, so it
 * also shows soon that the API server has hung.
 */
export const DEFINITIONS: WatchTarget = {
  path: '/apis/apiextensions.k8s.io/v1/customresourcedefinitions',
  labelSelector: '',
  fieldSelector: '',
  seconds: 15,
}

const WATCH_SECONDS = 120
/** `key=value` or `key in (a,b)`, as `formatSelector` writes them. */
const VALUE_TERM = /(?<=^|,)([\w./-]+)(?:=[\w.-]*| in \([\w.,-]*\))(?=,|$)/g

/**
 * Each member of a hub asks for its own objects. Leaving out names and labels' values gives a watch
 * that sees more, and that a thousand members can share.
 */
export function findTarget(route: Route, scope: WatchScope): WatchTarget {
  const { namespace, plural, name } = route
  const query = new URLSearchParams(route.path.split('?')[1])
  const labels = name ? '' : (query.get('labelSelector') ?? '')
  const fields = name
    ? `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`
    : (query.get('fieldSelector') ?? '')
  const isShared = scope === 'members'
  return {
    path: [formatDiscoveryPath(route), namespace && `namespaces/${namespace}`, plural]
      .filter(Boolean)
      .join('/'),
    labelSelector: isShared ? labels.replace(VALUE_TERM, '$1') : labels,
    fieldSelector: isShared ? '' : fields,
    seconds: WATCH_SECONDS,
  }
}
