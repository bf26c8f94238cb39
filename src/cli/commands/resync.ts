import * as z from 'zod'
import { resyncSchema } from '../../protocol/api.ts'
import { check, defineCommand, UsageError } from '../command.ts'
import { callWorker, URL_OPTION, workerUrl } from '../worker-api.ts'

export const resync = defineCommand({
  summary: 'Ask a running Worker to read its clusters now',
  options: {
    ...URL_OPTION,
    cluster: { type: 'string', value: 'NAME', help: 'Only this cluster' },
    context: { type: 'string', value: 'NAME', help: 'The same as --cluster' },
    controller: { type: 'string', value: 'NAME', help: 'Only this controller' },
    namespace: { type: 'string', short: 'n', value: 'NAMESPACE', help: 'Only this namespace' },
  },
  examples: ['headroom resync --url https://headroom.example.workers.dev --cluster prod -n shop'],
  async run(flags) {
    const url = workerUrl(flags)
    if (!url)
      throw new UsageError('only a Worker can resync; give its address with --url or HEADROOM_URL')
    const { cluster = flags.context, controller, namespace } = flags
    const response = await callWorker(
      url,
      '/api/v1/resync',
      check('the options', resyncSchema, { cluster, controller, namespace }),
    )
    const { clusters } = z.object({ clusters: z.array(z.string()) }).parse(await response.json())
    console.log(`Queued: ${clusters.join(', ')}`)
    return 0
  },
})
