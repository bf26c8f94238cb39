/** `headroom doctor`: takes the Worker's route to each cluster, and names the hop that fails. */
import { errorMessage } from '../../kube/errors.ts'
import { systemRuntime } from '../../kube/transport.ts'
import { createLocator } from '../../worker/env.ts'
import { defineCommand } from '../command.ts'
import { CONFIG_FILE, readConfig } from '../config-file.ts'
import { diagnose } from '../install/doctor/index.ts'
import { printable } from '../output/terminal.ts'
import { UsageError } from '../usage.ts'

export const doctor = defineCommand({
  summary:
    "Try each hop from the Worker's configuration to its clusters, with the Worker's secrets from the environment",
  argument: '[CLUSTER]',
  options: {
    config: {
      type: 'string',
      value: 'FILE',
      default: CONFIG_FILE,
      help: "The Worker's configuration",
    },
  },
  examples: [
    'set -a; . ./secrets.env; headroom doctor',
    'headroom doctor prod --config ops/headroom.json',
  ],
  async run(flags, only) {
    const config = await readConfig(flags.config)
    const clusters = config.clusters.filter(({ name }) => (only ?? name) === name)
    if (clusters.length === 0)
      throw new UsageError(`${flags.config} lists no cluster${only ? ` named "${only}"` : ''}`)
    const locate = createLocator(process.env)
    let isHealthy = true
    for (const cluster of clusters) {
      console.log(cluster.name)
      try {
        const connection = { ...(await locate(cluster)), runtime: systemRuntime }
        for await (const { hop, result, detail, fix } of diagnose(
          { cluster, config },
          connection,
        )) {
          console.log(
            printable(
              `  ${result.padEnd(8)}${hop}: ${detail}${fix ? `\n          Fix: ${fix}` : ''}`,
            ),
          )
          isHealthy &&= result !== 'failed'
        }
      } catch (error) {
        console.log(printable(`  failed  ${errorMessage(error)}`))
        isHealthy = false
      }
    }
    return isHealthy ? 0 : 1
  },
})
