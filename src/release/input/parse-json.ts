/** Parses one JSON value, or several in a row as kubectl accepts them, after checking that they fit. */
import { rejected } from '../../kube/errors.ts'
import { MAX_NESTING, parseExactJson } from '../../kube/json.ts'
import type { InputBudget } from './input-budget.ts'

/** Undefined unless the text is nothing but JSON objects and arrays. It may then still be YAML. */
export function parseJsonStream(
  text: string,
  name: string,
  budget: InputBudget,
): unknown[] | undefined {
  const outline = measure(text)
  if (!outline) return undefined
  // The margin leaves the exact limit to the check that names the object.
  if (outline.deepest > 2 * MAX_NESTING)
    throw rejected(`${name}: is nested deeper than ${MAX_NESTING} levels`)
  budget.addValues(outline.values, name)
  const roots: unknown[] = []
  for (const [index, end] of outline.ends.entries()) {
    const root = parseExactJson(text.slice(outline.ends[index - 1] ?? 0, end))
    if (root === undefined) {
      budget.addValues(-outline.values, name)
      return undefined
    }
    roots.push(root)
  }
  return roots
}

interface Outline {
  /** The offset after each outermost value. */
  ends: number[]
  /** About how many values there are. An empty list or map counts twice. */
  values: number
  deepest: number
}

/** Follows the brackets and quotes alone, so text that passes may still be no JSON. */
function measure(text: string): Outline | undefined {
  const outline: Outline = { ends: [], values: 0, deepest: 0 }
  let depth = 0
  for (let at = 0; at < text.length; at++) {
    const character = text.charAt(at)
    if (character === '{' || character === '[') {
      outline.values++
      outline.deepest = Math.max(outline.deepest, ++depth)
    } else if (depth === 0) {
      if (!' \t\r\n'.includes(character)) return undefined
    } else if (character === '}' || character === ']') {
      if (--depth === 0) outline.ends.push(at + 1)
    } else if (character === ',') outline.values++
    else if (character === '"') at = findClosingQuote(text, at)
  }
  return depth === 0 ? outline : undefined
}

function findClosingQuote(text: string, opening: number): number {
  let at = opening + 1
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1
  return at
}
