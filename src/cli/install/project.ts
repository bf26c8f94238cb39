/** The wrangler project that deploys the Worker. `init` writes one to keep, and `run` a temporary one. */
import type { ConfigInput } from '../../protocol/config.ts'
import { CONFIG_FILE } from '../config-file.ts'

export interface WranglerProject {
  name: string
  /** The entry module, relative to `wrangler.toml`. */
  main: string
  cron: string
  /** How many messages share one invocation's subrequests. */
  batchSize: number
}

export const DEFAULT_PROJECT: WranglerProject = {
  name: 'headroom',
  main: 'index.js',
  cron: '* * * * *',
  batchSize: 100,
}

export function wranglerToml({ name, main, cron, batchSize }: WranglerProject): string {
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
  return `name = "${name}"
main = "${main}"
compatibility_date = "2026-12-01"
minify = true
send_metrics = false

[observability]
enabled = true

# Keep intervalSeconds in ${CONFIG_FILE} in step with this.
[triggers]
crons = ["${cron}"]

# No message waits for a batch to fill, and none is retried: the next tick covers it.${queue('SWEEPS', batchSize)}${queue('CUES', 100)}`
}

/** The files of a wrangler project that runs the Worker, which it imports from `workerModule`. */
export function projectFiles(
  project: WranglerProject,
  config: ConfigInput,
  workerModule: string,
): Record<string, string> {
  return {
    'wrangler.toml': wranglerToml(project),
    [CONFIG_FILE]: `${JSON.stringify(config, null, 2)}\n`,
    [project.main]: `import { createWorker } from ${JSON.stringify(workerModule)}
import config from "./${CONFIG_FILE}"

export default createWorker(config)
`,
  }
}
