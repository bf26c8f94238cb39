/** A program that imports a release's package works with today's. */
import { copyFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { runProcess, temporaryFolder } from '../rig/index.ts'
import { expectToAgree } from './compare.ts'
import { situations } from './situations.ts'
import { ROOT, releases, TSC, today } from './versions.ts'

const listTypes = (module) =>
  Object.fromEntries(Object.entries(module).map(([name, value]) => [name, typeof value]))

describe.for(releases)('the exports of $name', (release) => {
  test.for(release.entries)('from %s are all there', async (entry) => {
    const released = listTypes(await release.import(entry))
    expect(released).not.toEqual({})
    expect(listTypes(await today.import(entry))).toMatchObject(released)
  })

  test('decide makes the same moves, with the same figures, verdicts and reasons', async () => {
    const [released, current] = [await release.import('./budget'), await today.import('./budget')]
    const seen = new Set()
    for (const situation of situations) {
      const decision = released.decide(situation)
      expectToAgree(current.decide(situation), decision, JSON.stringify(situation))
      seen.add(decision.ledger.verdict)
      for (const { action } of decision.moves) seen.add(action)
    }
    expect([...seen].sort().join(' ')).toBe(
      'Complete Failed Paused Progressing Stalled Waiting create delete update',
    )
  })

  test("decide's helpers give the same results", async () => {
    const callHelpers = (budget, situation) => {
      const { members, policy, now } = situation
      return {
        states: members.map((member) => budget.stateOf(member, policy, now)),
        soaked: members.map(({ since }) => budget.hasSoaked(since, policy.minReady, now)),
        seats: budget.seatMembers(situation).map((seat) => ({
          id: seat.member.id,
          standing: seat.standing,
          state: seat.state,
          setAsideAt: budget.setAsideAt(seat, policy),
        })),
        quota: budget.updateQuota(policy.target, policy.partition ?? 0),
        earliest: budget.earliest(members.map(({ gate }) => gate?.until)),
        bare: budget.bareLedger('Waiting', 'ChangeFreeze', 'Frozen.'),
      }
    }
    const [released, current] = [await release.import('./budget'), await today.import('./budget')]
    for (const situation of situations.slice(0, 500))
      expectToAgree(callHelpers(current, situation), callHelpers(released, situation))
  })
})

test.for([...releases, today])("a user's program compiles against $name", async (version) => {
  const project = temporaryFolder()
  version.linkInto(project)
  copyFileSync(join(import.meta.dirname, 'program.ts'), join(project, 'program.mts'))
  const compilerOptions = { noEmit: true, rootDir: '/', typeRoots: [`${ROOT}/node_modules/@types`] }
  writeFileSync(
    join(project, 'tsconfig.json'),
    JSON.stringify({ extends: `${ROOT}/tsconfig.json`, compilerOptions, include: ['program.mts'] }),
  )
  expect(await runProcess(TSC, [], { cwd: project })).toMatchObject({ code: 0, stdout: '' })
})
