import { fileURLToPath } from 'node:url'
import { beforeAll, expect, test } from 'vitest'
import { runProcess } from '../rig/processes.ts'
import { MUTATIONS } from './mutations/index.ts'

let printed

beforeAll(async () => {
  printed = await runProcess(process.execPath, [
    fileURLToPath(new URL('mutants.ts', import.meta.url)),
  ])
}, 900_000)

test.for(MUTATIONS.map(({ rule }) => [rule]))('a check fails without the rule: %s', ([rule]) => {
  expect(printed.stdout, printed.stderr).toContain(`caught: ${rule} (`)
})
