/** The clusters are upgraded before the Worker, so a release's Worker must work behind today's. */
import { describe, expect, test } from 'vitest'
import { testRollouts } from './skew.ts'
import { releases, today } from './versions.ts'

describe.for(releases)("the Worker of $name, behind today's CRDs, RBAC and proxy", (release) => {
  const deployed = testRollouts({ worker: release, clusters: today })

  test('is refused nothing', () => {
    expect(deployed.fleet.passes.flatMap(({ problems }) => problems)).toEqual([])
  })
})
