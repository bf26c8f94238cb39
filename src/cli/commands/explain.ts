/** `headroom explain`: says why one rollout, or one stock object, is where it is. */
import { defineCommand } from '../command.ts'
import { openNamedReader } from '../connect/named-rollout.ts'
import { READER_OPTIONS } from '../connect/rollout-reader.ts'
import { explainRollouts } from '../output/explanation.ts'
import { OUTPUT_OPTION, wantsJson } from '../output/format.ts'
import { printProblems } from '../output/terminal.ts'

export const explain = defineCommand({
  summary: 'Say why a rollout, a workload or a drain is where it is, and what would move it',
  argument: '<KIND/NAME>',
  options: { ...READER_OPTIONS, ...OUTPUT_OPTION },
  examples: [
    'headroom explain cloneset/web -n shop',
    'headroom explain fleetrollout/web --url https://headroom.example.workers.dev',
    'headroom explain deployment/web -n shop   # or statefulset, daemonset, job, pdb',
    'headroom explain node/worker-3',
  ],
  async run(flags, target) {
    const isJson = wantsJson(flags)
    const read = await openNamedReader(flags, target)
    const { rollouts, problems } = await read()
    printProblems(problems)
    console.log(isJson ? JSON.stringify(rollouts, null, 2) : explainRollouts(rollouts, Date.now()))
    return rollouts.length > 0 ? 0 : 1
  },
})
