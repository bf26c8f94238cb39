/**
 * Tells the API server's 404 from a gateway's. Only the first says that something does not exist,
 * and to believe the second would be to act as if a list were empty.
 */
import * as z from 'zod'
import { BATCH_HEADER } from './batch-route.ts'
import { parseJson } from './json.ts'
import { formatApiVersion, type Resource } from './object.ts'

/** For `unknown`, another request has to tell. */
export type NotFoundOrigin = 'API server' | 'gateway' | 'unknown'

/** The API server's answer for a custom resource that it does not serve, and any Go gateway's too. */
const BARE_404 = '404 page not found'
/** The API server sets the first on every answer, and our proxy the second on each read that it relays. */
const MARKS = ['audit-id', BATCH_HEADER]

const statusSchema = z.object({
  kind: z.literal('Status'),
  status: z.string().optional(),
  reason: z.string().optional(),
})

export function judge404(text: string, headers: Pick<Headers, 'get'>): NotFoundOrigin {
  if (text.trim() === BARE_404)
    return MARKS.some((name) => headers.get(name)) ? 'API server' : 'unknown'
  const body = statusSchema.safeParse(parseJson(text)).data
  // Our proxy answers a wrong address with a failure that has no reason.
  const isProxys = body?.status === 'Failure' && body.reason !== 'NotFound'
  return body && !isProxys ? 'API server' : 'gateway'
}

const groupsSchema = z.object({
  kind: z.literal('APIGroupList'),
  groups: z.array(z.object({ versions: z.array(z.object({ groupVersion: z.string() })) })),
})
const resourcesSchema = z.object({
  kind: z.literal('APIResourceList'),
  resources: z.array(z.object({ name: z.string() })),
})

/** Whether discovery shows that a kind is not served. If it cannot be read, it shows nothing. */
export async function isUndiscovered(
  resource: Pick<Resource, 'group' | 'version' | 'plural'>,
  discover: (path: string) => Promise<unknown>,
): Promise<boolean> {
  if (!resource.group) return false
  const asked = formatApiVersion(resource)
  const groups = groupsSchema.safeParse(await discover('/apis')).data?.groups
  if (!groups) return false
  if (!groups.some(({ versions }) => versions.some(({ groupVersion }) => groupVersion === asked)))
    return true
  const served = resourcesSchema.safeParse(await discover(`/apis/${asked}`)).data?.resources
  return served?.every(({ name }) => name !== resource.plural) === true
}
