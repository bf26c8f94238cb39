import { sandboxDisruption } from '../../src/controllers/sandbox-disruption/index.ts'
import { DumpReader } from '../../src/kube/dump.ts'
import { mergePatch } from '../../src/kube/json.ts'
import { upstreamWrites } from '../rig/agent-sandbox-rules.ts'

const START = Date.parse('2030-01-01T00:00:00Z')
const EXTENSIONS = 'extensions.agents.x-k8s.io/v1beta1'
const LISTS = {
  templates: 'SandboxTemplate',
  pools: 'SandboxWarmPool',
  claims: 'SandboxClaim',
  sandboxes: 'Sandbox',
  pods: 'Pod',
  nodes: 'Node',
}

export const settings = (values) =>
  Object.fromEntries(
    Object.entries(values).map(([name, value]) => [`kube-headroom.dev/${name}`, value]),
  )

/** One namespace in memory, with conditional writes, upstream's rules, and a clock moved by hand. */
export function createWorld({ cap = undefined } = {}) {
  const objects = new Map()
  let version = 0
  const store = (object) => {
    const stored = mergePatch(object, { metadata: { resourceVersion: String(++version) } })
    const { name, deletionTimestamp, finalizers } = stored.metadata
    if (deletionTimestamp && !finalizers?.length) objects.delete(`${object.kind}/${name}`)
    else objects.set(`${object.kind}/${name}`, stored)
  }
  const dump = () => new DumpReader([...objects.values()].map((value) => ({ origin: '', value })))

  const world = {
    now: START,
    events: [],
    /** The kinds to which the API server refuses every write. */
    refuses: [],
    get: (kind, name) => objects.get(`${kind}/${name}`),
    all: (kind) => [...objects.values()].filter((object) => object.kind === kind),
    pdb: () => world.get('PodDisruptionBudget', 'sandbox-highly-available'),
    add: (object) =>
      store(mergePatch(object, { metadata: { namespace: 'default', uid: `uid-${version}` } })),
    edit: (kind, name, changes) => store(mergePatch(world.get(kind, name), changes)),
    remove: (kind, name) =>
      world.edit(kind, name, { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } }),
    addNode: (name) => world.add({ apiVersion: 'v1', kind: 'Node', metadata: { name } }),
    cordon: (name, unschedulable = true) => world.edit('Node', name, { spec: { unschedulable } }),
    /** A template, and a pool of the same name. */
    addTemplate(name, { annotations = {}, spec = {}, podMetadata = {}, idle = 0 } = {}) {
      const podTemplate = { metadata: podMetadata, spec: {} }
      const add = (kind, metadata, spec) =>
        world.add({ apiVersion: EXTENSIONS, kind, metadata, spec })
      add('SandboxTemplate', { name, annotations }, { podTemplate, ...spec })
      add('SandboxWarmPool', { name }, { replicas: idle, sandboxTemplateRef: { name } })
    },
    addClaim(name, pool = 'main') {
      const spec = { warmPoolRef: { name: pool } }
      world.add({ apiVersion: EXTENSIONS, kind: 'SandboxClaim', metadata: { name }, spec })
    },
    setReady(name, isReady) {
      const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False' }]
      world.edit('Pod', name, { status: { phase: 'Running', conditions } })
    },
    /** Lets upstream finish. A pod is ready as soon as it has a node. */
    upstream() {
      const lists = Object.entries(LISTS).map(([list, kind]) => [list, world.all(kind)])
      const writes = upstreamWrites(Object.fromEntries(lists))
      for (const { verb, kind, name, body } of writes) {
        if (verb === 'create') world.add(body)
        else if (verb === 'delete') world.remove(kind, name)
        else if (verb !== 'bind') world.edit(kind, name, body)
        else {
          world.edit(kind, name, { spec: { nodeName: body.target.name } })
          world.setReady(name, true)
        }
      }
      if (writes.length > 0) world.upstream()
    },
    /** Sees each change as it is made, as a live cluster does. */
    reader: { list: (...args) => dump().list(...args), get: (...args) => dump().get(...args) },
    read(cluster = world.reader) {
      const site = { config: { maxDrainDelaySeconds: cap } }
      return sandboxDisruption.read({ cluster, site, now: world.now }, {})
    },
    async plan(turn = {}, groups = world.read()) {
      const [subject] = (await (await groups)[0]?.load()) ?? []
      const blank = { now: world.now, granted: [], refused: [], rejected: [], seed: '' }
      return subject ? sandboxDisruption.step(subject, { ...blank, ...turn }) : {}
    },
    /** Whether it landed. */
    send({ verb, resource: { kind }, name, body, version, events = [] }) {
      if (world.get(kind, name)?.metadata.resourceVersion !== version) return false
      if (verb === 'create') world.add(body)
      else if (verb === 'delete') world.remove(kind, name)
      else world.edit(kind, name, body)
      world.events.push(
        ...events.map(({ about, ...event }) => ({ on: about.metadata.name, ...event })),
      )
      return true
    },
    /** Sends a plan's writes as the engine does, and returns how many it tried. */
    carryOut({ prepare = [], moves = [], upkeep = [] }, rejected = []) {
      const isNew = ({ resource, name }) =>
        !rejected.some(({ write }) => write.name === name && write.resource === resource)
      const attempt = (write) => {
        if (!world.refuses.includes(write.resource.kind)) return world.send(write)
        rejected.push({ write, message: 'denied by policy' })
        return false
      }
      const rest = [...moves.map(({ write }) => write), ...upkeep].filter(isNew)
      if (prepare.every(attempt)) rest.forEach(attempt)
      return prepare.length + rest.length
    },
    /** Moves the clock on, runs both sides until neither writes, and returns the ledger. */
    async settle(seconds = 0) {
      world.now += seconds * 1000
      const rejected = []
      for (let round = 0; round < 10; round++) {
        world.upstream()
        const plan = await world.plan({ rejected })
        if (world.carryOut(plan, rejected) === 0) return plan.ledger
      }
      throw new Error('The writes never end')
    },
    /** The names of the pods that the PDB selects. */
    guarded() {
      const wanted = Object.entries(world.pdb()?.spec.selector.matchLabels ?? { none: '' })
      return world
        .all('Pod')
        .filter(({ metadata }) => wanted.every(([key, value]) => metadata.labels[key] === value))
        .map(({ metadata }) => metadata.name)
        .sort()
    },
    reasons: (claim) => world.events.filter(({ on }) => on === claim).map(({ reason }) => reason),
  }
  return world
}

/** Claims of an opted-in template, all on node `old`, after Headroom has settled. */
export async function protectedWorld(claims, asked = {}, { cap = undefined, ...template } = {}) {
  const world = createWorld({ cap })
  world.addNode('old')
  const annotations = settings({ 'disruption-control': 'true', ...asked })
  world.addTemplate('main', { annotations, ...template })
  for (const claim of claims) world.addClaim(claim)
  await world.settle()
  return world
}
