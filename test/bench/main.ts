/** `npm run bench [-- NAME...]`. docs/performance.md describes each measure. */
import { cpus, totalmem } from 'node:os'

const BENCHMARKS = [
  'core',
  'bundle',
  'idle',
  'large',
  'crowds',
  'fleet',
  'hanging',
  'rollout',
  'kruise',
  'addon',
  'release',
]

// Kruise's manager is no part of this repository, so that part runs unasked only where it is at hand.
const usual = BENCHMARKS.filter((name) => name !== 'kruise' || process.env.HEADROOM_UPSTREAM)
const chosen = process.argv.length > 2 ? process.argv.slice(2) : usual
if (!chosen.every((name) => BENCHMARKS.includes(name))) {
  console.error(`The benchmarks are: ${BENCHMARKS.join(', ')}`)
  process.exit(2)
}
console.log(
  `${cpus().length} cores of ${cpus()[0].model}, ${(totalmem() / 2 ** 30).toFixed(0)} GiB, Node ${process.version}`,
)
for (const name of chosen) await (await import(`./${name}.ts`)).run()
process.exit(0)
