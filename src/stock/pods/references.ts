/** The Secrets and ConfigMaps that a pod cannot start without. */
import type { PodSpec, ReferenceField } from '../schema/index.ts'
import { editContainers, listContainers } from '../template-fixes.ts'

export interface Reference {
  kind: 'Secret' | 'ConfigMap'
  name: string
  /** The keys that it names. None if it takes all that there are. */
  keys: string[]
  use: 'variables' | 'files'
}
type Named = Pick<Reference, 'kind' | 'name'>

export function listReferences(spec: PodSpec): Reference[] {
  const refer = (
    use: Reference['use'],
    secret?: ReferenceField,
    configMap?: ReferenceField,
  ): Reference[] => {
    const field = secret ?? configMap
    const name = field?.name ?? field?.secretName
    if (!field || !name || field.optional) return []
    const keys = field.key ? [field.key] : (field.items ?? []).map(({ key }) => key)
    return [{ kind: secret ? 'Secret' : 'ConfigMap', name, keys, use }]
  }
  return [
    ...spec.volumes
      .flatMap((volume) => volume.projected?.sources ?? volume)
      .flatMap(({ secret, configMap }) => refer('files', secret, configMap)),
    ...listContainers(spec).flatMap(({ env, envFrom }) => [
      ...env.flatMap(({ valueFrom }) =>
        refer('variables', valueFrom?.secretKeyRef, valueFrom?.configMapKeyRef),
      ),
      ...envFrom.flatMap(({ secretRef, configMapRef }) =>
        refer('variables', secretRef, configMapRef),
      ),
    ]),
  ]
}

export function listReferencesTo(spec: PodSpec, { kind, name }: Named): Reference[] {
  return listReferences(spec).filter((one) => one.kind === kind && one.name === name)
}

/** A strategic merge that makes the references to it optional: all, or those that name one key. */
export function markOptional(
  spec: PodSpec,
  { kind, name }: Named,
  key?: string,
): object | undefined {
  const isTo = (field?: ReferenceField): boolean =>
    (field?.name ?? field?.secretName) === name &&
    (!key || field?.key === key || Boolean(field?.items?.some((item) => item.key === key)))
  const [source, whole, keyed] =
    kind === 'Secret'
      ? (['secret', 'secretRef', 'secretKeyRef'] as const)
      : (['configMap', 'configMapRef', 'configMapKeyRef'] as const)
  // A list with no merge key is replaced whole, so the items that stay are repeated.
  const markAll = <F extends string>(
    items: { [_ in F]?: ReferenceField }[],
    field: F,
  ): object[] | undefined =>
    items.some((item) => isTo(item[field]))
      ? items.map((item) =>
          isTo(item[field]) ? { ...item, [field]: { ...item[field], optional: true } } : item,
        )
      : undefined

  const volumes = spec.volumes.flatMap((volume): object[] => {
    const sources = markAll(volume.projected?.sources ?? [], source)
    if (sources) return [{ name: volume.name, projected: { sources } }]
    return isTo(volume[source]) ? [{ name: volume.name, [source]: { optional: true } }] : []
  })
  const containers = editContainers(spec, (container) => {
    const env = container.env
      .filter(({ valueFrom }) => isTo(valueFrom?.[keyed]))
      .map((variable) => ({ name: variable.name, valueFrom: { [keyed]: { optional: true } } }))
    const envFrom = markAll(container.envFrom, whole)
    return env.length > 0 ? { env, envFrom } : envFrom && { envFrom }
  })
  return volumes.length > 0 ? { ...containers, volumes } : containers
}
