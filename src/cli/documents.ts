/** Reads Kubernetes objects from YAML and JSON files, and remembers where each one came from. */
import { createReadStream } from 'node:fs'
import { errorMessage, rejected } from '../kube/errors.ts'
import { type FileObject, parseDocuments } from '../release/input/documents.ts'
import { InputBudget } from '../release/input/input-budget.ts'
import { findManifests, isFolder } from './manifest-files.ts'

const MAX_FILE_MIB = 64

export type { FileObject }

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
    objects.push(parseDocuments(await readText(file, name, size), name, budget))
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
