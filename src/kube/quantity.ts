/** Resource quantities, such as `500m` and `1Gi`. */

const DECIMAL = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E']
const BINARY = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei']
const NANO = 1_000_000_000n

/**
 * A resource quantity as the API server would store it: `0.5` is `500m`, `1024Mi` is `1Gi`.
 * Anything else, such as a negative or an exponent, is returned as text for the server to judge.
 */
export function canonicalQuantity(quantity: string | number): string {
  const text = String(quantity)
  const { nanos, isBinary } = parseQuantity(text) ?? {}
  if (nanos === undefined) return text
  if (nanos === 0n) return '0'
  return isBinary && nanos % NANO === 0n && nanos >= 1024n * NANO
    ? withLargestSuffix(nanos / NANO, 1024n, BINARY)
    : withLargestSuffix(nanos, 1000n, DECIMAL)
}

/** By value, since a kubelet reports a limit of `2G` as `1953125Ki`. */
export function isSameQuantity(a: string | undefined, b: string | undefined): boolean {
  const nanos = parseQuantity(a ?? '')?.nanos
  return a === b || (nanos !== undefined && nanos === parseQuantity(b ?? '')?.nanos)
}

/** In whole units, such as cores or bytes. NaN if it is no quantity. */
export function quantityValue(quantity: string | number): number {
  const nanos = parseQuantity(String(quantity))?.nanos
  return nanos === undefined ? Number(quantity) : Number(nanos) / Number(NANO)
}

function parseQuantity(text: string): { nanos: bigint; isBinary: boolean } | undefined {
  const [, whole = '', fraction = '', suffix = ''] =
    /^\+?(\d{0,20})(?:\.(\d{0,20}))?([a-zA-Z]{0,2})$/.exec(text) ?? []
  const isBinary = BINARY.indexOf(suffix) > 0
  if (whole + fraction === '' || !(isBinary || DECIMAL.includes(suffix))) return undefined

  const unit = isBinary
    ? 1024n ** BigInt(BINARY.indexOf(suffix)) * NANO
    : 1000n ** BigInt(DECIMAL.indexOf(suffix))
  const divisor = 10n ** BigInt(fraction.length)
  const nanos = (BigInt(whole + fraction) * unit + divisor - 1n) / divisor
  return { nanos, isBinary }
}

function withLargestSuffix(value: bigint, base: bigint, [suffix, ...larger]: string[]): string {
  return larger.length > 0 && value % base === 0n
    ? withLargestSuffix(value / base, base, larger)
    : `${value}${suffix}`
}
