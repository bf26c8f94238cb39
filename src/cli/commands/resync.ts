/** `headroom resync`: has clusters read again at once, by a Worker or by a pass in this process. */
import * as z from 'zod'
import { plural } from '../../budget/index.ts'
import { CONTROLLERS } from '../../controllers/index.ts'
import { runPass } from '../../engine/index.ts'
import { systemRuntime } from '../../kube/transport.ts'
import { resyncSchema } from '../../protocol/api.ts'
import { type Message, type Scope, scopeSchema } from '../../protocol/message.ts'
import { RegistryClient } from '../../registry/client.ts'
import { defineCommand } from '../command.ts'
import { buildSite, localConfigSchema, readConfigAs } from '../config-file.ts'
import { directRuntime } from '../connect/direct.ts'
import { openContexts } from '../connect/kubeconfig.ts'
import {
  chooseWorker,
  listNamedClusters,
  READER_OPTIONS,
  type ReaderFlags,
} from '../connect/rollout-reader.ts'
import { callWorker } from '../connect/worker-api.ts'
import { printProblems } from '../output/terminal.ts'
import { check } from '../usage.ts'

export const resync = defineCommand({
  summary: 'Ask a Worker to read its clusters now or, with no Worker, run one pass from here',
  options: {
    ...READER_OPTIONS,
    controller: { type: 'string', value: 'NAME', help: 'Only this controller' },
  },
  examples: [
    'headroom resync --url https://headroom.example.workers.dev --cluster prod -n shop',
    'headroom resync --context prod --config headroom.json',
  ],
  run(flags) {
    const scope = check('the options', scopeSchema, {
      controller: flags.controller,
      namespace: flags.namespace,
    })
    const url = chooseWorker(flags)
    return url ? askWorker(url, flags, scope) : runPassHere(flags, scope)
  },
})

async function askWorker(url: string, flags: ReaderFlags, scope: Scope): Promise<number> {
  for (const cluster of listNamedClusters(flags) ?? [undefined]) {
    const response = await callWorker(
      url,
      '/api/v1/resync',
      check('the options', resyncSchema, { cluster, ...scope }),
    )
    const { clusters } = z.object({ clusters: z.array(z.string()) }).parse(await response.json())
    console.log(`Queued: ${clusters.join(', ')}`)
  }
  return 0
}

/** This pass reserves its moves as any pass does, so it is safe beside a running Worker. */
async function runPassHere(flags: ReaderFlags, scope: Scope): Promise<number> {
  const file = flags.config ? await readConfigAs(localConfigSchema, flags.config) : undefined
  const contexts = openContexts(flags)
  const problems: string[] = []
  for (const context of contexts) {
    const site = buildSite(context.name, file, [])
    // Only the configuration lists a fleet's clusters. Without it, fleets are left alone.
    const controllers = CONTROLLERS.filter(({ name }) => !site.partial || name !== 'fleet')
    let message: Message | undefined = {
      cluster: context.name,
      ...scope,
      cause: 'change',
      expiresAt: 0,
      pull: true,
    }
    let moves = 0
    while (message) {
      const { log, requeues } = await runPass({
        id: crypto.randomUUID(),
        message,
        site,
        controllers,
        locate: async ({ name }) => ({ url: name, headers: {} }),
        runtime: directRuntime(contexts),
        openRegistries: () =>
          new RegistryClient(site.config.registries ?? [], process.env, { runtime: systemRuntime }),
        share: { requests: Infinity, bytes: Infinity },
      })
      moves += log.moves
      problems.push(...log.problems.map((problem) => `cluster ${context.name}: ${problem}`))
      // A requeue with a cursor is the rest of this sweep. The others are for a later time.
      message = requeues.find((requeue) => requeue.message.cursor)?.message
    }
    console.log(`${context.name}: made ${plural(moves, 'move')}`)
  }
  printProblems(problems)
  return Number(problems.length > 0)
}
