/** What the scenes share: running kubectl in view, and drawing a rollout as it changes. */
import { fileURLToPath } from 'node:url'
import { until } from '../rig/index.ts'

const GLYPHS = {
  available: '█',
  soaking: '▓',
  starting: '░',
  unknown: '?',
  down: 'x',
  failed: 'X',
  leaving: '-',
}

/** The argument of each scene's `play`. The first control plane is the hub. */
export function createStage(planes, worker) {
  const [plane] = planes
  const say = (text) => console.log(`\n${text}`)
  return {
    planes,
    plane,
    worker,
    say,
    title: (text) => say(`━━ ${text} ━━`),
    /** Shows a kubectl command, and runs it on the first cluster. Paths start at the repository's root. */
    kubectl(...args) {
      console.log(`  $ kubectl ${args.join(' ')}`)
      const root = fileURLToPath(new URL('../..', import.meta.url))
      return plane.kubectl(args.map((arg) => (arg.startsWith('examples/') ? root + arg : arg)))
    },
    /** Prints a rollout's members and ledger each time they change, until `isDone(rollout)`. */
    follow(kind, name, isDone) {
      let shown = ''
      return until(
        async () => {
          const rollouts = await (
            await worker.fetch(`/api/v1/clusters/${plane.name}/rollouts`)
          ).json()
          const rollout = rollouts.find((found) => found.kind === kind && found.name === name)
          const line = draw(rollout)
          if (line !== shown) console.log(line)
          shown = line
          if (!isDone(rollout))
            throw new Error(`${kind} ${name} ended up wrong: ${rollout.message}`)
          console.log(`    ${rollout.message}`)
          return rollout
        },
        { timeout: 120_000, every: 200 },
      )
    },
  }
}

function draw({ tally, floor, ceiling, available, verdict }) {
  const bar = (isOld) =>
    tally
      .filter(({ standing }) => (standing !== 'current') === isOld)
      .map(({ state, count }) => GLYPHS[state].repeat(count))
      .join('')
      .padEnd(12)
  return `    old ${bar(true)} new ${bar(false)} floor ${floor}, available ${available}, ceiling ${ceiling}: ${verdict}`
}
