/** A script that calls a release's `headroom` works with today's. These commands need no cluster. */
import { describe, expect, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { configMap, deployment } from '../rig/fleet.ts'
import { newSecret } from '../rig/proxy.ts'
import { expectToAgree } from './compare.ts'
import { releases, today } from './versions.ts'

const findAll = (text, pattern) => Array.from(text.matchAll(pattern), (match) => match.slice(1))
const parseYaml = (text) => parseAllDocuments(text).map((document) => document.toJS())

async function listCommands(version) {
  return findAll(await version.command(['--help']), /^ {2}([a-z]+) /gm).flat()
}

/** Each spelling of each flag, as in `-n VALUE`, `--namespace VALUE` and `--wait`. */
async function listFlags(version, command) {
  const help = await version.command([command, '--help'])
  return findAll(help, /^ +(?:(-\w), )?(--[\w-]+)( \S)?/gm).flatMap(([short, long, value]) =>
    [short, long].filter(Boolean).map((flag) => (value ? `${flag} VALUE` : flag)),
  )
}

describe.for(releases)('the command line of $name', async (release) => {
  const runBoth = (args, options = {}) =>
    Promise.all([today.command(args, options), release.command(args, options)])
  const commands = await listCommands(release)

  test('keeps its commands', async () => {
    expect(commands).toContain('run')
    expect(await listCommands(today)).toEqual(expect.arrayContaining(commands))
  })

  test.for(commands)('keeps the flags of %s', async (command) => {
    const [current, released] = await Promise.all(
      [today, release].map((version) => listFlags(version, command)),
    )
    expect(released).not.toEqual([])
    expect(released.filter((flag) => !current.includes(flag))).toEqual([])
  })

  test.for([
    [0, '--version'],
    [0, 'help status'],
    [1, 'plan -f no-such-file.yaml'],
    [2, 'no-such-command'],
    [2, 'plan --no-such-flag'],
    [2, 'explain'],
  ])('still exits with %i for: headroom %s', async ([code, line]) => {
    const results = await Promise.all(
      [release, today].map((version) => version.tryCommand(line.split(' '))),
    )
    expect(results).toMatchObject([{ code }, { code }])
  })

  test("token derives the same token, so a proxy's stays valid", async () => {
    const env = { HEADROOM_SECRET: newSecret() }
    const [current, released] = await runBoth(['token', 'prod', '--epoch', '3'], { env })
    expect(current).toBe(released)
  })

  test('wrap prints the same FleetRollout, so wrapping again releases nothing', async () => {
    const items = [deployment('shop', 'app:v1'), configMap('shop', 'settings', { a: '1' })]
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items })
    const [current, released] = (await runBoth(['wrap', 'web', '-f', '-'], { input })).map(
      parseYaml,
    )
    expectToAgree(current, released)
    expect(current[0].spec.manifests).toEqual(released[0].spec.manifests)
  })

  test('manifests prints objects of the same names, so applying them leaves none behind', async () => {
    const args = `manifests --crds cloneset,kubefleet --crds sandbox-update --rbac --proxy --tunnel
      --cluster=eu --image proxy:1 --fleet-kinds default,Secret --fleet-namespaces shop,team-*`
    const [current, released] = (await runBoth(args.split(/\s+/))).map((text) =>
      parseYaml(text).map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`),
    )
    expect(released).toContain('Deployment headroom-system/headroom-proxy')
    expect(current).toEqual(expect.arrayContaining(released))
  })
})
