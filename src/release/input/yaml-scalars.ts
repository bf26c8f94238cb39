/**
 * What a YAML scalar means to kubectl, which reads it with go-yaml v2 and then turns it into JSON.
 * That is neither YAML 1.1 nor 1.2: `y`, `0644`, `0o17` and `1_000` are no strings, but `1:30` is one.
 */
import { fromBase64 } from '../../kube/base64.ts'
import { isLongInteger, type LongInteger, longInteger } from '../../kube/json.ts'

export type Scalar = string | number | boolean | null | LongInteger

const WORDS = new Map(
  (
    [
      [true, 'y Y yes Yes YES true True TRUE on On ON'],
      [false, 'n N no No NO false False FALSE off Off OFF'],
      [null, '~ null Null NULL'],
      [NaN, '.nan .NaN .NAN'],
      [Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'],
      [-Infinity, '-.inf -.Inf -.INF'],
    ] as const
  ).flatMap(([value, words]) => words.split(' ').map((word): [string, Scalar] => [word, value])),
)

/** The bounds on digits leave room for 64 bits, and keep `BigInt` quick. */
const INTEGER = /^([-+]?)(0x[\da-f]{1,99}|0b[01]{1,99}|0o?[0-7]{1,99}|0|[1-9]\d{0,19})$/i
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i
const BASE64 = /^[A-Za-z\d+/]*={0,2}$/

/** The value of a scalar that has no quotes and no tag. */
export function readPlain(text: string): Scalar {
  if (text === '') return null
  const word = WORDS.get(text)
  if (word !== undefined) return word
  return readInteger(text) ?? readFloat(text) ?? text
}

function readInteger(text: string): number | LongInteger | undefined {
  if (!/^[-+\d]/.test(text)) return undefined
  // go-yaml also takes the sign of a binary number after its prefix.
  const bare = text.replaceAll('_', '').replace(/^0b([-+])/, (_, sign) => `${sign}0b`)
  const [, sign, digits] = INTEGER.exec(bare) ?? []
  if (digits === undefined) return undefined
  const value = BigInt(digits.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1n : 1n)
  if (Number.isSafeInteger(Number(value))) return Number(value)
  if (BigInt.asIntN(64, value) === value) return longInteger(String(value))
  // go-yaml reads an unsigned integer of 64 bits too, which Kubernetes then rounds.
  return sign === '' && value < 2n ** 64n ? Number(value) : undefined
}

function readFloat(text: string): number | undefined {
  if (!/^[-+.\d]/.test(text)) return undefined
  // After a leading point, an underscore must stand between two digits.
  const digits = text.replace(text.startsWith('.') ? /(?<=\d)_(?=\d)/g : /_/g, '')
  // Adding zero turns -0 into 0, as the trip through JSON does.
  const value = FLOAT.test(digits) ? Number(digits) + 0 : NaN
  return Number.isFinite(value) ? value : undefined
}

/** The value of a scalar with a tag such as `!!int`, or undefined if the text is not of that type. */
export function readTagged(text: string, tag: string): Scalar | undefined {
  const plain = readPlain(text)
  switch (tag.replace(/^!<tag:yaml\.org,2002:(.*)>$/, '!!$1')) {
    case '!!null':
      return plain === null ? null : undefined
    case '!!bool':
      return typeof plain === 'boolean' ? plain : undefined
    case '!!int':
      return readInteger(text)
    case '!!float':
      if (isLongInteger(plain)) return Number(plain.rawJSON)
      return typeof plain === 'number' ? plain : undefined
    case '!!binary':
      return readBinary(text.replaceAll('\n', ''))
    default:
      return text
  }
}

function readBinary(base64: string): string | undefined {
  const isValid = base64.length % 4 === 0 && BASE64.test(base64)
  return isValid ? fromBase64(base64) : undefined
}

/** A key as JSON has it: `on` becomes "true", and `0x10` becomes "16". `text` is how it was written. */
export function formatKey(key: Exclude<Scalar, null>, text: string): string {
  if (isLongInteger(key)) return key.rawJSON
  return typeof key === 'number' && readInteger(text) === undefined ? formatFloat(key) : String(key)
}

/** As Go prints a float of 32 bits: the fewest digits that identify it, and 1e+06 for a million. */
function formatFloat(value: number): string {
  const single = Math.fround(value)
  if (Number.isNaN(single)) return '.nan'
  if (!Number.isFinite(single)) return single > 0 ? '.inf' : '-.inf'
  let decimals = 0
  while (Math.fround(Number(single.toExponential(decimals))) !== single) decimals++
  const shortest = single.toExponential(decimals)
  const exponent = Number(shortest.split('e')[1])
  if (exponent >= -4 && exponent < 6) return String(Number(shortest))
  return shortest.replace(/(?<=e[-+])\d$/, '0$&')
}
