/** Reads what bears on stock objects, from a cluster or a dump. It only lists, and of Secrets only metadata. */
import { describeIssues, toFailure } from '../kube/errors.ts'
import { objectSchema } from '../kube/object.ts'
import { isLive, type Query, type Reader } from '../kube/reader.ts'
import { CONFIG_MAPS, SECRETS } from '../kube/resources.ts'
import { listReferences } from './pods/references.ts'
import { SCALE_UP_REASONS } from './pods/scheduling.ts'
import { isActive, listStatuses } from './pods/state.ts'
import { type ListName, RESOURCES } from './resources.ts'
import { type Lists, type Pod, SCHEMAS } from './schema/index.ts'
import { type Reading, referenceKey } from './view.ts'

/** Most events tell of routine. */
const EVENT_FIELDS = ['type=Warning', ...SCALE_UP_REASONS.map((reason) => `reason=${reason}`)]
/** Kubernetes puts it in every namespace by itself, a moment after the namespace is made. */
const ROOT_CA = 'kube-root-ca.crt'
/** Past this many, the kubelet's own reports have to do. */
const MOST_LOOKUPS = 50

/** An object that fails its schema is left out, and named in `malformed`. */
export async function readCluster(
  reader: Reader,
  namespace: string | undefined,
): Promise<Reading & { malformed: Malformed[] }> {
  const gaps: Reading['gaps'] = {}
  const malformed: Malformed[] = []
  const read = async (list: ListName): Promise<unknown[]> => {
    const scope = RESOURCES[list].namespaced ? namespace : undefined
    const hints = list === 'events' && isLive(reader) ? EVENT_FIELDS : [undefined]
    try {
      const pages = hints.map((fields) =>
        listValid(reader, list, { namespace: scope, fields }, malformed),
      )
      const items = (await Promise.all(pages)).flat()
      // Whoever made a dump may not have asked for this kind.
      if (!isLive(reader) && items.length === 0) gaps[list] = {}
      return items
    } catch (error) {
      gaps[list] = { failure: toFailure(error) }
      return []
    }
  }
  const names = Object.keys(RESOURCES) as ListName[]
  const lists = Object.fromEntries(
    await Promise.all(names.map(async (name) => [name, await read(name)])),
  ) as Lists
  if (!isLive(reader))
    return { lists, gaps, malformed, tenants: namespace ? undefined : lists.pods.filter(isActive) }

  const [exists, tenants] = await Promise.all([
    lookUpReferences(reader, lists.pods),
    namespace ? readTenants(reader, lists.pods) : lists.pods.filter(isActive),
  ])
  return { lists, gaps, malformed, exists, tenants }
}

export interface Malformed {
  list: ListName
  name?: string
  problem: string
}

async function listValid(
  reader: Reader,
  list: ListName,
  query: Query,
  malformed: Malformed[],
): Promise<unknown[]> {
  const resource = RESOURCES[list]
  const items = await reader.list(resource, query, (item) => {
    const { data, error } = SCHEMAS[list].safeParse(item)
    if (!error) return [data]
    const { name, namespace } = objectSchema.safeParse(item).data?.metadata ?? {}
    const path = [namespace, name].filter(Boolean).join('/')
    malformed.push({ list, name, problem: `${resource.kind} ${path}: ${describeIssues(error)}` })
    return []
  })
  return items.flat()
}

/** Asks for the metadata of each Secret and ConfigMap that a waiting pod needs. A refusal leaves it unknown. */
async function lookUpReferences(reader: Reader, pods: Pod[]): Promise<Map<string, boolean>> {
  const isWaiting = (pod: Pod): boolean =>
    pod.status.phase === 'Pending' ||
    listStatuses(pod).some(({ state }) => state.waiting?.reason === 'CreateContainerConfigError')
  const wanted = new Map(
    pods
      .filter((pod) => pod.spec.nodeName && isActive(pod) && isWaiting(pod))
      .flatMap(({ metadata: { namespace }, spec }) =>
        listReferences(spec)
          .filter(({ name }) => name !== ROOT_CA)
          .map(
            ({ kind, name }) =>
              [referenceKey(kind, namespace, name), { kind, namespace, name }] as const,
          ),
      ),
  )
  const answers = [...wanted].slice(0, MOST_LOOKUPS).map(async ([key, { kind, ...query }]) => {
    const resource = kind === 'Secret' ? SECRETS : CONFIG_MAPS
    const found = await reader
      .list(resource, { ...query, metadataOnly: true }, () => true)
      .catch(() => undefined)
    return found ? [[key, found.length > 0] as const] : []
  })
  return new Map((await Promise.all(answers)).flat())
}

/** Only to say how much room the nodes have left, so it is read only if some pod lacks room. */
async function readTenants(reader: Reader, pods: Pod[]): Promise<Pod[] | undefined> {
  const lacksRoom = pods.some(({ status }) =>
    status.conditions.some(({ message }) => message?.includes('Insufficient ')),
  )
  if (!lacksRoom) return undefined
  const query = { fields: 'status.phase!=Succeeded,status.phase!=Failed' }
  return reader
    .list(RESOURCES.pods, query, (item) => SCHEMAS.pods.parse(item))
    .catch(() => undefined)
}
