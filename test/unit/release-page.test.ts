/** The examples of docs/releases.md, each given to the program that would read it. */
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { parseFleetSpec } from '../../src/fleet/spec.ts'
import { configSchema } from '../../src/protocol/config.ts'
import { runProcess } from '../rig/processes.ts'

const page = readFileSync('docs/releases.md', 'utf8')
const blocks = Array.from(page.matchAll(/^```\w*\n([\s\S]*?)^```/gm), ([, text]) => text)
const findBlock = (words) => blocks.find((text) => text.includes(words))

test('the workflow passes actionlint, which does refuse a wrong one', async () => {
  const lint = (input) => runProcess('actionlint', ['-'], { input })
  const workflow = findBlock('runs-on')
  expect(await lint(workflow)).toMatchObject({ code: 0, stdout: '' })
  expect((await lint(workflow.replace('secrets.', 'secret.'))).code).toBe(1)
})

test('the rollout and the configuration are valid', () => {
  const { spec } = parse(findBlock('kind: FleetRollout'))
  expect(parseFleetSpec(spec)).toMatchObject(spec)
  const config = { clusters: [], ...JSON.parse(findBlock('"registries"')) }
  expect(configSchema.parse(config)).toMatchObject(config)
})
