/** `headroom explain`: says why one rollout is where it is. */
import { defineCommand } from '../command.ts'
import { readNamedRollouts } from '../connect/named-rollout.ts'
import { openRolloutReader, READER_OPTIONS } from '../connect/rollout-reader.ts'
import { explainRollout } from '../output/explanation.ts'
import { OUTPUT_OPTION, wantsJson } from '../output/format.ts'
import { printProblems } from '../output/terminal.ts'

export const explain = defineCommand({
  summary: 'Say why a rollout is where it is, and what would move it',
  argument: '<KIND/NAME>',
  options: { ...READER_OPTIONS, ...OUTPUT_OPTION },
  examples: [
    'headroom explain cloneset/web -n shop',
    'headroom explain fleetrollout/web --url https://headroom.example.workers.dev',
  ],
  async run(flags, target) {
    const isJson = wantsJson(flags)
    const { rollouts, problems } = await readNamedRollouts(await openRolloutReader(flags), target)
    printProblems(problems)
    console.log(
      isJson
        ? JSON.stringify(rollouts, null, 2)
        : rollouts.map((rollout) => explainRollout(rollout, Date.now())).join('\n\n'),
    )
    return rollouts.length > 0 ? 0 : 1
  },
})
