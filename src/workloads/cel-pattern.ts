/**
 * Regular expressions for CEL's `matches`. JavaScript's own backtrack and cannot be stopped, so they
 * are used only for single characters and anchors. Each part of a pattern maps the set of positions
 * where it may start to the set where it may end, and pays for each position that it tries.
 */
import type { Meter } from './cel-cost.ts'

type Positions = ReadonlySet<number>
type Part = (starts: Positions, text: string, meter: Meter) => Positions

const MAX_PATTERN_LENGTH = 500
const STEPS_PER_POSITION = 0.1

/** An escape, a class, the opening of a group, a repetition, or any one character. */
const TOKEN =
  /\\[pPx]\{\w+\}|\\x\w\w|\\.|\[(?:\\.|[^\]\\])*\]|\(\?(?::|P?<\w+>)|(?:[*+?]|\{\d+(?:,\d*)?\})\??|./gsu
const REPETITION = /^(?:([*+?])|\{(\d+)(,)?(\d+)?\})/
const RESPELLED = new Map(
  Object.entries({ '\\A': '^', '\\z': '$', '{': '\\{', '}': '\\}', ']': '\\]' }),
)

/** Throws if the pattern is invalid, or has back-references or look-around, which RE2 lacks too. */
export function compilePattern(pattern: string): (text: string, meter: Meter) => boolean {
  if (pattern.length > MAX_PATTERN_LENGTH)
    throw new Error(`has a pattern longer than the limit of ${MAX_PATTERN_LENGTH} characters`)
  const [prefix = '', flags = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? []
  const tokens = pattern.slice(prefix.length).match(TOKEN) ?? []
  let whole: Part
  try {
    whole = parseAlternatives(tokens, `${flags}uy`)
    if (tokens.length > 0) throw new SyntaxError()
  } catch {
    throw new Error(`has a pattern that is invalid or not supported: ${pattern}`)
  }
  return (text, meter) => {
    meter.spend(text.length * STEPS_PER_POSITION)
    return whole(new Set(Array(text.length + 1).keys()), text, meter).size > 0
  }
}

/** Takes from the front of `tokens`, up to a closing bracket or the end. */
function parseAlternatives(tokens: string[], flags: string): Part {
  const branches: Part[][] = [[]]
  while (tokens.length > 0 && tokens[0] !== ')') {
    const token = tokens.shift() as string
    if (token === '|') {
      branches.push([])
      continue
    }
    const isGroup = token.startsWith('(')
    const part = isGroup ? parseAlternatives(tokens, flags) : parseAtom(token, flags)
    if (isGroup && tokens.shift() !== ')') throw new SyntaxError()
    const bounds = parseBounds(tokens[0] ?? '')
    if (bounds) tokens.shift()
    branches.at(-1)?.push(bounds ? repeat(part, bounds) : part)
  }
  return (starts, text, meter) => {
    meter.spend(branches.length * (1 + starts.size) * STEPS_PER_POSITION)
    const follow = (parts: Part[]): number[] => [
      ...parts.reduce((positions, part) => part(positions, text, meter), starts),
    ]
    return new Set(branches.flatMap(follow))
  }
}

function parseAtom(token: string, flags: string): Part {
  // JavaScript would read a POSIX class, such as [[:alpha:]], as a list of characters.
  if (token.includes('[:', 1)) throw new SyntaxError()
  // RE2 lets any punctuation be escaped, and JavaScript only some.
  const source = token.replace(
    /\\([\W_])/g,
    (_, c: string) => `\\u{${c.charCodeAt(0).toString(16)}}`,
  )
  const atom = new RegExp(RESPELLED.get(token) ?? source, flags)
  return (starts, text, meter) => {
    meter.spend((1 + starts.size) * STEPS_PER_POSITION)
    const ends = new Set<number>()
    for (const start of starts) {
      atom.lastIndex = start
      if (atom.test(text)) ends.add(atom.lastIndex)
    }
    return ends
  }
}

function parseBounds(token: string): { min: number; max: number } | undefined {
  const [found, sign, min, comma, max = Number.POSITIVE_INFINITY] = REPETITION.exec(token) ?? []
  if (!found) return undefined
  if (sign) return { min: sign === '+' ? 1 : 0, max: sign === '?' ? 1 : Number.POSITIVE_INFINITY }
  if (Number(max) < Number(min)) throw new SyntaxError()
  return { min: Number(min), max: Number(comma ? max : min) }
}

function repeat(part: Part, { min, max }: { min: number; max: number }): Part {
  return (starts, text, meter) => {
    meter.spend((1 + starts.size) * STEPS_PER_POSITION)
    let fresh = starts
    for (let count = 0; count < min && fresh.size > 0; count++) fresh = part(fresh, text, meter)
    const ends = new Set(fresh)
    for (let count = min; count < max && fresh.size > 0; count++) {
      fresh = part(fresh, text, meter).difference(ends)
      for (const end of fresh) ends.add(end)
    }
    return ends
  }
}
