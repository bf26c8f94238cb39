/** `headroom doctor`: takes the Worker's route to each cluster, and names the hop that fails. */
import type { Locate } from '../../engine/index.ts'
import { errorMessage } from '../../kube/errors.ts'
import { systemRuntime } from '../../kube/transport.ts'
import { addressSchema } from '../../protocol/config.ts'
import { LINK_PATH } from '../../protocol/link.ts'
import { doctorToken, TOKEN_HEADER } from '../../protocol/token.ts'
import { createLocator, type Env, parseSecrets } from '../../worker/env.ts'
import { defineCommand } from '../command.ts'
import { CONFIG_FILE, readConfig } from '../config-file.ts'
import type { HopCheck } from '../install/doctor/check.ts'
import { diagnose } from '../install/doctor/index.ts'
import { checkReceiver } from '../install/doctor/notifications.ts'
import { checkPlan } from '../install/doctor/plan.ts'
import { readSecrets, SECRETS_FILE } from '../install/secrets-file.ts'
import { printable } from '../output/terminal.ts'
import { check, UsageError } from '../usage.ts'

export const doctor = defineCommand({
  summary: `Try each hop from the Worker to its clusters, with the Worker's secrets from the environment or ${SECRETS_FILE}`,
  argument: '[CLUSTER]',
  options: {
    config: {
      type: 'string',
      value: 'FILE',
      default: CONFIG_FILE,
      help: "The Worker's configuration",
    },
    url: {
      type: 'string',
      value: 'WORKER_URL',
      help: "The Worker's address, for clusters whose proxies dial it. Default: the configuration's workerUrl",
    },
    'send-test': { type: 'boolean', help: 'Send a test to each receiver of notifications' },
  },
  examples: [
    'headroom doctor',
    'headroom doctor --send-test',
    'headroom doctor prod --config ops/headroom.json',
  ],
  async run(flags, only) {
    const config = await readConfig(flags.config)
    const clusters = config.clusters.filter(({ name }) => (only ?? name) === name)
    if (clusters.length === 0) {
      const which = only ? ` named "${only}"` : '; add one with: headroom cluster add'
      throw new UsageError(`${flags.config} lists no cluster${which}`)
    }
    const workerUrl = check('--url', addressSchema.optional(), flags.url) ?? config.workerUrl
    const { notify: receivers = [] } = config
    const isTest = flags['send-test'] === true
    if (isTest && receivers.length === 0)
      throw new UsageError(`--send-test: ${flags.config} lists no receiver under "notify"`)
    const secrets = readSecrets(flags.config)
    const locate = createRoutes(secrets, workerUrl)
    let isHealthy = true
    for (const cluster of clusters) {
      console.log(cluster.name)
      try {
        const connection = { ...(await locate(cluster)), runtime: systemRuntime }
        for await (const found of diagnose({ cluster, config }, connection)) {
          console.log(formatCheck(found))
          isHealthy &&= found.result !== 'failed'
        }
      } catch (error) {
        console.log(printable(`  failed  ${errorMessage(error)}`))
        isHealthy = false
      }
    }
    const plan = checkPlan(config)
    if (plan) console.log(`All clusters\n${formatCheck(plan)}`)
    const tried = await Promise.all(
      receivers.map((one) => checkReceiver({ config, secrets }, one, isTest)),
    )
    if (tried.length > 0) console.log(['Notifications', ...tried.map(formatCheck)].join('\n'))
    return isHealthy && tried.every(({ result }) => result !== 'failed') ? 0 : 1
  },
})

/** A cluster with a `url` is asked directly, as the Worker would. A link can be reached only through the Worker. */
function createRoutes(secrets: Env, workerUrl: string | undefined): Locate {
  const locate = createLocator(secrets)
  return async (cluster) => {
    if (!cluster.connect) return locate(cluster)
    if (!workerUrl)
      throw new Error(
        'Worker: its address is not known; give --url, or set workerUrl in the configuration',
      )
    const token = await doctorToken(parseSecrets(secrets).HEADROOM_SECRET)
    return { url: workerUrl + LINK_PATH + cluster.name, headers: { [TOKEN_HEADER]: token } }
  }
}

function formatCheck({ hop, result, detail, fix }: HopCheck): string {
  return printable(`  ${result.padEnd(8)}${hop}: ${detail}${fix ? `\n          Fix: ${fix}` : ''}`)
}
