/**
 * Parses YAML as kubectl does. The parser's events take many times the memory of their text, so a file
 * is parsed one document at a time, and a large List one item at a time.
 */
import { parseEvents, YAMLException } from 'js-yaml'
import { rejected } from '../../kube/errors.ts'
import { isRecord, MAX_NESTING } from '../../kube/json.ts'
import type { InputBudget } from './input-budget.ts'
import { type Parsed, ValueBuilder } from './yaml-values.ts'

/** Punctuation that can start a node. Counting it bounds the events before any is made. */
const MARK = /[,[{]|[-:?]\s|\n\.\.\./g
const MAX_MARKS = 500_000
/** How much text one stretch may cost in repeated parsing, to mend it. */
const MAX_REPARSED = 32 * 2 ** 20

const DOCUMENT_START = /(?<![^\n])(?:%.*\n){0,4}---\s/g
/** The `items` of a List in block style, up to its first item. The group is that item's indentation. */
const ITEMS = /(?<![^\n])items:(?:[ \t]*(?:#.*)?\n)+(?=( *)-\s)/

/** A part of a file that is YAML by itself. */
interface Stretch {
  name: string
  file: string
  start: number
  end: number
}

/** The value of each document. No message quotes the text, which may hold a secret. */
export function parseYaml(text: string, name: string, budget: InputBudget): unknown[] {
  // kubectl ends every line with a line feed, the last one too. Where files were joined into one
  // stream, each may have brought its byte order mark.
  const file =
    text.replace(/\r\n?/g, '\n').replaceAll('\n\uFEFF', '\n') +
    (/[\r\n]/.test(text.slice(-1)) ? '' : '\n')
  const values: unknown[] = []
  for (const document of split({ name, file, start: 0, end: file.length }, DOCUMENT_START)) {
    const builder = new ValueBuilder(name, budget)
    const isLarge = isTooLarge(textOf(document))
    for (const value of isLarge ? [readList(document, builder)] : builder.build(parse(document)))
      values.push(value)
  }
  return values
}

/** Reads the fields before `items`, then each item, then the fields after it. */
function readList(document: Stretch, builder: ValueBuilder): unknown {
  const match = ITEMS.exec(textOf(document))
  if (!match) throw tooLarge(document)
  const [heading, indent] = match
  const read = (stretch: Stretch): unknown => {
    if (isTooLarge(textOf(stretch))) throw tooLarge(stretch)
    const [value, ...others] = builder.build(parse(stretch))
    if (others.length > 0) throw tooLarge(document)
    return value ?? {}
  }
  const start = document.start + match.index + heading.length
  const length = textOf({ ...document, start }).search(/(?<=\n)(?![\s#]|-\s)/)
  const end = start + length

  const before = read({ ...document, end: start })
  const itemStart = new RegExp(`(?<![^\\n])${indent}-\\s`, 'g')
  const items = Array.from(split({ ...document, start, end }, itemStart), read).flat()
  const after = read({ ...document, start: end })
  if (!isRecord(before) || !isRecord(after)) throw tooLarge(document)
  return { ...before, items, ...after }
}

/** Cuts a stretch before each match. */
function* split(whole: Stretch, boundary: RegExp): Generator<Stretch> {
  let { start } = whole
  for (const { index } of textOf(whole).matchAll(boundary)) {
    const end = whole.start + index
    if (end > start) yield { ...whole, start, end }
    start = end
  }
  yield { ...whole, start }
}

function parse(stretch: Stretch): Parsed {
  let text = textOf(stretch)
  const locate = (offset: number): string => nameLine(stretch, text.slice(0, offset))
  for (let reparsed = 0; ; reparsed += text.length) {
    try {
      // The margin leaves the exact limit to the check that JSON goes through as well.
      return { text, events: parseEvents(text, { maxDepth: 2 * MAX_NESTING }), locate }
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error
      const { reason, mark: { position = 0 } = {} } = error
      const mended = reparsed < MAX_REPARSED ? mend(text, reason, position) : undefined
      const isTooDeep = reason.includes('maxDepth')
      // The parser quotes a tag that it cannot read, which may be a password that starts with `!`.
      const unquoted = reason.replace(/^(.*?\btag\b.*?)(?:: | ").*/s, '$1')
      const problem = isTooDeep ? `is nested deeper than ${MAX_NESTING} levels` : unquoted
      if (mended === undefined) throw rejected(`${locate(position)}: ${problem}`)
      text = mended
    }
  }
}

/** Rewrites what kubectl accepts and the parser refuses, keeping each line's number. Undefined for a real error. */
function mend(text: string, reason: string, position: number): string | undefined {
  const [before, after] = [text.slice(0, position), text.slice(position)]
  if (reason === 'deficient indentation' && after !== '') {
    const line = before.lastIndexOf('\n') + 1
    // The parser takes a tab before or inside brackets, as in `a:\t[b]`, for indentation.
    const tab = before.lastIndexOf('\t')
    if (tab >= line) return `${text.slice(0, tab)} ${text.slice(tab + 1)}`
    // Charts indent a line inside brackets or quotes too little. Leading spaces mean nothing there.
    return text.slice(0, line) + ' '.repeat(32) + text.slice(line)
  }
  // A bare dash in brackets, as in `[apply, -f, -]`.
  if (reason.startsWith('missed comma') && /^-[,\]}]/.test(after))
    return `${before}"-"${after.slice(1)}`
  // A comment with no space before it, as in `"1.0"# pinned`.
  if (after.startsWith('#') && /["'\]}]/.test(before.slice(-1))) return `${before} ${after}`
  return undefined
}

function textOf({ file, start, end }: Stretch): string {
  return file.slice(start, end)
}

function isTooLarge(text: string): boolean {
  return text.length > MAX_MARKS && !text.matchAll(MARK).drop(MAX_MARKS).next().done
}

function tooLarge(stretch: Stretch): Error {
  const limit = MAX_MARKS.toLocaleString('en')
  return rejected(
    `${nameLine(stretch, '')}: this is not valid JSON, and too large for one YAML document ` +
      `(more than about ${limit} keys and items); split it, or give it as JSON`,
  )
}

/** Names the line that follows `passed`, which is the beginning of the stretch. */
function nameLine({ name, file, start }: Stretch, passed: string): string {
  return `${name}, line ${countLines(file.slice(0, start)) + countLines(passed) + 1}`
}

function countLines(text: string): number {
  let count = 0
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++
  return count
}
