import {
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  LineCounter,
  parseAllDocuments,
  type ScalarTag,
  stringify,
  type Tags,
} from 'yaml'
import { messageOf } from '../kube/errors.ts'
import { MAX_NESTING } from '../kube/json.ts'

/** How many values the aliases of one document may stand for. */
const MAX_ALIASED = 1_000_000

/** kubectl reads these as YAML 1.1 does: `defaultMode: 0644` is octal, and `yes` is true. */
const KUBECTL_SCALARS = [
  scalar('int', /^[-+]?0[0-7]+$/, (text) => Number.parseInt(text, 8)),
  scalar('bool', /^(?:[Yy]es|YES|[Oo]n|ON)$/, () => true),
  scalar('bool', /^(?:[Nn]o|NO|[Oo]ff|OFF)$/, () => false),
]

function scalar(type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag {
  return { tag: `tag:yaml.org,2002:${type}`, default: true, test, resolve }
}

/** The value of each document. No message quotes the text, which may hold a secret. */
export function parseYaml(text: string, name: string): unknown[] {
  const lineCounter = new LineCounter()
  const refuse = (offset: number, problem: string): never => {
    throw new Error(`${name}, line ${lineCounter.linePos(offset).line}: ${problem}`)
  }
  const documents = parseAllDocuments(text, {
    merge: true,
    prettyErrors: false,
    uniqueKeys: false,
    lineCounter,
    customTags: (usual: Tags): Tags => [...KUBECTL_SCALARS, ...usual],
  })
  return documents.map((document) => {
    for (const { code, pos, message } of document.errors) {
      const isTooDeep = code === 'RESOURCE_EXHAUSTION'
      refuse(pos[0], isTooDeep ? `is nested deeper than ${MAX_NESTING} levels` : message)
    }
    checkKeysAndAliases(document.contents, refuse)
    try {
      return document.toJS()
    } catch (cause) {
      throw new Error(`${name}: ${messageOf(cause)}`)
    }
  })
}

/**
 * In one walk. The library's own check of keys takes quadratic time, and its limit on aliases does
 * not count those of an empty list, which can double at each line.
 */
function checkKeysAndAliases(
  root: unknown,
  refuse: (offset: number, problem: string) => never,
): void {
  const sizes = new Map<string, number>()
  let aliased = 0
  const sizeOf = (node: unknown): number => {
    if (isPair(node)) return sizeOf(node.key) + sizeOf(node.value)
    if (!isNode(node)) return 0
    if (isAlias(node)) {
      const size = sizes.get(node.source) ?? 0
      aliased += size
      if (aliased <= MAX_ALIASED) return size
      return refuse(node.range?.[0] ?? 0, `its aliases stand for more than ${MAX_ALIASED} values`)
    }
    const seen = new Set<unknown>()
    for (const { key } of isMap(node) ? node.items : []) {
      if (!isScalar(key)) continue
      if (seen.has(key.value)) refuse(key.range?.[0] ?? 0, 'Map keys must be unique')
      seen.add(key.value)
    }
    const children: unknown[] = isCollection(node) ? node.items : []
    const size = children.reduce((sum: number, child) => sum + sizeOf(child), 1)
    if (node.anchor) sizes.set(node.anchor, size)
    return size
  }
  sizeOf(root)
}

/** YAML 1.1, as kubectl reads it, so that a string such as `on` or `010` is quoted. */
export function toYaml(objects: readonly object[]): string {
  return objects
    .map((object) =>
      stringify(object, {
        version: '1.1',
        compat: 'core',
        aliasDuplicateObjects: false,
        lineWidth: 0,
      }),
    )
    .join('---\n')
}
