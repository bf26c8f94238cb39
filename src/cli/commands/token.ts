/** `headroom token`: prints the token that a cluster's proxy must be given. */
import { existsSync } from 'node:fs'
import * as z from 'zod'
import { dnsLabel } from '../../protocol/names.ts'
import { clusterToken, strongSecret } from '../../protocol/token.ts'
import { defineCommand } from '../command.ts'
import { CONFIG_FILE, localConfigSchema, readConfigAs } from '../config-file.ts'
import { check, UsageError } from '../usage.ts'

export const token = defineCommand({
  summary: "Print the token for a cluster's proxy, derived from $HEADROOM_SECRET",
  argument: '<CLUSTER>',
  options: {
    config: {
      type: 'string',
      value: 'FILE',
      help: `Where to find the cluster's epoch. Default: ${CONFIG_FILE}, if it exists`,
    },
    epoch: { type: 'string', value: 'N', help: "Default: the configuration's, or 0" },
  },
  examples: [
    'headroom token prod',
    'headroom token prod --epoch 1   # after raising its epoch, which revokes the old token',
  ],
  async run(flags, cluster) {
    const name = check('CLUSTER', dnsLabel, cluster)
    const secret = check('HEADROOM_SECRET', strongSecret, process.env.HEADROOM_SECRET)
    const epoch = check(
      '--epoch',
      z.coerce.number().int().min(0),
      flags.epoch ?? (await readEpoch(name, flags.config)),
    )
    console.log(await clusterToken(secret, { name, epoch }))
    return 0
  },
})

async function readEpoch(name: string, given: string | undefined): Promise<number> {
  const file = given ?? CONFIG_FILE
  if (!given && !existsSync(file)) return 0
  const { clusters } = await readConfigAs(localConfigSchema, file)
  const cluster = clusters.find((listed) => listed.name === name)
  if (cluster) return cluster.epoch
  throw new UsageError(`${file} does not list "${name}"; add it there, or give --epoch 0`)
}
