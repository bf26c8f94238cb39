/** The `headroom` command: loads the subcommand that is asked for, runs it, and exits with its code. */
import { Command, CommanderError } from 'commander'
import { errorMessage } from '../kube/errors.ts'
import type { Subcommand } from './command.ts'
import { printable } from './output/terminal.ts'
import { UsageError } from './usage.ts'
import { PACKAGE } from './version.ts'

/** Each is loaded on demand, so that `proxy` does not carry wrangler, nor `plan` a Kubernetes client. */
const COMMANDS = new Map<string, () => Promise<Subcommand>>([
  ['run', async () => (await import('./commands/run.ts')).run],
  ['proxy', async () => (await import('./commands/proxy.ts')).proxy],
  ['status', async () => (await import('./commands/status.ts')).status],
  ['explain', async () => (await import('./commands/explain.ts')).explain],
  ['plan', async () => (await import('./commands/plan.ts')).plan],
  ['resync', async () => (await import('./commands/resync.ts')).resync],
  ['wrap', async () => (await import('./commands/wrap.ts')).wrap],
  ['release', async () => (await import('./commands/release.ts')).release],
  ['diff', async () => (await import('./commands/diff.ts')).diff],
  ['render', async () => (await import('./commands/render.ts')).render],
  ['approve', async () => (await import('./commands/approve.ts')).approve],
  ['pause', async () => (await import('./commands/pause.ts')).pause],
  ['resume', async () => (await import('./commands/pause.ts')).resume],
  ['history', async () => (await import('./commands/history.ts')).history],
  ['freeze', async () => (await import('./commands/freeze.ts')).freeze],
  ['unfreeze', async () => (await import('./commands/freeze.ts')).unfreeze],
  ['undo', async () => (await import('./commands/undo.ts')).undo],
  ['init', async () => (await import('./commands/init.ts')).init],
  ['cluster', async () => (await import('./commands/cluster.ts')).cluster],
  ['token', async () => (await import('./commands/token.ts')).token],
  ['signing-secret', async () => (await import('./commands/signing-secret.ts')).signingSecret],
  ['doctor', async () => (await import('./commands/doctor.ts')).doctor],
  ['uninstall', async () => (await import('./commands/uninstall.ts')).uninstall],
  ['manifests', async () => (await import('./commands/manifests.ts')).manifests],
])

const EXIT = { ok: 0, error: 1, usage: 2 }
const HELP_WORDS = ['help', '--help', '-h']

async function buildProgram(names: string[]): Promise<Command> {
  const program = new Command('headroom')
    .description(
      'Headroom rolls changes through Kubernetes clusters: never over budget, never silently stuck.',
    )
    .version(PACKAGE.version, '--version', 'Print the version')
    .helpCommand('help [COMMAND]', "Print a command's options and examples")
    // Otherwise `headroom misspelt --help` would succeed. See `normalizeHelp`.
    .helpOption(false)
    .addHelpText('after', '\nFor options and examples: headroom COMMAND --help')
    .enablePositionalOptions()
    .configureOutput({ outputError: (text, write) => write(`headroom: ${text}`) })
    .exitOverride()
  for (const [name, load] of COMMANDS) {
    if (names.includes(name)) (await load())(program.command(name))
  }
  return program
}

/** No arguments, and any run of `help`, `--help` and `-h` at the start, all mean `help`. */
function normalizeHelp(args: string[]): string[] {
  const start = args.findIndex((word) => !HELP_WORDS.includes(word))
  if (start === 0) return args
  return start < 0 ? ['help'] : ['help', ...args.slice(start)]
}

async function main(args: string[]): Promise<void> {
  const [name = ''] = args
  const isKnown = COMMANDS.has(name)
  try {
    // The overview, and the suggestion for a misspelt name, need every command.
    const program = await buildProgram(isKnown ? [name] : [...COMMANDS.keys()])
    await program.parseAsync(args, { from: 'user' })
  } catch (error) {
    // commander prints its own errors. It also throws, with 0, once it has printed a help.
    if (!(error instanceof CommanderError))
      console.error(`headroom: ${printable(errorMessage(error))}`)
    process.exitCode = chooseExitCode(error)
    if (process.exitCode === EXIT.usage)
      console.error(`See: headroom ${isKnown ? `${name} ` : ''}--help`)
  }
}

function chooseExitCode(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage
  return error instanceof UsageError ? EXIT.usage : EXIT.error
}

// A reader such as `head` may close the pipe early.
process.stdout.on('error', () => process.exit())
await main(normalizeHelp(process.argv.slice(2)))
// Open watches and wrangler's timers would keep the process alive. Output to a pipe must drain first.
process.stdout.write('', () => process.exit())
