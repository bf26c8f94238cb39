/** `headroom run`: runs the proxy and the Worker on this machine, and fires the Worker's cron trigger. */
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import * as z from 'zod'
import { CONTROLLERS } from '../../controllers/index.ts'
import { rulesFor } from '../../engine/index.ts'
import { errorMessage, Failure } from '../../kube/errors.ts'
import { type Config, clusterSchema, configSchema, settingsSchema } from '../../protocol/config.ts'
import { clusterToken, randomSecret } from '../../protocol/token.ts'
import { type ServedCluster, startLinks, startProxy } from '../../proxy/server.ts'
import { parseSecrets, SECRET_NAMES } from '../../worker/env.ts'
import { readAddress } from '../../worker/notify/address.ts'
import { defineCommand, type FlagTable, type FlagValues } from '../command.ts'
import { type LocalConfig, localConfigSchema, readConfigAs } from '../config-file.ts'
import { KUBECONFIG_OPTIONS, type KubeContext, openContexts } from '../connect/kubeconfig.ts'
import { requireFreePort, untilSignalled } from '../connect/serve.ts'
import { type LocalWorker, startWorker } from '../connect/workerd.ts'
import { PERMISSION_OPTIONS, parsePermissions } from '../install/permissions.ts'
import { check, UsageError } from '../usage.ts'

const OPTIONS = {
  ...KUBECONFIG_OPTIONS,
  ...PERMISSION_OPTIONS,
  hub: {
    type: 'string',
    value: 'NAME',
    help: 'The cluster whose FleetRollouts every cluster accepts',
  },
  interval: { type: 'string', value: 'SECONDS', help: 'Time between ticks. Default 60' },
  port: { type: 'string', value: 'PORT', help: "The Worker's port on 127.0.0.1. Default 8787" },
  'no-notify': { type: 'boolean', help: 'Poll only: do not watch the clusters' },
  queues: {
    type: 'boolean',
    help: 'Schedule passes on two queues, in place of the Durable Objects',
  },
  config: { type: 'string', value: 'FILE', help: 'A configuration file. Flags add to it' },
} as const satisfies FlagTable
type RunFlags = FlagValues<typeof OPTIONS>

export const run = defineCommand({
  summary: 'Run the proxy and the Worker on this machine',
  options: OPTIONS,
  examples: [
    'headroom run --manage cloneset',
    'headroom run --context eu=prod-eu --context us=prod-us --hub eu',
  ],
  async run(flags) {
    const file = flags.config
      ? await readConfigAs(localConfigSchema, flags.config)
      : localConfigSchema.parse({})
    const contexts = chooseContexts(file, flags)
    const config = buildConfig(file, contexts, flags)
    requireRoutes(config, contexts, flags)
    const secrets = collectSecrets(config)
    const { HEADROOM_SECRET } = parseSecrets(secrets)
    for (const address of config.notify?.map((receiver) => readAddress(secrets, receiver)) ?? [])
      if (address instanceof Failure)
        console.error(`headroom: ${address.message}, so that receiver's notifications will wait`)
    const port = await requireFreePort(flags.port, 8787)

    const local = await serveLocally(config, contexts, HEADROOM_SECRET, flags)
    const proxy = await startProxy(local.called, '127.0.0.1', 0, { isWorkerLocal: true })
    for (const cluster of config.clusters)
      if (local.called.some(({ name }) => name === cluster.name))
        cluster.url = `${proxy.url}/clusters/${cluster.name}`
    const scheduler = flags.queues ? 'queues' : 'objects'
    const worker = await startWorker({ config, secrets, port, scheduler, onLog: console.log })
    const stopped = untilSignalled()
    const log = (entry: object): void => console.log(JSON.stringify(entry))
    const links = startLinks(local.dialling, worker.url, log, { isWorkerLocal: true })
    try {
      if (!flags['no-notify']) {
        proxy.notify(worker.url, log)
        links.notify()
      }
      await announce(worker, config, secrets.HEADROOM_API_TOKEN as string)
      await Promise.race([stopped, keepTicking(worker, config.intervalSeconds)])
    } finally {
      links.close()
      await proxy.close()
      await worker.close()
    }
    return 0
  },
})

/** The clusters that have a context, as this process's proxy serves them: on its port, or by dialling. */
async function serveLocally(
  { clusters, observe }: Config,
  contexts: KubeContext[],
  secret: string,
  flags: RunFlags,
): Promise<Record<'called' | 'dialling', ServedCluster[]>> {
  const local: Record<'called' | 'dialling', ServedCluster[]> = { called: [], dialling: [] }
  for (const cluster of clusters) {
    const upstream = contexts.find(({ name }) => name === cluster.name)?.upstream
    if (!upstream) continue
    local[cluster.connect ? 'dialling' : 'called'].push({
      name: cluster.name,
      token: await clusterToken(secret, cluster),
      rules: rulesFor(CONTROLLERS, { ...cluster, observe }),
      upstream,
      isPollOnly: flags['no-notify'],
    })
  }
  return local
}

/**
 * The contexts that the flags name, and those of the file's clusters that have no address. A cluster
 * with `connect` waits for a proxy to dial in, unless it is given a context.
 */
function chooseContexts({ clusters }: LocalConfig, flags: RunFlags): KubeContext[] {
  const named = flags.context || clusters.length === 0 ? openContexts(flags) : []
  const context = clusters
    .filter(({ url, connect, context }) => (connect ? context !== undefined : !url))
    .filter(({ name }) => !named.some((other) => other.name === name))
    .map(({ name, context = name }) => `${name}=${context}`)
  return context.length > 0 ? [...named, ...openContexts({ ...flags, context })] : named
}

function buildConfig(file: LocalConfig, contexts: KubeContext[], flags: RunFlags): Config {
  const { manage, observe, fleet } = parsePermissions(flags)
  // A placeholder, which `run` replaces once the proxy has a port.
  const url = 'http://127.0.0.1'
  const unlisted = contexts.filter(
    ({ name }) => !file.clusters.some((cluster) => cluster.name === name),
  )
  const listed = [
    ...file.clusters,
    ...unlisted.map(({ name }) => ({ ...clusterSchema.parse({ name, url }), context: name })),
  ]
  const clusters = listed.map(({ context: _, ...cluster }) => ({
    ...cluster,
    url: cluster.url ?? (cluster.connect ? undefined : url),
    manage: [...new Set([...cluster.manage, ...manage])],
    hub: flags.hub ?? cluster.hub,
    fleet: {
      kinds: fleet.kinds ?? cluster.fleet.kinds,
      namespaces: fleet.namespaces ?? cluster.fleet.namespaces,
    },
  }))
  if (flags.hub) check('--hub', z.enum(clusters.map(({ name }) => name)), flags.hub)
  const intervalSeconds = check(
    '--interval',
    settingsSchema.shape.intervalSeconds,
    Number(flags.interval ?? file.intervalSeconds),
  )
  return check(flags.config ?? 'the options', configSchema, {
    ...file,
    clusters,
    intervalSeconds,
    observe: observe || file.observe,
  })
}

/** Refuses a cluster with `connect` whose proxy could never be admitted. */
function requireRoutes({ clusters }: Config, contexts: KubeContext[], flags: RunFlags): void {
  for (const { name } of clusters.filter(({ connect }) => connect)) {
    if (flags.queues)
      throw new UsageError(`cluster ${name} has "connect", which --queues cannot serve`)
    if (!process.env.HEADROOM_SECRET && !contexts.some((context) => context.name === name))
      throw new UsageError(
        `cluster ${name} has "connect": set HEADROOM_SECRET, which its proxy's token comes from, or serve it from here with --context ${name}=CONTEXT`,
      )
  }
}

/** The Worker's secrets from the environment, with random ones for the two that it needs. No other variable reaches it. */
function collectSecrets({
  clusters,
  registries = [],
  notify = [],
}: Config): Record<string, string> {
  const named = clusters.flatMap(({ bearerTokenSecret, access }) =>
    [bearerTokenSecret ?? [], Object.values(access ?? {})].flat(),
  )
  const logins = registries.flatMap(({ credentialsSecret }) => credentialsSecret ?? [])
  const forReceivers = notify.flatMap(({ urlSecret, signingSecret }) =>
    [urlSecret, signingSecret ?? []].flat(),
  )
  const given = [...SECRET_NAMES, ...named, ...logins, ...forReceivers]
    .filter((name) => process.env[name])
    .map((name) => [name, process.env[name]])
  return {
    HEADROOM_SECRET: randomSecret(),
    HEADROOM_API_TOKEN: randomSecret(),
    ...Object.fromEntries(given),
  }
}

async function announce(
  worker: LocalWorker,
  { clusters, observe }: Config,
  apiToken: string,
): Promise<void> {
  for (const { name, manage } of clusters) {
    const upstreamKinds =
      manage.length > 0
        ? `managing ${manage.join(', ')}`
        : "only observing upstream's kinds (see --manage)"
    console.error(`Cluster ${name}: ${observe ? 'observing, and writing nothing' : upstreamKinds}`)
  }
  if (!process.env.HEADROOM_API_TOKEN) {
    // The token goes in a file, since this output may end up in a log.
    const file = join(worker.folder, 'api-token')
    await writeFile(file, apiToken, { mode: 0o600 })
    console.error(`The API token, which is also the dashboard's password, is in ${file}`)
  }
  console.error(`Headroom is running at ${worker.url}`)
}

async function keepTicking(worker: LocalWorker, intervalSeconds: number): Promise<never> {
  for (;;) {
    // As on Cloudflare, a tick that waits for a receiver does not put off the next.
    worker.tick().catch((error) => console.error(`headroom: ${errorMessage(error)}`))
    await sleep(intervalSeconds * 1000)
  }
}
