import * as z from 'zod'
import { hmac, toHex } from './crypto.ts'

/** Length and variety rule out placeholders and passwords. They cannot prove that it is random. */
export const strongSecret = z
  .string({ error: 'is not set; make one with: openssl rand -hex 32' })
  .refine(
    (secret) => secret.length >= 32 && new Set(secret).size >= 8,
    'is too weak: it needs at least 32 random characters, as from: openssl rand -hex 32',
  )

/** The token that opens one cluster's proxy. It reveals nothing of the secret or of other tokens. */
export async function clusterToken(
  secret: string,
  cluster: { name: string; epoch: number },
): Promise<string> {
  return `hr1_${toHex(await hmac(secret, `headroom cluster token\n${cluster.name}\n${cluster.epoch}`))}`
}

export function randomSecret(): string {
  return toHex(crypto.getRandomValues(new Uint8Array(32)))
}

/** During a rotation the Worker sends the token of the previous secret too, in this header. */
export const PREVIOUS_TOKEN_HEADER = 'headroom-previous-token'
