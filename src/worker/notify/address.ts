/** A receiver's secrets: where to send, and what to sign with. No message here quotes one. */
import * as z from 'zod'
import { type Failure, rejected } from '../../kube/errors.ts'
import type { Receiver } from '../../protocol/config.ts'
import { deriveSigningSecret } from '../../protocol/token.ts'
import { type Env, listRootSecrets, parseSecrets } from '../env.ts'

const isSet = z.string({ error: 'is not set' }).trim().min(1, 'is not set')

const urlSchema = isSet.pipe(
  z
    .url({ protocol: /^https?$/, error: 'must be an http or https address', abort: true })
    .refine((url) => !/\s/.test(url), 'must be one address, with no white space')
    // `fetch` would refuse these too, in words that quote them.
    .refine((url) => !/^[^/]*\/\/[^/?#]*@/.test(url), 'must have no user name or password'),
)

/** Standard Webhooks asks for a key of at least 24 bytes. */
const signingSecretSchema = isSet.refine(
  (secret) =>
    secret.startsWith('whsec_') &&
    secret.length >= 38 &&
    z.base64().safeParse(secret.slice(6)).success,
  'must be whsec_ and then at least 24 bytes in base64',
)

export interface Address {
  url: string
  /** The receiver's own, if it names one. */
  signingSecret?: string
}

export function readAddress(env: Env, { urlSecret, signingSecret }: Receiver): Address | Failure {
  const refuse = (name: string, { issues }: z.ZodError): Failure =>
    rejected(`the secret ${name} ${issues[0]?.message}`)
  const url = urlSchema.safeParse(env[urlSecret])
  if (url.error) return refuse(urlSecret, url.error)
  if (!signingSecret) return { url: url.data }
  const key = signingSecretSchema.safeParse(env[signingSecret])
  return key.error ? refuse(signingSecret, key.error) : { url: url.data, signingSecret: key.data }
}

/** While the Worker's secret is being rotated there are two, and a receiver may hold either. */
export async function listSigningSecrets(
  env: Env,
  { urlSecret }: Receiver,
  { signingSecret }: Address,
): Promise<string[]> {
  if (signingSecret) return [signingSecret]
  const roots = listRootSecrets(parseSecrets(env))
  return Promise.all(roots.map((root) => deriveSigningSecret(root, urlSecret)))
}
