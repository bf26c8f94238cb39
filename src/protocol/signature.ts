/** Signs and verifies webhooks, in the formats of Standard Webhooks, GitHub and Flux. */
import { type Bytes, equalInConstantTime, hmac, toHex } from './crypto.ts'

/** How far a signed timestamp may be from our clock, either way. */
const TOLERANCE = 300_000

const KEY_PREFIX = 'whsec_'
/** With or without its padding. */
const BASE64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}(?:==)?|[A-Za-z\d+/]{3}=?)?$/

const HASHES = new Map([
  ['sha256', 'SHA-256'],
  ['sha384', 'SHA-384'],
  ['sha512', 'SHA-512'],
])

export interface Signed {
  header(name: string): string | undefined
  body: Uint8Array
}

/** The headers of a Standard Webhooks message that is sent once. */
export function signWebhook(
  secret: string,
  body: string,
  now: number,
): Promise<Record<string, string>> {
  return signMessage([secret], { id: crypto.randomUUID(), body, now })
}

/** The headers of one attempt to send a message, with a signature for each secret. */
export async function signMessage(
  secrets: readonly string[],
  { id, body, now }: { id: string; body: string; now: number },
): Promise<Record<string, string>> {
  const seconds = String(Math.floor(now / 1000))
  const bytes = new TextEncoder().encode(body)
  const signatures = await Promise.all(
    secrets.map((secret) =>
      computeStandardSignature(listStandardKeys(secret)[0], id, seconds, bytes),
    ),
  )
  return {
    'webhook-id': id,
    'webhook-timestamp': seconds,
    'webhook-signature': signatures.join(' '),
  }
}

/** Whether a request carries a Standard Webhooks, GitHub or Flux signature made with the secret. */
export async function isSignedWith(secret: string, request: Signed, now: number): Promise<boolean> {
  if (request.header('webhook-signature') !== undefined)
    return hasStandardSignature(secret, request, now)
  // GitHub and Flux sign the body alone, so theirs can be replayed. A replay only causes a read.
  const given = request.header('x-hub-signature-256') ?? request.header('x-signature') ?? ''
  const algorithm = given.slice(0, 6)
  const hash = HASHES.get(algorithm)
  if (!hash) return false
  return equalInConstantTime(
    given,
    `${algorithm}=${toHex(await hmac(secret, new Uint8Array(request.body), hash))}`,
  )
}

async function hasStandardSignature(
  secret: string,
  { header, body }: Signed,
  now: number,
): Promise<boolean> {
  const id = header('webhook-id')
  const seconds = header('webhook-timestamp') ?? ''
  if (!id || !/^\d{1,12}$/.test(seconds) || Math.abs(now - Number(seconds) * 1000) > TOLERANCE)
    return false
  const accepted = await Promise.all(
    listStandardKeys(secret).map((key) => computeStandardSignature(key, id, seconds, body)),
  )
  return (header('webhook-signature') ?? '')
    .split(' ')
    .some((given) => accepted.some((expected) => equalInConstantTime(given, expected)))
}

async function computeStandardSignature(
  key: Bytes,
  id: string,
  seconds: string,
  body: Uint8Array,
): Promise<string> {
  const head = new TextEncoder().encode(`${id}.${seconds}.`)
  const content = new Uint8Array(head.length + body.length)
  content.set(head)
  content.set(body, head.length)
  return `v1,${btoa(String.fromCharCode(...(await hmac(key, content))))}`
}

/**
 * The keys that a secret may stand for. The first is the one that we sign with. The standard writes
 * a key as `whsec_` and base64. Without that prefix its reference libraries still decode the secret,
 * as they can 64 hex digits, while other senders use the text as it is.
 */
function listStandardKeys(secret: string): [Bytes, ...Bytes[]] {
  if (secret.startsWith(KEY_PREFIX)) return [decodeBase64(secret.slice(KEY_PREFIX.length))]
  return BASE64.test(secret) ? [secret, decodeBase64(secret)] : [secret]
}

function decodeBase64(text: string): Bytes {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0))
}
