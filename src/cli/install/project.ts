/** The wrangler project that deploys the Worker. `init` writes one to keep, and `run` a temporary one. */
import type { Config, ConfigInput } from '../../protocol/config.ts'
import { CONFIG_FILE } from '../config-file.ts'

export interface WranglerProject {
  name: string
  /** The entry module, relative to `wrangler.toml`. */
  main: string
  cron: string
  /** One Durable Object for each cluster, or two queues for all. */
  scheduler: 'objects' | 'queues'
  /** On the queues, how many messages share one invocation's subrequests. */
  batchSize: number
}

export const DEFAULT_PROJECT: WranglerProject = {
  name: 'headroom',
  main: 'index.js',
  cron: '* * * * *',
  scheduler: 'objects',
  batchSize: 100,
}

export const VERSION_TOML = `# With this, a deploy ends every cluster's rest.
[version_metadata]
binding = "CF_VERSION_METADATA"
`

/** What `wrangler.toml` says of the Durable Objects. */
export const OBJECTS_TOML = `# One Durable Object for each cluster runs its passes, and holds its proxy's link.
[[durable_objects.bindings]]
name = "CLUSTERS"
class_name = "ClusterObject"

[[migrations]]
tag = "cluster-objects"
new_sqlite_classes = ["ClusterObject"]
`

function formatQueues({ name, batchSize }: WranglerProject): string {
  const queue = (binding: string, size: number): string => `
[[queues.producers]]
binding = "${binding}"
queue = "${name}-${binding.toLowerCase()}"

[[queues.consumers]]
queue = "${name}-${binding.toLowerCase()}"
max_batch_size = ${size}
max_batch_timeout = 0
max_retries = 0
`
  return `# No message waits for a batch to fill, and none is retried: the next tick covers it.${queue('SWEEPS', batchSize)}${queue('CUES', 100)}`
}

export function wranglerToml(project: WranglerProject): string {
  const { name, main, cron, scheduler } = project
  return `name = "${name}"
main = "${main}"
compatibility_date = "2026-12-01"
minify = true
keep_names = false
send_metrics = false

[observability]
enabled = true

# Keep intervalSeconds in ${CONFIG_FILE} in step with this.
[triggers]
crons = ["${cron}"]

${VERSION_TOML}
${scheduler === 'objects' ? OBJECTS_TOML : formatQueues(project)}`
}

/** The files of a wrangler project that runs the Worker, which it imports from `workerModule`. */
export function projectFiles(
  project: WranglerProject,
  config: ConfigInput | Config,
  workerModule: string,
): Record<string, string> {
  return {
    'wrangler.toml': wranglerToml(project),
    [CONFIG_FILE]: `${JSON.stringify(config, null, 2)}\n`,
    [project.main]: `import { createClusterObject, createWorker } from ${JSON.stringify(workerModule)}
import config from "./${CONFIG_FILE}"

export default createWorker(config)
export const ClusterObject = createClusterObject(config)
`,
  }
}
