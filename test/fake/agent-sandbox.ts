/** A cluster with agent-sandbox in the namespace `default`, and the rules of its controllers. */
import {
  CLAIMS,
  POOLS,
  SANDBOXES,
  TEMPLATES,
} from '../../src/controllers/sandbox-disruption/schema.ts'
import { upstreamWrites } from '../rig/agent-sandbox-rules.ts'
import { createCluster } from './cluster.ts'

const MOST_TURNS = 10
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

/** The cluster itself, with what these tests do to it. `cap` is the operator's longest drain delay. */
export function createWorld({ cap = undefined } = {}) {
  const resources = [CLAIMS, POOLS, SANDBOXES, TEMPLATES].map(([preferred]) => preferred)
  const world = createCluster({
    controller: 'sandbox-disruption',
    resources,
    maxDrainDelaySeconds: cap,
  })
  return Object.assign(world, {
    pdb: () => world.get('PodDisruptionBudget', 'sandbox-highly-available'),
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
        else if (verb === 'delete') world.delete(kind, name)
        else if (verb !== 'bind') world.edit(kind, name, body)
        else {
          world.edit(kind, name, { spec: { nodeName: body.target.name } })
          world.setReady(name, true)
        }
      }
      if (writes.length > 0) world.upstream()
    },
    /** Moves the clock on, runs both sides until neither writes, and returns the ledger. */
    async settle(seconds = 0) {
      world.wait(seconds)
      for (let turn = 0; turn < MOST_TURNS; turn++) {
        world.upstream()
        if ((await world.pass()).writes.length === 0) return world.ledger('default')
      }
      throw new Error('the namespace never comes to rest')
    },
    /** The names of the pods that the PDB selects. */
    guarded() {
      const wanted = Object.entries(world.pdb()?.spec.selector.matchLabels ?? { none: '' })
      return world
        .all('Pod')
        .filter(({ metadata }) => wanted.every(([key, value]) => metadata.labels[key] === value))
        .map(({ metadata }) => metadata.name)
    },
    reasons: (claim) => world.events(claim).map(({ reason }) => reason),
  })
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
