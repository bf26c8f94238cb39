/** Finds the manifests in a folder. */
import { readdir, realpath, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { errorMessage, Failure, rejected } from '../kube/errors.ts'
import { findTemplate, isHidden, isManifestFile } from '../release/input/file-names.ts'

/**
 * The YAML and JSON files in a folder and below it, by name, without hidden entries. Symbolic links
 * are followed, and whatever they reach twice is taken once. Throws if there are no such files.
 */
export async function findManifests(folder: string): Promise<string[]> {
  const files: string[] = []
  try {
    for await (const file of walk(folder, new Set())) files.push(file)
  } catch (error) {
    if (error instanceof Failure) throw error
    throw rejected(`cannot read ${folder}: ${errorMessage(error)}`)
  }
  if (files.length === 0) throw rejected(`${folder} holds no .yaml, .yml or .json files`)
  return files
}

export async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false
}

async function* walk(path: string, seen: Set<string>): AsyncGenerator<string> {
  const isFile = !(await isFolder(path))
  if (isFile && !isManifestFile(path)) return
  const real = await realpath(path)
  if (seen.has(real)) return
  seen.add(real)
  if (isFile) return yield path
  const names = (await readdir(path)).filter((name) => !isHidden(name)).sort()
  const template = findTemplate(names)
  if (template)
    throw rejected(
      `${path} is ${template.kind}; run: ${template.command} ${path} | headroom wrap NAME -f -`,
    )
  for (const name of names) yield* walk(join(path, name), seen)
}
