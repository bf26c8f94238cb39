/** What a file's name says of it, in a folder on disk and in an artifact alike. */

const MANIFEST = /\.(?:ya?ml|json)$/i
const KUSTOMIZATIONS = ['kustomization.yaml', 'kustomization.yml', 'Kustomization']

export function isManifestFile(name: string): boolean {
  return MANIFEST.test(name)
}

export function isHidden(name: string): boolean {
  return name.startsWith('.')
}

/** The files of a kustomization or a chart are not what it deploys. `command` prints that. */
export function findTemplate(
  names: readonly string[],
): { kind: string; command: string } | undefined {
  if (names.some((name) => KUSTOMIZATIONS.includes(name)))
    return { kind: 'a kustomization', command: 'kustomize build' }
  if (names.includes('Chart.yaml'))
    return { kind: 'a Helm chart', command: 'helm template RELEASE' }
  return undefined
}
