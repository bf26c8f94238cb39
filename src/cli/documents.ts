/** Reads Kubernetes objects from YAML and JSON files, and remembers where each one came from. */
import { createReadStream } from 'node:fs'
import { errorMessage, rejected } from '../kube/errors.ts'
import { isNestedTooDeep, isRecord, type JsonObject, MAX_NESTING } from '../kube/json.ts'
import { parseYaml } from './parse-yaml.ts'

const MAX_FILE_MIB = 64

/** One object of a file, with where to find it. */
export interface FileObject {
  /** As in `web.yaml, document 2`. */
  origin: string
  value: JsonObject
}

/** The objects in a YAML or JSON file, or in standard input for `-`. Lists are opened, and empty documents skipped. */
export async function readDocuments(file: string, limitMiB = MAX_FILE_MIB): Promise<FileObject[]> {
  const name = file === '-' ? 'standard input' : file
  const values = parse(await readText(file, name, limitMiB), name)
  return values.flatMap((value, index) =>
    unwrap(value, values.length > 1 ? `${name}, document ${index + 1}` : name),
  )
}

async function readText(file: string, name: string, limitMiB: number): Promise<string> {
  const chunks: Buffer[] = []
  let size = 0
  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
      size += chunk.length
      if (size > limitMiB * 2 ** 20) throw rejected(`it is larger than ${limitMiB} MiB`)
      chunks.push(chunk)
    }
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks))
  } catch (error) {
    throw rejected(`cannot read ${name}: ${errorMessage(error)}`)
  }
}

function parse(text: string, name: string): unknown[] {
  // JSON is YAML too, but a large dump parses a hundred times faster this way.
  try {
    return [JSON.parse(text)]
  } catch {
    return parseYaml(text.replace(/\r\n?/g, '\n'), name)
  }
}

function unwrap(value: unknown, origin: string): FileObject[] {
  if (value === null || value === undefined) return []
  if (isNestedTooDeep(value))
    throw rejected(`${origin}: is nested deeper than ${MAX_NESTING} levels`)
  if (Array.isArray(value))
    return value.flatMap((item, index) => unwrap(item, `${origin}, item ${index + 1}`))
  if (!isRecord(value))
    throw rejected(
      `${origin}: expected an object, but found ${typeof value === 'string' ? 'plain text' : `a ${typeof value}`}`,
    )
  if (typeof value.kind !== 'string' || !value.kind.endsWith('List') || !('items' in value))
    return [{ origin, value }]
  // The items of a typed list, as the API server sends it, do not repeat their kind.
  const inherited =
    value.kind === 'List'
      ? {}
      : { apiVersion: value.apiVersion, kind: value.kind.slice(0, -'List'.length) }
  return unwrap(value.items, origin).map((item) => ({
    ...item,
    value: { ...inherited, ...item.value },
  }))
}
