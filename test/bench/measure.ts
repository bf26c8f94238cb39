/** Repeats, summarises and prints measurements. */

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
