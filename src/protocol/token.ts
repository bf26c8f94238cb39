/** The Worker's secrets, and the token for each cluster's proxy that is derived from them. */
import * as z from 'zod'
import { hmac, toHex } from './crypto.ts'

/** A secret's length and variety rule out placeholders and passwords, but cannot prove that it is random. */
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

/** Lets `doctor` send its requests over any cluster's link. No proxy ever holds it. */
export async function doctorToken(secret: string): Promise<string> {
  return `hrd_${toHex(await hmac(secret, 'headroom doctor token'))}`
}

/** The key that signs one receiver's notifications, as Standard Webhooks writes one. */
export async function deriveSigningSecret(secret: string, receiver: string): Promise<string> {
  const key = await hmac(secret, `headroom signing secret\n${receiver}`)
  return `whsec_${btoa(String.fromCharCode(...key))}`
}

export function randomSecret(): string {
  return toHex(crypto.getRandomValues(new Uint8Array(32)))
}

/**
 * Carries a cluster's token, and during a rotation the previous one after a comma. It is not sent as
 * `Authorization`, which a proxy such as kubectl's would pass on in place of its own credentials.
 */
export const TOKEN_HEADER = 'headroom-token'
