/** Builds API paths. */
import type { Resource } from './object.ts'

/** The API path of a collection, an object or a subresource. Each part stays one segment. */
export function apiPath(
  resource: Resource,
  namespace?: string,
  name?: string,
  subresource?: string,
): string {
  const segments = [
    ...(resource.group ? ['apis', resource.group] : ['api']),
    resource.version,
    ...(resource.namespaced && namespace ? ['namespaces', namespace] : []),
    resource.plural,
    ...(name === undefined ? [] : [name]),
    ...(subresource ? [subresource] : []),
  ]
  return `/${segments.map(encodeSegment).join('/')}`
}

function encodeSegment(segment: string): string {
  // URL parsers fold these away however they are encoded.
  if (['', '.', '..'].includes(segment)) throw new Error(`"${segment}" is not a valid name`)
  return encodeURIComponent(segment)
}
