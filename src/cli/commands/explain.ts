import { defineCommand } from '../command.ts'
import { explanation, OUTPUT_OPTION, wantsJson, warnOf } from '../render.ts'
import { openSource, SOURCE_OPTIONS } from '../source.ts'
import { readTarget } from '../target.ts'

export const explain = defineCommand({
  summary: 'Say why a rollout is where it is, and what would move it',
  positionals: ['KIND/NAME'],
  options: { ...SOURCE_OPTIONS, ...OUTPUT_OPTION },
  examples: [
    'headroom explain cloneset/web -n shop',
    'headroom explain fleetrollout/web --url https://headroom.example.workers.dev',
  ],
  async run(flags, [target]) {
    const isJson = wantsJson(flags)
    const { rollouts, problems } = await readTarget(await openSource(flags), target)
    warnOf(problems)
    console.log(
      isJson
        ? JSON.stringify(rollouts, null, 2)
        : rollouts.map((rollout) => explanation(rollout, Date.now())).join('\n\n'),
    )
    return rollouts.length > 0 ? 0 : 1
  },
})
