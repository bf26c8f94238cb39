/** Repeats, summarises and prints measurements. */
import { readFileSync } from 'node:fs'
import { runProcess } from '../rig/processes.ts'

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]

export const seconds = (milliseconds) => `${(milliseconds / 1000).toFixed(2)} s`

/** Prints one result. `isMet` is left out for a figure that has no target. */
export function record(measure, result, isMet = undefined) {
  console.log(
    `${isMet === undefined ? '      ' : isMet ? 'met   ' : 'MISSED'}  ${measure}: ${result}`,
  )
}

/** Runs the contenders in turn, several times over, so that a slow spell of the machine hits them alike. */
export async function takeTurns(contenders, rounds) {
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]))
  for (let round = 0; round < rounds; round++) {
    for (const [name, run] of Object.entries(contenders)) times[name].push(await run())
  }
  return times
}

export const spread = (times) =>
  `${seconds(median(times))} (${seconds(Math.min(...times))} to ${seconds(Math.max(...times))})`

/** The command as it is shipped. Running TypeScript would take a compiler's worth of memory. */
export async function compileCommand() {
  await runProcess('tsc', [])
  return [process.execPath, 'bin/headroom.js']
}

/** A process's resident memory in MB: `VmRSS` is what it has now, and `VmHWM` the most that it has had. */
export function readResident(pid, field = 'VmRSS') {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8')
  return (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) * 1024) / 1e6
}
