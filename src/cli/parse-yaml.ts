/** Parses YAML as kubectl does, with limits that keep a hostile file from exhausting the machine. */
import {
  type Alias,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  LineCounter,
  type Node,
  parseAllDocuments,
  type Scalar,
  type ScalarTag,
  type Tags,
  type YAMLMap,
} from 'yaml'
import { errorMessage, rejected } from '../kube/errors.ts'
import { MAX_NESTING } from '../kube/json.ts'

/** How much text a document's aliases may expand to. Nested aliases can make a small file enormous. */
const MAX_ALIASED_MIB = 4
/** The bytes that are counted for each node's punctuation, on top of its text. */
const NODE_WEIGHT = 8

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
    throw rejected(`${name}, line ${lineCounter.linePos(offset).line}: ${problem}`)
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
    expandAliases(document.contents, refuse)
    try {
      return document.toJS()
    } catch (cause) {
      throw rejected(`${name}: ${errorMessage(cause)}`)
    }
  })
}

/**
 * Puts each anchored node in the place of its aliases, and refuses a repeated key. The library would
 * take quadratic time for either, and its limit on aliases does not count those of an empty list.
 */
function expandAliases(root: unknown, refuse: (offset: number, problem: string) => never): void {
  const anchors = new Map<string, { node: Node; weight: number }>()
  let [weight, aliased] = [0, 0]

  const resolve = ({ source, range }: Alias): Node => {
    const anchor = anchors.get(source)
    if (!anchor) return refuse(range?.[0] ?? 0, 'an alias must come after the end of its anchor')
    weight += anchor.weight
    aliased += anchor.weight
    if (aliased <= MAX_ALIASED_MIB * 2 ** 20) return anchor.node
    return refuse(range?.[0] ?? 0, `its aliases expand to more than ${MAX_ALIASED_MIB} MiB`)
  }
  const expand = (node: unknown): unknown => {
    if (isAlias(node)) return resolve(node)
    if (isPair(node))
      return Object.assign(node, { key: expand(node.key), value: expand(node.value) })
    if (!isNode(node)) return node
    const repeated = isMap(node) ? findRepeatedKey(node) : undefined
    if (repeated) refuse(repeated.range?.[0] ?? 0, 'Map keys must be unique')

    const before = weight
    weight += NODE_WEIGHT + (isScalar(node) ? (node.source?.length ?? 0) : 0)
    if (node.anchor) anchors.delete(node.anchor)
    if (isCollection(node)) Object.assign(node, { items: node.items.map(expand) })
    if (node.anchor) anchors.set(node.anchor, { node, weight: weight - before })
    return node
  }
  expand(root)
}

function findRepeatedKey({ items }: YAMLMap): Scalar | undefined {
  const seen = new Set<unknown>()
  for (const { key } of items) {
    if (!isScalar(key)) continue
    if (seen.has(key.value)) return key
    seen.add(key.value)
  }
  return undefined
}
