/** `init --upgrade` on folders that a release's `init` wrote, and that their users have edited since. */
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { OBJECTS_TOML, VERSION_TOML } from '../../src/cli/install/project.ts'
import { upgradeProject } from '../../src/cli/install/upgrade/index.ts'
import { temporaryFolder } from '../rig/index.ts'
import { releases, today } from './versions.ts'

const OWN_QUEUE = `# Ours.
[[queues.producers]]
binding = "AUDIT"
queue = "audit"
`

const readFolder = (folder) =>
  Object.fromEntries(
    readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]),
  )

describe.for(releases)('a project of $name', (release) => {
  const original = temporaryFolder()
  beforeAll(() => release.command(['init', original]))

  function copyWith(edits) {
    const folder = temporaryFolder()
    cpSync(original, folder, { recursive: true })
    const files = readFolder(folder)
    for (const [name, edit] of Object.entries(edits))
      writeFileSync(join(folder, name), edit(files[name]))
    return folder
  }

  test("becomes what today's init writes, keeps its secrets and clusters, and then stays so", async () => {
    const [folder, fresh] = [copyWith({}), temporaryFolder()]
    const [told] = await Promise.all([
      today.command(['init', '--upgrade', folder]),
      today.command(['init', fresh]),
    ])
    const { 'secrets.env': secrets, 'headroom.json': config } = readFolder(original)
    const wanted = { ...readFolder(fresh), 'secrets.env': secrets, 'headroom.json': config }
    // How the Worker is bundled is the folder's own affair.
    wanted['wrangler.toml'] = wanted['wrangler.toml'].replace('keep_names = false\n', '')
    expect(readFolder(folder)).toEqual(wanted)
    expect(JSON.parse(readFolder(fresh)['headroom.json']).clusters).toEqual([])
    expect(told).toContain('wrangler queues consumer remove headroom-cues headroom')
    expect((await upgradeProject(folder)).changes).toEqual([])
    expect(readFolder(folder)).toEqual(wanted)
  })

  test("keeps its user's edits, line ends and byte order marks", async () => {
    const onWindows = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`
    const wrapper = 'const worker = createWorker(config) // Ours.\nexport default { ...worker }\n'
    const folder = copyWith({
      'wrangler.toml': (text) =>
        onWindows(
          `account_id = "1" # Ours.\n${text.replaceAll('headroom-', 'ops-')}max_concurrency = 2\n\n${OWN_QUEUE}`,
        ),
      'index.js': (text) => onWindows(text.replace(/export default.*\n/, wrapper)),
    })
    expect((await upgradeProject(folder)).queues).toEqual(['ops-sweeps', 'ops-cues'])
    const [kept] = readFolder(original)['wrangler.toml'].split('# No message')
    expect(readFolder(folder)).toMatchObject({
      'wrangler.toml': onWindows(
        `account_id = "1" # Ours.\n${kept}${OWN_QUEUE}\n${VERSION_TOML}\n${OBJECTS_TOML}`,
      ),
      'index.js':
        onWindows(`import { createClusterObject, createWorker } from "kube-headroom/worker"
import config from "./headroom.json"

${wrapper}export const ClusterObject = createClusterObject(config)
`),
    })
  })

  test.for([
    ['wrangler.toml', 'environments', (text) => `${text}\n[env.staging]\nname = "staging"\n`],
    ['wrangler.toml', 'the name CLUSTERS', (text) => `${text}\n[vars]\nCLUSTERS = "a"\n`],
    ['wrangler.toml', 'plain [[tables]]', (text) => `migrations = [{ tag = "v1" }]\n${text}`],
    ['wrangler.toml', 'Invalid TOML', (text) => `${text}\n[`],
    ['wrangler.toml', 'utf-8', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['wrangler.jsonc', 'only a wrangler.toml', () => '{}'],
    ['index.js', 'with a variable', (text) => text.replace('(config)', '({ ...config })')],
    [
      'package.json',
      'under dependencies',
      (text) => text.replace('dependencies', 'devDependencies'),
    ],
  ])('is left as it is, over %s: %s', async ([file, cause, edit]) => {
    const folder = copyWith({ [file]: edit })
    const before = readFolder(folder)
    const { message } = await upgradeProject(folder).catch((error) => error)
    expect(message).toContain(join(folder, file))
    expect(message).toContain(cause)
    expect(readFolder(folder)).toEqual(before)
  })
})

test('init still gives --manage to a cluster named prod, if no other is named', async () => {
  const folder = temporaryFolder()
  await today.command(['init', folder, '--manage=cloneset', '--url=https://w.example.com/'])
  expect(JSON.parse(readFolder(folder)['headroom.json'])).toMatchObject({
    workerUrl: 'https://w.example.com',
    clusters: [{ name: 'prod', connect: true, manage: ['cloneset'] }],
  })
})
