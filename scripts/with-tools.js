// Runs a command with everything that the project needs: Node 24, a Kubernetes control plane, the
// programs that tests drive, and the npm packages. Whatever is missing goes into .tools/. This file
// must run on Node 20.
import { spawn, spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'

const root = fileURLToPath(new URL('..', import.meta.url))
const tools = join(root, '.tools')
const prefix = join(tools, 'env')

const MICROMAMBA = 'https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0'
const PACKAGES = {
  'nodejs=24': () => Number(output('node', '-p', 'parseInt(process.versions.node)')) >= 24,
  etcd: () => output('etcd', '--version'),
  'kubernetes-server=1.34': () =>
    output('kube-apiserver', '--version') && output('kube-controller-manager', '--version'),
  // Not run, since a kubectl may be a wrapper that reads the user's own kubeconfig.
  'kubernetes-client=1.34': () => isOnPath('kubectl'),
  oras: () => isOnPath('oras'),
  flux: () => isOnPath('flux'),
  actionlint: () => isOnPath('actionlint'),
}

Object.assign(process.env, {
  PATH: [join(prefix, 'bin'), join(root, 'node_modules', '.bin'), process.env.PATH].join(delimiter),
  WRANGLER_SEND_METRICS: 'false',
  WRANGLER_SEND_ERROR_REPORTS: 'false',
  WRANGLER_NO_SKILLS_UPDATE_PROMPTS: 'true',
  WRANGLER_HIDE_BANNER: 'true',
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
})

function isOnPath(program) {
  return process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, program)))
}

function output(program, ...args) {
  return spawnSync(program, args, { encoding: 'utf8' }).stdout?.trim()
}

function fail(message) {
  console.error(message)
  process.exit(1)
}

function mustRun(program, ...args) {
  const { status } = spawnSync(program, args, { cwd: root, stdio: ['ignore', 2, 2] })
  if (status !== 0) fail(`Could not set up the tools: ${program} ${args.join(' ')} failed.`)
}

async function micromamba() {
  if (isOnPath('micromamba')) return 'micromamba'
  const file = join(tools, 'micromamba')
  if (existsSync(file)) return file
  const url = `${MICROMAMBA}/micromamba-linux-${process.arch === 'arm64' ? 'aarch64' : '64'}`
  const response = await fetch(url).catch(() => undefined)
  if (!response?.ok) fail(`Could not download ${url}. Put micromamba on PATH and try again.`)
  mkdirSync(tools, { recursive: true })
  writeFileSync(file, Buffer.from(await response.arrayBuffer()), { mode: 0o755 })
  return file
}

async function installPrograms() {
  const missing = Object.keys(PACKAGES).filter((name) => !PACKAGES[name]())
  if (missing.length === 0) return
  console.error(`Installing ${missing.join(', ')} from conda-forge into .tools/`)
  const action = existsSync(join(prefix, 'conda-meta')) ? 'install' : 'create'
  const options = [
    '--yes',
    '--quiet',
    '--prefix',
    prefix,
    '--override-channels',
    '-c',
    'conda-forge',
  ]
  mustRun(await micromamba(), action, ...options, ...missing)
}

// conda-forge has no registry, so Debian's package is unpacked. That needs no root and starts no
// service. Where it cannot be had, only the tests that need it fail.
function installRegistry() {
  if (isOnPath('docker-registry') || !isOnPath('apt-get')) return
  console.error("Unpacking Debian's docker-registry into .tools/")
  const folder = join(tools, 'apt')
  mkdirSync(join(folder, 'lists', 'partial'), { recursive: true })
  const run = (program, ...args) =>
    spawnSync(program, args, { cwd: folder, stdio: ['ignore', 2, 2] })
  const options = ['-qq', '-o', `Dir::State::Lists=${folder}/lists`, '-o', `Dir::Cache=${folder}`]
  run('apt-get', ...options, 'update')
  run('apt-get', ...options, 'download', 'docker-registry')
  const archive = readdirSync(folder).find((name) => name.endsWith('.deb'))
  if (archive && run('dpkg-deb', '--extract', archive, '.').status === 0) {
    mkdirSync(join(prefix, 'bin'), { recursive: true })
    copyFileSync(join(folder, 'usr/bin/docker-registry'), join(prefix, 'bin', 'docker-registry'))
  }
  rmSync(folder, { recursive: true })
}

// An install under an older Node leaves out optional packages that need a newer one, so only an
// install made here counts.
function installPackages() {
  const stamp = join(root, 'node_modules', '.installed-for')
  const wanted = createHash('sha256')
    .update(readFileSync(join(root, 'package-lock.json')))
    .digest('hex')
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return
  mustRun('npm', 'ci', '--include=dev', '--no-audit', '--no-fund')
  writeFileSync(stamp, wanted)
}

const [program, ...args] = process.argv.slice(2)
await installPrograms()
if (program === 'vitest') installRegistry()
installPackages()
mustRun('node', 'scripts/build-dashboard.js')

const child = spawn(program, args, { cwd: root, stdio: 'inherit' })
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.kill(signal))
child.on('exit', (code) => process.exit(code ?? 1))
