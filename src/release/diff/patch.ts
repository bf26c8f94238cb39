/** Writes one change as a unified diff of YAML, with Secrets masked. */
import { formatPatch, OMIT_HEADERS, type StructuredPatchHunk, structuredPatch } from 'diff'
import { DUMP_SCHEMA, dump, intYaml11Tag } from 'js-yaml'
import type { Manifest } from '../../fleet/schema.ts'
import { isLongInteger, parseExactJson, sortedJson } from '../../kube/json.ts'
import type { Change } from './changes.ts'
import { maskSecret } from './mask.ts'
import { toManifest } from './renderer.ts'

const CONTEXT = 3
/** An edit of up to this many lines is always found, however much effort has been spent. */
const SMALL_EDIT = 100

/** Prints a long integer as its digits. */
export const exactInteger: typeof intYaml11Tag = {
  ...intYaml11Tag,
  identify: (value) => isLongInteger(value) || intYaml11Tag.identify(value),
  represent: (value) => JSON.stringify(value),
}
const schema = DUMP_SCHEMA.withTags(exactInteger)

/** Finding the shortest edit takes the square of its length in steps. All patches share one supply. */
export interface Effort {
  steps: number
}

/** The hunks, without file names. They hold no character that could steer a terminal or reorder text. */
export function writePatch(change: Change, effort: Effort): string {
  const [before, after] = [change.before, change.after].map((one) => one && toManifest(one))
  const old = before ? toYaml(maskSecret(before, after, 'before')) : ''
  const next = after ? toYaml(maskSecret(after, before, 'after')) : ''
  const hunks = (old && next && findHunks(old, next, effort)) || [replaceAll(old, next)]
  const files = { oldFileName: '', newFileName: '', oldHeader: '', newHeader: '' }
  return formatPatch({ ...files, hunks }, OMIT_HEADERS).replace(
    /[^\P{Cc}\n\t]|[\p{Bidi_Control}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

function toYaml(object: Manifest): string {
  const sorted = parseExactJson(sortedJson(object))
  return dump(sorted, { schema, lineWidth: -1, seqNoIndent: true, quoteStyle: 'double' })
}

/** Undefined if the edit is too long to search for. One object may use half of the effort that is left. */
function findHunks(old: string, next: string, effort: Effort): StructuredPatchHunk[] | undefined {
  const maxEditLength = Math.max(SMALL_EDIT, Math.floor(Math.sqrt(effort.steps / 2)))
  const patch = structuredPatch('', '', old, next, '', '', { context: CONTEXT, maxEditLength })
  const edits = patch?.hunks.flatMap(({ lines }) => lines).filter((line) => line[0] !== ' ').length
  effort.steps = Math.max(0, effort.steps - (edits ?? maxEditLength) ** 2)
  return patch?.hunks
}

function replaceAll(old: string, next: string): StructuredPatchHunk {
  const mark = (text: string, sign: string): string[] =>
    text
      .split('\n')
      .slice(0, -1)
      .map((line) => sign + line)
  const [removed, added] = [mark(old, '-'), mark(next, '+')]
  return {
    oldStart: 1,
    oldLines: removed.length,
    newStart: 1,
    newLines: added.length,
    lines: [...removed, ...added],
  }
}
