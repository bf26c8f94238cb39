/** `headroom init`: writes a folder from which wrangler deploys the Worker. */

import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import * as z from 'zod'
import { rejected } from '../../kube/errors.ts'
import { type ConfigInput, configSchema } from '../../protocol/config.ts'
import { controllerName, dnsLabel } from '../../protocol/names.ts'
import { randomSecret } from '../../protocol/token.ts'
import { defineCommand } from '../command.ts'
import { CONFIG_FILE } from '../config-file.ts'
import { choosePlan } from '../install/cloudflare-plan.ts'
import { DEFAULT_PROJECT, projectFiles } from '../install/project.ts'
import { check, splitList } from '../usage.ts'
import { PACKAGE } from '../version.ts'

const SECRETS_FILE = 'secrets.env'
/** The intervals that divide an hour, which are the ones that cron keeps evenly. */
const MINUTES = ['1', '2', '3', '4', '5', '6', '10', '12', '15', '20', '30']

export const init = defineCommand({
  summary: 'Write a wrangler project that deploys the Worker',
  argument: '<DIR>',
  options: {
    cluster: {
      type: 'string',
      multiple: true,
      value: 'NAME[=URL]',
      help: "A cluster, and its proxy's address. Repeatable. Default: prod",
    },
    manage: {
      type: 'string',
      multiple: true,
      value: 'A,B',
      help: "Controllers that may write to upstream's kinds",
    },
    hub: {
      type: 'string',
      value: 'NAME',
      help: 'The cluster whose FleetRollouts every cluster accepts',
    },
    every: { type: 'string', value: 'MINUTES', help: 'Time between sweeps. Default 1' },
    paid: { type: 'boolean', help: "Use the Paid plan's limits even if the Free plan would do" },
  },
  examples: ['headroom init ops --cluster prod=https://proxy.example.com --manage cloneset'],
  async run(flags, folder = '.') {
    const minutes = Number(check('--every', z.enum(MINUTES), flags.every ?? '1'))
    const manage = check('--manage', z.array(controllerName), splitList(flags.manage) ?? [])
    const clusters = (flags.cluster ?? ['prod']).map((argument) => ({
      ...parseCluster(argument),
      labels: {},
      manage,
      hub: flags.hub,
    }))
    const { free, advice } = choosePlan(clusters.length, minutes * 60)
    const isFree = free && !flags.paid
    const config: ConfigInput = {
      intervalSeconds: minutes * 60,
      subrequests: isFree ? 50 : 10_000,
      clusters,
    }
    check('the options', configSchema, config)

    const cron = minutes === 1 ? DEFAULT_PROJECT.cron : `*/${minutes} * * * *`
    const project = { ...DEFAULT_PROJECT, cron, batchSize: isFree ? 1 : DEFAULT_PROJECT.batchSize }
    const files = {
      ...projectFiles(project, config, `${PACKAGE.name}/worker`),
      '.gitignore': `node_modules/\n.wrangler/\n.dev.vars\n${SECRETS_FILE}\n`,
      [SECRETS_FILE]: ['SECRET', 'API_TOKEN', 'WEBHOOK_SECRET']
        .map((name) => `HEADROOM_${name}=${randomSecret()}\n`)
        .join(''),
    }
    const taken = [...Object.keys(files), 'package.json'].filter((name) =>
      existsSync(join(folder, name)),
    )
    if (taken.length > 0)
      throw rejected(`${folder} already has ${taken.join(', ')}; choose an empty folder`)

    await mkdir(folder, { recursive: true })
    for (const [name, text] of Object.entries({
      ...files,
      'package.json': formatPackageJson(packSelf(folder)),
    })) {
      await writeFile(join(folder, name), text, { mode: name === SECRETS_FILE ? 0o600 : 0o644 })
    }
    console.log(`Wrote a wrangler project to ${folder}.

${advice}

Next, in that folder:
  1. Check each cluster's url in ${CONFIG_FILE}.
  2. Keep ${SECRETS_FILE} somewhere safe. Every cluster's token derives from it.
  3. npm install && npm run deploy
  4. Start a proxy for each cluster: npx headroom manifests --help
  5. npx headroom doctor`)
    return 0
  },
})

function parseCluster(argument: string): { name: string; url: string } {
  const [, given, address = 'https://headroom-proxy.example.com'] =
    /^([^=]*)(?:=(.*))?$/s.exec(argument) ?? []
  const name = check('--cluster', dnsLabel, given)
  const isBare = URL.parse(address)?.pathname === '/'
  return { name, url: isBare ? `${address.replace(/\/$/, '')}/clusters/${name}` : address }
}

/**
 * Packs this package into the folder, and returns the tarball's name. The project then deploys the
 * version that the user ran, whether or not a registry has it.
 */
function packSelf(folder: string): string {
  const root = fileURLToPath(new URL('../../..', import.meta.url))
  const args = ['pack', root, '--ignore-scripts', '--silent', '--pack-destination', '.']
  return execFileSync('npm', args, { cwd: folder, encoding: 'utf8' })
    .trim()
    .split('\n')
    .at(-1) as string
}

function formatPackageJson(tarball: string): string {
  const manifest = {
    private: true,
    type: 'module',
    scripts: { deploy: `wrangler deploy --secrets-file ${SECRETS_FILE}` },
    dependencies: { [PACKAGE.name]: `file:${tarball}`, wrangler: PACKAGE.dependencies.wrangler },
    allowScripts: { esbuild: true, workerd: true },
  }
  return `${JSON.stringify(manifest, null, 2)}\n`
}
