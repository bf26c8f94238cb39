/**
 * The versions of Headroom that are held against each other: each release, built from git history,
 * and today's source. A test reaches one only through its command and its package's exports.
 */
import { execFileSync, spawnSync } from 'node:child_process'
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { CLI, runProcess } from '../rig/index.ts'

/** Every release that must keep working. To add one, add a line. */
const RELEASED = {
  '0.1.0': '4b5e27f',
}

export const ROOT = join(import.meta.dirname, '../..')
export const TSC = join(ROOT, 'node_modules/.bin/tsc')
/** From here a release finds the packages that it depends on. */
const CACHE = join(ROOT, 'node_modules/.cache/releases')

export const today = openVersion('today', ROOT, CLI, (built) =>
  built.replace(/^\.\/dist\/(.*)\.js$/, './src/$1.ts'),
)

export const releases = Object.entries(RELEASED).map(([name, commit]) => {
  const folder = buildRelease(commit)
  return openVersion(name, folder, join(folder, 'bin/headroom.js'), (built) => built)
})

/** `locate` turns a path in the package's `exports` into that of the file that this version has. */
function openVersion(name, folder, cli, locate) {
  const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const exports = Object.fromEntries(
    Object.entries(manifest.exports).map(([entry, built]) => [entry, locate(built)]),
  )
  const tryCommand = (args, options = {}) => runProcess(process.execPath, [cli, ...args], options)
  return {
    name,
    cli,
    /** The package's entry points, such as `./budget`. */
    entries: Object.keys(exports).filter((entry) => entry !== './package.json'),
    import: (entry) => import(join(folder, exports[entry])),
    /** Runs `headroom`, and resolves to `{ code, stdout, stderr }`. */
    tryCommand,
    /** Resolves to what `headroom` printed, and throws if it failed. */
    async command(args, options = {}) {
      const { code, stdout, stderr } = await tryCommand(args, options)
      if (code !== 0) throw new Error(`headroom (${name}) ${args.join(' ')}:\n${stdout}${stderr}`)
      return stdout
    },
    /** Makes this version the one that a project gets when it imports the package by name. */
    linkInto(project) {
      const installed = join(project, 'node_modules', manifest.name)
      mkdirSync(installed, { recursive: true })
      writeFileSync(join(installed, 'package.json'), JSON.stringify({ ...manifest, exports }))
      for (const part of ['src', 'dist']) symlinkSync(join(folder, part), join(installed, part))
    },
  }
}

/** Compiles the package as it was at a commit, unless that has been done, and returns its folder. */
function buildRelease(commit) {
  if (spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: ROOT }).status !== 0) {
    throw new Error(
      `The compatibility test needs the released commit ${commit}, which is not in this checkout's history. Use a full clone, or run: git fetch --unshallow`,
    )
  }
  const folder = join(CACHE, commit)
  if (existsSync(folder)) return folder

  mkdirSync(CACHE, { recursive: true })
  const draft = mkdtempSync(`${folder}-`)
  try {
    execFileSync('git', ['archive', '--output', join(draft, 'source.tar'), commit], { cwd: ROOT })
    execFileSync('tar', ['-xf', 'source.tar', '--exclude', 'test'], { cwd: draft })
    execFileSync(TSC, ['--noCheck'], { cwd: draft, stdio: 'inherit' })
    renameSync(draft, folder)
  } catch (error) {
    // Test files run at once, and another may have built it first.
    if (error.code !== 'ENOTEMPTY') throw error
  } finally {
    rmSync(draft, { recursive: true, force: true })
  }
  return folder
}
