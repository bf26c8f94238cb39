/** The Worker's bindings and secrets, and the credentials that it derives from them for each cluster. */
import * as z from 'zod'
import type { Locate } from '../engine/index.ts'
import { describeIssues } from '../kube/errors.ts'
import type { Runtime } from '../kube/transport.ts'
import type { Cluster } from '../protocol/config.ts'
import type { Message } from '../protocol/message.ts'
import { clusterToken, strongSecret, TOKEN_HEADER } from '../protocol/token.ts'

/** The part of a Cloudflare Queue binding that is used. */
export interface Queue {
  sendBatch(messages: { body: Message; delaySeconds?: number }[]): Promise<unknown>
}

/** The part of a Durable Object namespace that is used. */
export interface ClusterObjects {
  getByName(cluster: string): Pick<Runtime, 'fetch'>
}

/** A Worker's secrets, and the bindings of either scheduler: `CLUSTERS`, or the two queues. */
export type Env = Record<string, unknown>

export interface QueueEnv extends Env {
  /** The queue for ticks, and for the polls that follow work in flight. */
  SWEEPS: Queue
  /**
   * The queue for resyncs and change events. It is separate so that a burst of them cannot hold up
   * a sweep, and a slow sweep cannot hold them up.
   */
  CUES: Queue
}

/** Undefined on a Worker that has only queues, which may have a variable of the same name. */
export function findClusterObjects({ CLUSTERS }: Env): ClusterObjects | undefined {
  return Object(CLUSTERS).getByName ? (CLUSTERS as ClusterObjects) : undefined
}

/** An empty secret counts as one that is not set. */
const makeOptional = <T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> =>
  z.preprocess((value) => value || undefined, schema.optional())

const secretsSchema = z.object({
  HEADROOM_SECRET: strongSecret,
  HEADROOM_SECRET_PREVIOUS: makeOptional(strongSecret),
  HEADROOM_API_TOKEN: makeOptional(strongSecret),
  HEADROOM_WEBHOOK_SECRET: makeOptional(
    strongSecret.refine(
      (secret) => !secret.startsWith('whsec_') || z.base64().safeParse(secret.slice(6)).success,
      'must be base64 after whsec_',
    ),
  ),
  /** A secret, since whoever knows it can silence the alarm. */
  HEADROOM_DEAD_MAN_URL: makeOptional(
    z.url({ protocol: /^https?$/, error: 'must be an http or https address' }),
  ),
})
export type Secrets = z.infer<typeof secretsSchema>

export const SECRET_NAMES = Object.keys(secretsSchema.shape)

/** Throws an error that names each missing or weak secret, and never quotes one. */
export function parseSecrets(env: Env): Secrets {
  const { data, error } = secretsSchema.safeParse(env)
  if (error) throw new Error(describeIssues(error))
  return data
}

/** The secrets that tokens may come from: the current one first, then the previous. */
export function listRootSecrets(secrets: Secrets): string[] {
  return [secrets.HEADROOM_SECRET, secrets.HEADROOM_SECRET_PREVIOUS].filter(
    (secret) => secret !== undefined,
  )
}

/** The tokens that a cluster's proxy may hold. */
export function deriveTokens(
  cluster: Pick<Cluster, 'name' | 'epoch'>,
  secrets: Secrets,
): Promise<string[]> {
  return Promise.all(listRootSecrets(secrets).map((secret) => clusterToken(secret, cluster)))
}

/** Begins the address of a cluster whose proxy dials out. Only `reach.ts` can fetch from one. */
export const LINK_SCHEME = 'link://'

export function addressOf({ name, url }: Cluster): string {
  return url ?? LINK_SCHEME + name
}

/** Gives the function that finds a cluster's address, and the headers that authenticate to it. */
export function createLocator(env: Env): Locate {
  const secrets = parseSecrets(env)
  return async (cluster) => {
    // A link was authenticated when it was opened, so no token travels over it.
    if (cluster.connect) return { url: addressOf(cluster), headers: {} }
    const readSecret = (name: string): string => {
      const value = typeof env[name] === 'string' ? env[name].trim() : ''
      // `fetch` would refuse a bad value too, but its error would quote the secret.
      if (/^[\x20-\x7e]+$/.test(value)) return value
      throw new Error(`cluster ${cluster.name} needs the secret ${name}, as one line of ASCII`)
    }
    const headers: Record<string, string> = cluster.bearerTokenSecret
      ? { authorization: `Bearer ${readSecret(cluster.bearerTokenSecret)}` }
      : { [TOKEN_HEADER]: (await deriveTokens(cluster, secrets)).join(',') }
    headers['accept-encoding'] = 'gzip'
    if (cluster.access) {
      headers['cf-access-client-id'] = readSecret(cluster.access.clientIdSecret)
      headers['cf-access-client-secret'] = readSecret(cluster.access.clientSecretSecret)
    }
    return { url: addressOf(cluster), headers }
  }
}
