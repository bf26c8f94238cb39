/**
 * Restarts the pods that a ConfigMap selects, a few at a time, from a scheduled moment on. It only
 * deletes them: their ReplicaSet makes the new ones. docs/controllers.md goes through this file.
 */
import {
  type Amount,
  annotationSettings,
  type Blocked,
  type ControllerName,
  deletionRequestedAt,
  type Group,
  hasLabel,
  invalidSpec,
  isFinished,
  type KubeObject,
  kubectl,
  type LoadedObject,
  type Member,
  type Observation,
  type Observed,
  type Owner,
  objectSchema,
  PODS,
  type Pod,
  parseTime,
  perNamespace,
  podSchema,
  type Resource,
  type RolloutController,
  type RolloutGate,
  readReadiness,
  rejected,
  remove,
  type Selection,
  type Sources,
  settingField,
  strings,
  timestamp,
  toFailure,
} from '../../src/engine/contract/index.ts'

const CONFIG_MAPS: Resource = { ...PODS, kind: 'ConfigMap', plural: 'configmaps' }
const OPTED_IN = hasLabel('example.com/restart')
const SETTINGS = annotationSettings('max-unavailable')

interface Restart extends LoadedObject {
  owner: Owner
  data: Record<string, string>
  pods: Pod[]
}

interface RestartSpec {
  replicas: number
  restartAt: number
  maxUnavailable: Amount
}

async function read({ cluster }: Sources, selection: Selection): Promise<Group<Restart>[]> {
  const query = { ...selection, selector: OPTED_IN }
  const configMaps = await cluster.list(CONFIG_MAPS, query, (item) => objectSchema.parse(item))
  const list = ({ metadata }: KubeObject) => ({
    kind: CONFIG_MAPS.kind,
    namespace: metadata.namespace,
    name: metadata.name,
    owner: { resource: CONFIG_MAPS, metadata },
    // No other controller acts on these, so they need no entry under `manage`.
    ours: true,
  })
  const load = async (namespace: string, owners: KubeObject[]): Promise<Restart[]> => {
    const query = { namespace, selector: hasLabel('app') }
    const all = await cluster.list(PODS, query, (item) => podSchema.parse(item))
    return owners.map((owner) => {
      const pods = all.filter(
        (pod) => pod.metadata.labels?.app === owner.metadata.name && !isFinished(pod),
      )
      const versions = new Map(pods.map(({ metadata: pod }) => [pod.name, pod.resourceVersion]))
      return { ...list(owner), data: strings.parse(owner.data ?? {}), pods, versions }
    })
  }
  return perNamespace(configMaps, { list, load })
}

function parse({ owner, data }: Restart): RestartSpec | Blocked {
  const details = { noun: 'pods' }
  const settings = SETTINGS.safeParse(owner.metadata.annotations)
  if (!settings.success) return invalidSpec(owner, toFailure(settings.error), details)
  if (!/^[1-9]\d{0,3}$/.test(data.replicas ?? ''))
    return invalidSpec(owner, rejected('data.replicas: must be from 1 to 9999'), details)
  // Date.parse alone would take "1" for a date.
  const restartAt = parseTime(data.restartAt)
  if (restartAt === undefined || timestamp(restartAt) !== data.restartAt)
    return invalidSpec(owner, rejected('data.restartAt: must be as 2030-01-01T02:00:00Z'), details)
  const maxUnavailable = settings.data['max-unavailable'] ?? 1
  return { replicas: Number(data.replicas), restartAt, maxUnavailable }
}

function observe({ pods }: Restart, spec: RestartSpec): Observation {
  const members = pods.map((pod) => toMember(pod, spec.restartAt))
  return {
    members,
    policy: {
      // A count of the pods alone would fall with each delete, and take the floor down with it.
      // `replicas` alone would make any further pod an excess, to be deleted again and again.
      target: Math.max(spec.replicas, members.filter(({ health }) => health !== 'leaving').length),
      maxUnavailable: spec.maxUnavailable,
      rounding: 'up',
      // Under `replace` the budget would expect us to create the new pod. To us, a restart is one
      // move, and there are no candidates to add.
      update: 'in-place',
      spares: [],
      revision: timestamp(spec.restartAt),
      deletionTimeout: 600_000,
      noun: 'pod',
      outcome: 'restarted',
    },
  }
}

function toMember(pod: Pod, restartAt: number): Member {
  const { ready, since, hasServed, fault } = readReadiness(pod)
  const createdAt = parseTime(pod.metadata.creationTimestamp) ?? 0
  const deletedAt = deletionRequestedAt(pod.metadata)
  const health = ready ? 'serving' : fault ? 'down' : 'starting'
  return {
    id: pod.metadata.name,
    standing: createdAt < restartAt ? 'outdated' : 'current',
    health: deletedAt === undefined ? health : 'leaving',
    since: deletedAt ?? since,
    changedAt: createdAt,
    hasServed,
    detail: fault,
  }
}

const schedule: RolloutGate<Observed<Restart, RestartSpec, Observation>> = {
  passesRollback: false,
  holds: (_pod, { spec, now }) =>
    now < spec.restartAt ? { cause: { type: 'Scheduled' }, until: spec.restartAt } : undefined,
}

export const restart: RolloutController<Restart, RestartSpec> = {
  // A controller that is listed in src/protocol/names.ts needs no cast.
  name: 'restart' as ControllerName,
  kinds: [],
  needs: () => [
    { resource: CONFIG_MAPS, verbs: ['list', 'watch', 'patch'], watchOnly: OPTED_IN },
    { resource: PODS, verbs: ['list', 'watch', 'delete'], watchOnly: hasLabel('app') },
  ],
  // A ConfigMap has no `status`.
  statusFormat: { annotation: 'example.com/restart-status' },
  read,
  parse,
  observe,
  gates: [schedule],
  write({ object }, { member }) {
    const pod = object.pods.find(({ metadata }) => metadata.name === member)
    return pod && remove(PODS, pod.metadata)
  },
  remedies({ object }, member) {
    const pod = object.pods.find(({ metadata }) => metadata.name === member)
    return {
      RepairMember: pod && { command: kubectl('describe', { resource: PODS, ...pod }) },
      LowerTarget: { field: 'data.replicas' },
      RaiseMaxUnavailable: { field: settingField('max-unavailable') },
    }
  },
}
