import { errorMessage } from '../kube/errors.ts'
import { type Command, formatTable, UsageError } from './command.ts'
import { PACKAGE } from './version.ts'

/** Loaded on demand: the proxy should not carry wrangler, nor `plan` a Kubernetes client. */
const COMMANDS = new Map<string, () => Promise<Command>>([
  ['run', async () => (await import('./commands/run.ts')).run],
  ['proxy', async () => (await import('./commands/proxy.ts')).proxy],
  ['status', async () => (await import('./commands/status.ts')).status],
  ['explain', async () => (await import('./commands/explain.ts')).explain],
  ['plan', async () => (await import('./commands/plan.ts')).plan],
  ['resync', async () => (await import('./commands/resync.ts')).resync],
  ['wrap', async () => (await import('./commands/wrap.ts')).wrap],
  ['approve', async () => (await import('./commands/approve.ts')).approve],
  ['pause', async () => (await import('./commands/pause.ts')).pause],
  ['resume', async () => (await import('./commands/pause.ts')).resume],
  ['undo', async () => (await import('./commands/undo.ts')).undo],
  ['init', async () => (await import('./commands/init.ts')).init],
  ['token', async () => (await import('./commands/token.ts')).token],
  ['doctor', async () => (await import('./commands/doctor.ts')).doctor],
  ['uninstall', async () => (await import('./commands/uninstall.ts')).uninstall],
  ['manifests', async () => (await import('./commands/manifests.ts')).manifests],
])

async function overview(): Promise<string> {
  const rows = await Promise.all(
    Array.from(COMMANDS, async ([name, load]) => [`  ${name}`, (await load()).summary]),
  )
  return [
    'Headroom rolls changes through Kubernetes clusters: never over budget, never silently stuck.',
    `Usage: headroom COMMAND [options]\n\n${formatTable(rows)}`,
    'For options and examples: headroom COMMAND --help',
  ].join('\n\n')
}

async function main([name = 'help', ...args]: string[]): Promise<number> {
  if (name === '--version') {
    console.log(PACKAGE.version)
    return 0
  }
  if (['help', '--help', '-h'].includes(name)) {
    if (args[0]) return main([args[0], '--help'])
    console.log(await overview())
    return 0
  }
  const command = await COMMANDS.get(name)?.()
  try {
    if (!command) throw new UsageError(`unknown command "${name}"`)
    if (!args.includes('--help') && !args.includes('-h')) return await command.execute(args)
    console.log(command.help(name))
    return 0
  } catch (error) {
    console.error(`headroom: ${errorMessage(error)}`)
    if (!(error instanceof UsageError)) return 1
    console.error(`See: headroom ${command ? `${name} ` : ''}--help`)
    return 2
  }
}

// A reader such as `head` may stop early.
process.stdout.on('error', () => process.exit())
const code = await main(process.argv.slice(2))
// Open watches and wrangler's timers would keep the process alive. Output to a pipe must drain first.
process.stdout.write('', () => process.exit(code))
