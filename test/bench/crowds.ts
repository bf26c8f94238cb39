/** Measures how the cost of a release and of rest grows with the rollouts in a cluster, and with the objects in one. */
import { CROWDS, measureCrowd, NOTIFYING, RELEASES, sumOf } from '../fake/crowds.ts'
import { record } from './measure.ts'

const MEASURES = ['requests', 'bytes', 'milliseconds']
const MOST_GROWTH = 12
const OF_ROLLOUTS = [
  'CloneSets',
  'CloneSets with claims',
  'FleetRollouts',
  'FleetRollouts that prune, in a namespace each',
  'ops in a namespace each',
]

const FORMATS = {
  requests: (count) => `${count} requests`,
  bytes: (bytes) => `${(bytes / 1e6).toFixed(2)} MB`,
  milliseconds: (time) => `${time.toFixed(0)} ms`,
}

/** The totals of each stage. A sweep at rest is short, so the time is the least of a few runs. */
async function measure(gather, size, settings, runs) {
  const totals = {}
  for (let run = 0; run < runs; run++) {
    const { sweeps, released } = await measureCrowd(gather, size, settings)
    if (released !== size) throw new Error(`only ${released} of ${size} were released`)
    for (const [stage, own] of Object.entries(sweeps)) {
      const least = (what) => Math.min(totals[stage]?.[what] ?? Infinity, sumOf(own, what))
      totals[stage] = Object.fromEntries(MEASURES.map((what) => [what, least(what)]))
    }
  }
  return totals
}

async function compare(name, gather, sizes, { settings = {}, runs = 2 } = {}) {
  let before = await measure(gather, sizes[0], settings, runs + 1)
  for (const size of sizes.slice(1)) {
    const after = await measure(gather, size, settings, runs)
    for (const stage of Object.keys(after).filter((one) => !one.startsWith('create'))) {
      const growth = (what) => after[stage][what] / before[stage][what]
      record(
        `${size} ${name}${settings.notify ? ', with notify' : ''}, ${stage}`,
        MEASURES.map(
          (what) => `${FORMATS[what](after[stage][what])} (${growth(what).toFixed(1)} times)`,
        ).join(', '),
        MEASURES.every((what) => growth(what) <= MOST_GROWTH),
      )
    }
    before = after
  }
}

export async function run() {
  for (const name of OF_ROLLOUTS) await compare(name, CROWDS[name], [10, 100])
  for (const name of ['CloneSets', 'FleetRollouts'])
    await compare(name, CROWDS[name], [10, 100], { settings: NOTIFYING })
  await compare('ops in one namespace', CROWDS['ops in one namespace'], [10, 100], { runs: 1 })
  for (const [name, gather] of Object.entries(RELEASES))
    await compare(name, gather, [20, 200, 2000])
  const [[name, gather]] = Object.entries(RELEASES)
  await compare(name, gather, [20, 200, 2000], { settings: NOTIFYING, runs: 1 })
}
