/** `headroom proxy`: serves clusters to a Worker that runs elsewhere. */
import { setFlagsFromString } from 'node:v8'
import * as z from 'zod'
import { CONTROLLERS } from '../../controllers/index.ts'
import { rulesFor } from '../../engine/index.ts'
import { addressSchema } from '../../protocol/config.ts'
import { clusterToken, strongSecret } from '../../protocol/token.ts'
import { serveHealth, startLinks, startProxy } from '../../proxy/server.ts'
import { defineCommand } from '../command.ts'
import { localConfigSchema, readConfigAs } from '../config-file.ts'
import { KUBECONFIG_OPTIONS, openContexts } from '../connect/kubeconfig.ts'
import { requireFreePort, untilSignalled } from '../connect/serve.ts'
import { PERMISSION_OPTIONS, parsePermissions, readPermissions } from '../install/permissions.ts'
import { check, UsageError } from '../usage.ts'

export const proxy = defineCommand({
  summary:
    'Run the proxy alone. It takes its token from HEADROOM_TOKEN, or HEADROOM_TOKEN_<NAME> for each of several clusters',
  options: {
    ...KUBECONFIG_OPTIONS,
    ...PERMISSION_OPTIONS,
    config: {
      type: 'string',
      value: 'FILE',
      help: "Take the four options above from this configuration's entry for each cluster",
    },
    connect: {
      type: 'string',
      value: 'URL',
      help: "The Worker's address. Dial it, and listen only for /healthz and /readyz",
    },
    host: {
      type: 'string',
      value: 'ADDRESS',
      default: '127.0.0.1',
      help: 'The address to listen on',
    },
    port: { type: 'string', value: 'PORT', help: 'Default 8080' },
    notify: {
      type: 'string',
      value: 'URL',
      help: "The Worker's address, to watch the clusters and send it change events. --connect does that by itself",
    },
  },
  examples: [
    'HEADROOM_TOKEN=$(headroom token prod) headroom proxy --context prod=my-context --manage cloneset',
    'headroom proxy --context prod= --connect https://headroom.example.com   # in a pod, with its service account',
  ],
  async run(flags) {
    // V8 would otherwise answer a burst of large lists with a larger young generation, and keep it.
    setFlagsFromString('--semi-space-growth-factor=1')
    const given = parsePermissions(flags)
    const config =
      flags.config === undefined ? undefined : await readConfigAs(localConfigSchema, flags.config)
    const worker = check('--notify', z.url({ protocol: /^https?$/ }).optional(), flags.notify)
    const dialled = check('--connect', addressSchema.optional(), flags.connect)
    if (dialled && worker)
      throw new UsageError('--connect sends change events itself; leave out --notify')
    const contexts = openContexts(flags)
    const clusters = await Promise.all(
      contexts.map(async (context) => ({
        ...context,
        rules: rulesFor(CONTROLLERS, config ? readPermissions(config, context.name, flags) : given),
        token: await readToken(
          context.name,
          contexts.length === 1,
          config?.clusters.find(({ name }) => name === context.name)?.epoch,
        ),
      })),
    )
    const port = await requireFreePort(flags.port, 8080, flags.host)
    const log = (entry: object): void => console.log(JSON.stringify(entry))
    if (dialled) {
      const links = startLinks(clusters, dialled, log)
      links.notify()
      const health = await serveHealth(links, flags.host, port)
      console.error(`Serving health checks at ${health.url}, and dialling ${dialled}`)
      await untilSignalled()
      links.close()
      await health.close()
    } else {
      const running = await startProxy(clusters, flags.host, port)
      if (worker) running.notify(worker, log)
      for (const { name } of clusters) console.error(`Serving ${running.url}/clusters/${name}`)
      await untilSignalled()
      await running.close()
    }
    return 0
  },
})

async function readToken(name: string, isOnlyCluster: boolean, epoch = 0): Promise<string> {
  const own = `HEADROOM_TOKEN_${name.toUpperCase().replaceAll('-', '_')}`
  const variable = [own, ...(isOnlyCluster ? ['HEADROOM_TOKEN'] : [])].find(
    (candidate) => process.env[candidate],
  )
  if (variable) return check(variable, strongSecret, process.env[variable]?.trim())
  // Handy for a trial. In production the secret stays in the Worker, and a proxy holds only its token.
  if (process.env.HEADROOM_SECRET) {
    return clusterToken(check('HEADROOM_SECRET', strongSecret, process.env.HEADROOM_SECRET), {
      name,
      epoch,
    })
  }
  throw new UsageError(
    `cluster ${name} has no token; set ${isOnlyCluster ? 'HEADROOM_TOKEN' : own} to the output of: headroom token ${name}`,
  )
}
