/** Generates pod templates and strategic merge patches for property tests. */
import * as fc from 'fast-check'

const word = fc.constantFrom('a', 'b', 'c', 'd', 'e')
const words = fc.array(word, { minLength: 1, maxLength: 3 })
const some = (fields, requiredKeys = []) =>
  fc.record(fields, { requiredKeys, noNullPrototype: true })
const keyed = (item, key, minLength = 1) =>
  fc.uniqueArray(item, { minLength, maxLength: 4, selector: (one) => one[key] })
const orNull = (value) => fc.option(value, { freq: 4 })
const labels = (value) => some({ a: value, b: value, env: value })

const name = (fields, required = []) => some({ name: word, ...fields }, ['name', ...required])
const variable = name({ value: word })
const port = some({ containerPort: fc.integer({ min: 80, max: 84 }), hostIP: fc.constant('::1') }, [
  'containerPort',
])
const mount = some(
  { mountPath: word.map((one) => `/${one}`), name: fc.constant('data'), subPath: word },
  ['mountPath', 'name'],
)
const alias = some({ ip: fc.constantFrom('::1', '::2', '::3'), hostnames: words }, ['ip'])
const spread = some(
  {
    topologyKey: word,
    maxSkew: fc.integer({ min: 1, max: 3 }),
    whenUnsatisfiable: fc.constant('DoNotSchedule'),
  },
  ['topologyKey', 'maxSkew', 'whenUnsatisfiable'],
)
const source = fc.oneof(
  fc.constant({ emptyDir: {} }),
  word.map((secretName) => ({ secret: { secretName } })),
)
const volume = fc.tuple(word, source).map(([name, from]) => ({ name, ...from }))
const retaining = volume.map((one) => ({ ...one, $retainKeys: Object.keys(one) }))
const finalizers = fc.uniqueArray(
  word.map((one) => `example.com/${one}`),
  { minLength: 1 },
)
const plain = {
  command: words,
  args: words,
  envFrom: fc.array(some({ configMapRef: name({}) }, ['configMapRef']), { maxLength: 2 }),
  resources: some({ limits: some({ cpu: fc.constantFrom('1', '2'), memory: fc.constant('1Gi') }) }),
}
const tolerations = fc.array(some({ key: word }, ['key']), { maxLength: 2 })
const containerLists = {
  env: [variable, 'name'],
  ports: [port, 'containerPort'],
  volumeMounts: [mount, 'mountPath'],
}
const podLists = {
  imagePullSecrets: [name({}), 'name'],
  schedulingGates: [name({}), 'name'],
  hostAliases: [alias, 'ip'],
  topologySpreadConstraints: [spread, 'topologyKey'],
}
const each = (lists, make) =>
  Object.fromEntries(Object.entries(lists).map(([field, list]) => [field, make(...list)]))

/** A patch of a list that merges: changes, deletions, or a replacement of the whole. */
const edits = (item, key) =>
  fc.oneof(
    keyed(item, key),
    keyed(
      fc.oneof(
        item,
        item.map((one) => ({ [key]: one[key], $patch: 'delete' })),
      ),
      key,
    ),
    keyed(item, key).map((items) => [...items, { $patch: 'replace' }]),
    fc.constant(null),
  )

const container = name({ image: word, ...plain, ...each(containerLists, keyed) }, ['image'])
const asInit = (containers) => containers.map((one) => ({ ...one, name: `init-${one.name}` }))

const template = some(
  {
    metadata: some({ labels: labels(word), finalizers }),
    spec: some(
      {
        containers: keyed(container, 'name'),
        initContainers: keyed(container, 'name').map(asInit),
        volumes: keyed(volume, 'name', 0).map((all) => [...all, { name: 'data', emptyDir: {} }]),
        nodeSelector: labels(word),
        tolerations,
        ...each(podLists, keyed),
      },
      ['containers', 'volumes'],
    ),
  },
  ['spec'],
)

/** Directives go only into containers that exist: in a new one the server keeps them as items. */
function containerEdits(existing) {
  const edit = some(
    {
      name: fc.constantFrom(...existing.map((one) => one.name)),
      image: word,
      ...plain,
      command: orNull(words),
      ...each(containerLists, edits),
    },
    ['name'],
  )
  const added = container.map((one) => ({ ...one, name: `new-${one.name}` }))
  const removed = existing.slice(1).map((one) => fc.constant({ name: one.name, $patch: 'delete' }))
  return keyed(fc.oneof(edit, edit, added, ...removed.slice(0, 1)), 'name')
}

/** As kubectl writes it: the order names the items of the patch, and others that stay. */
function withOrder(spec, existing) {
  const changed = spec.containers ?? []
  const names = [
    ...existing.filter((one) => !changed.some(({ name }) => name === one.name)).reverse(),
    ...changed.filter((one) => !one.$patch),
  ]
  return { ...spec, '$setElementOrder/containers': names.map(({ name }) => ({ name })) }
}

function generatePatch({ spec }) {
  const specPatch = some({
    containers: containerEdits(spec.containers),
    initContainers: keyed(container, 'name').map(asInit),
    volumes: keyed(retaining, 'name'),
    nodeSelector: fc.oneof(
      labels(orNull(word)),
      labels(word).map((one) => ({ ...one, $patch: 'replace' })),
      fc.constant({ $patch: 'delete' }),
    ),
    tolerations: orNull(tolerations),
    ...each(podLists, edits),
  })
  return some(
    {
      metadata: fc.oneof(
        some({ labels: orNull(labels(orNull(word))), finalizers }),
        some({ '$deleteFromPrimitiveList/finalizers': finalizers }),
      ),
      spec: fc.oneof(
        specPatch,
        specPatch.map((one) => withOrder(one, spec.containers)),
      ),
    },
    ['spec'],
  )
}

/** Valid pod templates, each with a patch that keeps it valid. Names are few, so that they collide. */
export const templatesWithPatches = template.chain((one) =>
  generatePatch(one).map((patch) => ({ template: one, patch })),
)
