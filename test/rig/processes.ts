/** Child processes, folders and ports that a test cannot leave behind, and a way to wait. */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

/**
 * The shell runs the program in a process group of its own, and waits on a pipe from us. However
 * we end, SIGKILL included, the pipe closes and the shell kills the group.
 */
const TIED_TO_US = 'exec 3<&0; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'

const ENVIRONMENT = {
  KUBECONFIG: '/dev/null',
  // Saves each start of the command from stripping the same types again.
  NODE_COMPILE_CACHE: join(import.meta.dirname, '../../node_modules/.cache/node'),
}

/** Starts a program that cannot outlive this process. */
export function startProcess(
  program,
  args,
  { env = {}, cwd = undefined, onLine = undefined } = {},
) {
  const child = spawn('sh', ['-c', TIED_TO_US, 'sh', program, ...args], {
    detached: true,
    cwd,
    env: { ...process.env, ...ENVIRONMENT, ...env },
  })
  const lines = []
  for (const stream of [child.stdout, child.stderr]) {
    let rest = ''
    stream.setEncoding('utf8').on('data', (text) => {
      const whole = (rest + text).split('\n')
      rest = whole.pop()
      for (const line of whole) onLine?.(line)
      lines.push(...whole)
      if (lines.length > 4000) lines.splice(0, 2000)
    })
  }
  const exited = once(child, 'exit')
  const isRunning = () => child.exitCode === null && child.signalCode === null
  return {
    pid: child.pid,
    lines,
    exited,
    isRunning,
    /** Signals the program. Once it has exited, its whole group is killed. */
    async stop(signal = 'SIGKILL') {
      if (isRunning()) child.kill(signal)
      await exited
    },
    /** Waits for `probe`, and fails at once with the program's output if it exits first. */
    until: (probe, timeout = 120_000) =>
      until(
        async () => {
          if (!isRunning()) throw new Fatal(`${program} exited:\n${lines.slice(-20).join('\n')}`)
          return probe()
        },
        { timeout },
      ),
  }
}

/** Runs a program to its end. */
export async function runProcess(program, args, { env = {}, input = '', cwd = undefined } = {}) {
  const child = spawn(program, args, {
    cwd,
    env: { ...process.env, ...ENVIRONMENT, ...env },
  })
  child.stdin.on('error', () => {}).end(input)
  const text = async (stream) => Buffer.concat(await stream.toArray()).toString()
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ])
  return { code, stdout, stderr }
}

/** A folder that is removed when this process ends, however it ends. */
export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'headroom-rig-'))
  const janitor = spawn('sh', ['-c', 'read _; sleep 0.5; rm -rf "$0"', folder], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  })
  janitor.unref()
  janitor.stdin.unref()
  return folder
}

/** Ports below the kernel's ephemeral range, so that no outgoing connection takes one meanwhile. */
export async function freePort() {
  for (;;) {
    const port = 12_000 + Math.floor(Math.random() * 20_000)
    const server = createServer()
    const isFree = await once(server.listen(port, '127.0.0.1'), 'listening').then(
      () => true,
      () => false,
    )
    if (!isFree) continue
    await once(server.close(), 'close')
    return port
  }
}

class Fatal extends Error {}

/** Polls until `probe` neither throws nor returns false. On timeout it throws what the probe last did. */
export async function until(probe, { timeout = 60_000, every = 100 } = {}) {
  const deadline = Date.now() + timeout
  for (;;) {
    try {
      const result = await probe()
      if (result !== false) return result
      throw new Error(`Timed out waiting for ${probe}`)
    } catch (error) {
      if (error instanceof Fatal || Date.now() > deadline) throw error
    }
    await sleep(every)
  }
}
