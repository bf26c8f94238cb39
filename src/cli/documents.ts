/** Reads Kubernetes objects from YAML and JSON files, and remembers where each one came from. */
import { createReadStream } from 'node:fs'
import { errorMessage, rejected } from '../kube/errors.ts'
import {
  isLongInteger,
  isNestedTooDeep,
  isRecord,
  type JsonObject,
  MAX_NESTING,
} from '../kube/json.ts'
import { InputBudget } from './input-budget.ts'
import { findManifests, isFolder } from './manifest-files.ts'
import { parseJsonStream } from './parse-json.ts'
import { parseYaml } from './parse-yaml.ts'

const MAX_FILE_MIB = 64

/** One object of a file, with where to find it. */
export interface FileObject {
  /** As in `web.yaml, document 2`. */
  origin: string
  value: JsonObject
}

/** The objects in a YAML or JSON file, or in standard input for `-`. Lists are opened, and empty documents skipped. */
export function readDocuments(file: string, limitMiB = MAX_FILE_MIB): Promise<FileObject[]> {
  return readFiles([file], limitMiB)
}

/** Like {@link readDocuments}, but the path may also be a folder, whose files share the limit. */
export async function readManifests(path: string, limitMiB: number): Promise<FileObject[]> {
  if (path === '-' || !(await isFolder(path))) return readDocuments(path, limitMiB)
  return readFiles(await findManifests(path), limitMiB)
}

async function readFiles(files: string[], limitMiB: number): Promise<FileObject[]> {
  const budget = new InputBudget()
  const size: Size = { bytes: 0, limitMiB }
  const objects: FileObject[][] = []
  for (const file of files) {
    const name = file === '-' ? 'standard input' : file
    const text = await readText(file, name, size)
    const values = parseJsonStream(text, name, budget) ?? parseYaml(text, name, budget)
    const originOf = (index: number): string =>
      values.length > 1 ? `${name}, document ${index + 1}` : name
    objects.push(values.flatMap((value, index) => unwrap(value, originOf(index), budget)))
  }
  return objects.flat()
}

/** How much of an input has been read, over all its files. */
interface Size {
  bytes: number
  limitMiB: number
}

async function readText(file: string, name: string, size: Size): Promise<string> {
  const chunks: Buffer[] = []
  const subject = size.bytes > 0 ? 'with the files before it, it' : 'it'
  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
      size.bytes += chunk.length
      if (size.bytes > size.limitMiB * 2 ** 20)
        throw rejected(`${subject} is larger than ${size.limitMiB} MiB`)
      chunks.push(chunk)
    }
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks))
  } catch (error) {
    throw rejected(`cannot read ${name}: ${errorMessage(error)}`)
  }
}

function unwrap(value: unknown, origin: string, budget: InputBudget): FileObject[] {
  if (value === null || value === undefined) return []
  if (isNestedTooDeep(value))
    throw rejected(`${origin}: is nested deeper than ${MAX_NESTING} levels`)
  if (Array.isArray(value))
    return value.flatMap((item, index) => unwrap(item, `${origin}, item ${index + 1}`, budget))
  if (isLongInteger(value)) throw rejected(`${origin}: expected an object, but found a number`)
  if (!isRecord(value))
    throw rejected(
      `${origin}: expected an object, but found ${typeof value === 'string' ? 'plain text' : `a ${typeof value}`}`,
    )
  budget.addObject(origin)
  if (typeof value.kind !== 'string' || !value.kind.endsWith('List') || !('items' in value))
    return [{ origin, value }]
  // The items of a typed list, as the API server sends it, do not repeat their kind.
  const inherited =
    value.kind === 'List'
      ? {}
      : { apiVersion: value.apiVersion, kind: value.kind.slice(0, -'List'.length) }
  return unwrap(value.items, origin, budget).map((item) => ({
    ...item,
    value: { ...inherited, ...item.value },
  }))
}
