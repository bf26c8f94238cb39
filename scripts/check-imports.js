// Checks the import rules of docs/architecture.md. Usage: node scripts/check-imports.js [SRC]
import { globSync, readFileSync } from 'node:fs'
import { dirname, join, normalize } from 'node:path'

const SHARED = ['budget', 'kube', 'protocol']
const LAYERS = {
  budget: { folders: [], packages: /^$/ },
  kube: { folders: [], packages: /^zod$/ },
  protocol: { folders: [], packages: /^zod$/ },
  engine: { folders: SHARED, packages: /^zod$/ },
  controllers: { folders: [...SHARED, 'engine'], packages: /^zod$/ },
  worker: { folders: [...SHARED, 'engine', 'controllers'], packages: /^(zod|hono)(\/|$)/ },
  proxy: { folders: ['kube', 'protocol'], packages: /./ },
  cli: { folders: [...SHARED, 'engine', 'controllers', 'worker', 'proxy'], packages: /./ },
}
const IMPORT = /^(?:import|export)( type)?\b(?:[^'=]*? from)? '([^']+)'|\bimport\('([^']+)'\)/gm
const NODE_GLOBAL = /\b(process\.\w|Buffer\.\w)/
const IMPURE = /\b(Date\.now\(|new Date\(\)|Math\.random\(|fetch\(|randomUUID\()/

function* problemsIn(file, text) {
  const [layer, own] = file.split('/')
  const rules = LAYERS[layer]
  if (!rules) return yield 'is in no known layer'
  for (const [, typeOnly, named, dynamic] of text.matchAll(IMPORT)) {
    const specifier = named ?? dynamic
    if (!specifier.startsWith('.')) {
      const isWelcome = typeOnly && specifier === '@kubernetes/client-node'
      if (!isWelcome && !rules.packages.test(specifier)) yield `may not import ${specifier}`
      continue
    }
    const [folder, inner] = normalize(join(dirname(file), specifier)).split('/')
    const isSibling =
      layer === 'controllers' && folder === layer && own !== 'index.ts' && inner !== own
    if (isSibling || (folder !== layer && !rules.folders.includes(folder)))
      yield `may not import ${specifier}`
  }
  const code = text.replace(/\/\*[\s\S]*?\*\/|^\s*\/\/.*$/gm, '')
  if (layer !== 'proxy' && layer !== 'cli' && NODE_GLOBAL.test(code))
    yield "may not use Node's globals"
  if (['budget', 'controllers'].includes(layer) && IMPURE.test(code))
    yield 'may not read the clock, chance or the network'
}

const source = process.argv[2] ?? 'src'
const files = globSync('**/*.ts', { cwd: source })
const problems = files.flatMap((file) =>
  Array.from(
    problemsIn(file, readFileSync(join(source, file), 'utf8')),
    (problem) => `${file} ${problem}`,
  ),
)
console.log(problems.join('\n') || `The import rules hold in ${files.length} files.`)
process.exitCode = problems.length > 0 || files.length === 0 ? 1 : 0
