import { kubeFleet } from '../../src/controllers/kubefleet/index.ts'
import { DumpReader } from '../../src/kube/dump.ts'
import { mergePatch } from '../../src/kube/json.ts'
import { LATEST, objectsOf } from '../rig/kubefleet-objects.ts'
import { generateWork, isServing, reportOn } from '../rig/work-generator.ts'

export const START = Date.parse('2026-01-01T00:00:00Z')
const stampOf = (time) => `${new Date(time).toISOString().slice(0, 19)}Z`

/** One placement on a hub that is a list of objects, with a clock that moves only when told to. */
export function hubWith(options = {}, namespace = undefined) {
  const make = objectsOf('web', namespace)
  const find = (name) => hub.objects.find((object) => object.metadata.name === name)
  const change = (object, patch) => {
    const { metadata } = Object.assign(object, mergePatch(object, patch))
    metadata.resourceVersion = String(Number(metadata.resourceVersion) + 1)
    if (patch.spec || patch.metadata?.deletionTimestamp) metadata.generation++
    if (metadata.deletionTimestamp && !metadata.finalizers?.length) hub.remove(metadata.name)
  }
  const erase = (object) => change(object, { metadata: { deletionTimestamp: stampOf(hub.now) } })
  const bindings = () => hub.objects.filter(({ kind }) => kind.endsWith('Binding'))
  const perform = ({ verb, name, version, body, events = [] }) => {
    if (find(name).metadata.resourceVersion !== version) throw new Error(`${name} written twice`)
    if (verb === 'delete') erase(find(name))
    else change(find(name), body)
    hub.events.push(...events)
  }
  const report = () =>
    bindings().filter((binding) => {
      const patch = generateWork(binding, hub.fateOf(binding), hub.now)
      if (patch) change(binding, patch)
      return patch
    }).length
  let latest = 0

  const hub = {
    ...make,
    now: START,
    objects: [],
    events: [],
    /** The moves of each step that had any. */
    waves: [],
    /** The fewest clusters that served after any move. */
    trough: Infinity,
    fateOf: () => 'available',
    add(...objects) {
      for (const { metadata, ...object } of objects) {
        const given = { uid: metadata.name, resourceVersion: '1', generation: 1 }
        hub.objects.push({ ...object, metadata: { ...given, ...metadata } })
      }
    },
    remove(name) {
      hub.objects = hub.objects.filter((object) => object.metadata.name !== name)
    },
    edit: (name, patch) => change(find(name), patch),
    at: (cluster, suffix = undefined) => find(make.bindingName(cluster, suffix)),
    /** Adds bindings that are Bound to the first snapshot, stamped, and reported on. */
    bound(clusters, state = 'available', spec = {}) {
      for (const cluster of clusters) {
        hub.add(make.binding(cluster, { index: 0, ...spec }))
        const binding = hub.objects.at(-1)
        const reported = reportOn(binding, state, hub.now)
        const started = { ...reported[0], type: 'RolloutStarted', status: 'True' }
        binding.status = { conditions: [started, ...reported] }
      }
    },
    schedule: (...clusters) => hub.add(...clusters.map((cluster) => make.binding(cluster))),
    unschedule(...clusters) {
      for (const cluster of clusters) change(hub.at(cluster), { spec: { state: 'Unscheduled' } })
    },
    /** Deletes bindings that a finalizer then holds. */
    evict(...clusters) {
      for (const cluster of clusters) {
        change(hub.at(cluster), { metadata: { finalizers: ['example.com/hold'] } })
        erase(hub.at(cluster))
      }
    },
    release(content = {}) {
      hub.edit(make.snapshotName(latest), { metadata: { labels: { [LATEST]: 'false' } } })
      hub.add(make.snapshot(++latest, content))
    },
    wait(seconds) {
      hub.now += seconds * 1000
    },
    async subjects() {
      const cluster = new DumpReader(hub.objects.map((value) => ({ origin: 'hub', value })))
      const groups = await kubeFleet.read({ cluster, now: hub.now }, {})
      return (await Promise.all(groups.map((group) => group.load()))).flat()
    },
    async plan(turn = {}) {
      const subject = (await hub.subjects()).find(({ name }) => name === 'web')
      const given = { now: hub.now, granted: [], refused: [], rejected: [], seed: 'seed' }
      return kubeFleet.step(subject, { ...given, ...turn })
    },
    /** Lets Headroom and the work generator take turns until neither writes. Returns the ledger. */
    async settle() {
      for (let turn = 0; turn < 500; turn++) {
        const { ledger, moves = [], upkeep = [], status } = await hub.plan()
        const writes = [...moves.map(({ write }) => write), ...upkeep]
        if (writes.length === 0 && status) writes.push(status)
        writes.forEach(perform)
        if (moves.length > 0) {
          hub.waves.push(moves.map(({ move }) => `${move.action} ${move.member}`))
          hub.trough = Math.min(hub.trough, bindings().filter(isServing).length)
        }
        if (writes.length + report() === 0) return ledger
      }
      throw new Error('the hub never came to rest')
    },
  }
  hub.add(make.placement(options), make.snapshot(0))
  return hub
}
