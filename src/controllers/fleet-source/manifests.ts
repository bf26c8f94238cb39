/** Makes of an artifact's files what `headroom wrap` makes of a folder that holds them. */
import type { Manifest } from '../../fleet/schema.ts'
import { errorMessage, rejected, shorten } from '../../kube/errors.ts'
import { quotePath } from '../../registry/archive.ts'
import { type Layer, readFiles } from '../../registry/artifact.ts'
import { type FileObject, parseDocuments } from '../../release/input/documents.ts'
import { findTemplate, isHidden, isManifestFile } from '../../release/input/file-names.ts'
import { InputBudget } from '../../release/input/input-budget.ts'
import { collectManifests } from '../../release/input/objects.ts'

/** A Worker has less memory than the command. A release of 16 MiB has about half as many. */
const MAX_VALUES = 1_000_000

/** A layer that is a plain file of another kind, such as a README, is not even fetched. */
export function isWorthFetching({ title, isArchive }: Layer): boolean {
  return isArchive || isManifestFile(title) || findTemplate(title.split('/')) !== undefined
}

/** Throws if the files are no release. */
export async function readManifests(
  layers: readonly Layer[],
  fetchLayer: (layer: Layer) => Promise<Uint8Array<ArrayBuffer>>,
  targetNamespace: string | undefined,
): Promise<Manifest[]> {
  const texts = new Map<string, string>()
  for await (const { path, layer, read } of readFiles(layers, fetchLayer)) {
    // What was pushed by name counts even if it is hidden, as does what `-f` names.
    const isBelowTitle = `${path}/`.startsWith(`${layer.title}/`)
    if (
      path
        .slice(isBelowTitle ? layer.title.length : 0)
        .split('/')
        .some(isHidden)
    )
      continue
    const template = findTemplate(path.split('/').slice(-1))
    if (template) {
      throw rejected(
        `${quotePath(path)} makes it ${template.kind}; push what ${template.command} prints instead`,
      )
    }
    if (!isManifestFile(path)) continue
    if (texts.has(path)) throw rejected(`it holds ${quotePath(path)} twice`)
    texts.set(path, decode(await read(), path))
  }
  if (texts.size === 0) throw rejected('it holds no .yaml, .yml or .json files')

  const budget = new InputBudget(MAX_VALUES)
  const documents: FileObject[][] = []
  for (const [path, text] of [...texts].sort(([a], [b]) => comparePaths(a, b)))
    documents.push(parseDocuments(text, shorten(path, 200), budget))
  // Whoever may push can already put a Secret where the registry's readers see it, so there is no flag.
  const manifests = collectManifests(documents.flat(), { targetNamespace, allowSecrets: true })
  if (manifests.length === 0) throw rejected('its files hold no objects')
  return manifests
}

function decode(bytes: ArrayBuffer, path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes)
  } catch (error) {
    throw rejected(`cannot read ${quotePath(path)} as UTF-8: ${errorMessage(error)}`)
  }
}

/** The order of a walk through folders, in which `a/z.yaml` comes before `a.yaml`. */
function comparePaths(first: string, second: string): number {
  return first.replaceAll('/', '\0') < second.replaceAll('/', '\0') ? -1 : 1
}
