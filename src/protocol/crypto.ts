/** Hashes and comparisons, on Web Crypto so that they run in the Worker and under Node alike. */
const encoder = new TextEncoder()

export type Bytes = string | Uint8Array<ArrayBuffer>

function toBytes(value: Bytes): Uint8Array<ArrayBuffer> {
  return typeof value === 'string' ? encoder.encode(value) : value
}

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('')
}

export async function sha256(data: Bytes): Promise<Uint8Array> {
  return new Uint8Array(await crypto.subtle.digest('SHA-256', toBytes(data)))
}

export async function hmac(key: Bytes, data: Bytes, hash = 'SHA-256'): Promise<Uint8Array> {
  const imported = await crypto.subtle.importKey(
    'raw',
    toBytes(key),
    { name: 'HMAC', hash },
    false,
    ['sign'],
  )
  return new Uint8Array(await crypto.subtle.sign('HMAC', imported, toBytes(data)))
}

/** Takes a time that depends on the length of `expected` alone, never on where the two differ. */
export function equalInConstantTime(given: string, expected: string): boolean {
  let difference = given.length ^ expected.length
  for (let index = 0; index < expected.length; index++) {
    difference |= given.charCodeAt(index) ^ expected.charCodeAt(index)
  }
  return difference === 0
}
