/** Which folder may import which, checked by `npm run lint:imports`. Type-only imports count. */

const CONTRACT = '^src/engine/contract/index\\.ts$'
const ENGINE = '^src/engine/index\\.ts$'
const folders = (...names) => `^src/(${names.join('|')})/`
const packages = (...names) => `(^|/)node_modules/(${names.join('|')})/`

const ZOD = packages('zod')
const BASICS = folders('kube', 'protocol')
const SHARED = folders('workloads', 'release', 'fleet', 'registry')
const FLEET_AND_RELEASE = [folders('budget', 'engine/contract'), SHARED, BASICS, ZOD]
const ENTRY_POINT = [folders('budget', 'controllers'), BASICS, SHARED, ENGINE]

/** Everything that a folder of src/ may import from outside itself. */
const ALLOWED = {
  budget: [],
  // The models are plain data, which runs in a Worker. The rest of that library needs Node.
  kube: [ZOD, packages('@kubernetes/client-node/dist/gen/models')],
  protocol: [ZOD],
  workloads: [folders('kube'), ZOD, packages('@marcbachmann/cel-js')],
  fleet: [...FLEET_AND_RELEASE, packages('croner')],
  release: [...FLEET_AND_RELEASE, packages('diff', 'js-yaml')],
  registry: [BASICS, ZOD, packages('modern-tar')],
  stock: [folders('budget', 'workloads'), CONTRACT, BASICS, ZOD],
  engine: [folders('budget', 'registry'), BASICS, ZOD],
  controllers: [CONTRACT, BASICS, SHARED, ZOD],
  worker: [...ENTRY_POINT, ZOD, packages('hono', 'preact')],
  proxy: [BASICS],
  cli: [...ENTRY_POINT, folders('worker', 'proxy', 'stock')],
}

/** These run on Node, so they may also import its modules and any package that we depend on. */
const ON_NODE = ['proxy', 'cli']

const forbid = (name, from, to) => ({ name, severity: 'error', from, to })

export default {
  forbidden: [
    forbid('no-circle', {}, { circular: true }),
    ...Object.entries(ALLOWED).map(([folder, allowed]) =>
      forbid(
        `imports-of-${folder}`,
        { path: folders(folder) },
        {
          pathNot: [folders(folder), ...allowed],
          ...(ON_NODE.includes(folder) && { dependencyTypesNot: ['core', 'npm'] }),
        },
      ),
    ),
    forbid(
      'no-other-controller',
      { path: '^src/controllers/([^/]+)/' },
      { path: folders('controllers'), pathNot: '^src/controllers/$1/' },
    ),
    forbid(
      'example-imports-only-the-contract',
      { path: '^examples/controller/' },
      { pathNot: ['^examples/controller/', CONTRACT] },
    ),
    // A new folder needs a line in ALLOWED before it can import anything.
    forbid('no-unlisted-folder', { path: '^src/', pathNot: folders(...Object.keys(ALLOWED)) }, {}),
  ],
  options: {
    tsPreCompilationDeps: true,
    doNotFollow: { path: 'node_modules' },
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'node', 'default'],
    },
  },
}
