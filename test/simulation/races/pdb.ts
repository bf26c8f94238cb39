import {
  CLAIMS,
  checkSandboxes,
  deploySandboxes,
  startNeighbours,
} from '../worlds/sandbox-disruption.ts'
import { answeredAfter, dies } from './script.ts'

const DELETE_PDB = /DELETE .*poddisruptionbudgets/

/** A race that begins with one protected claim. `vanish` takes that away without a pass seeing it. */
const over = (play) => async (sim, controls) => {
  const site = deploySandboxes(sim, { subrequests: 10_000 })
  startNeighbours(sim, site)
  const { metadata } = site.addClaim('first', 'a')
  await controls.pass()
  const vanish = () => {
    site.store.patch(CLAIMS, metadata, { metadata: { finalizers: null } })
    site.store.delete(CLAIMS, metadata)
    return sim.clock.run()
  }
  const optIn = (enableDisruptionControl) =>
    site.editTemplate({ spec: { enableDisruptionControl } })
  await play({ ...controls, site, vanish, optIn })
  return () => checkSandboxes(sim, site)
}

export const PDB_RACES = {
  'a list of claims is out of date when it arrives': over(async ({ site, vanish, next, pass }) => {
    await vanish()
    next(/GET .*sandboxclaims/, answeredAfter(1000))
    await pass()
    site.addClaim('second', 'a')
    await pass()
  }),

  'a claim comes while a delete of the PDB is on its way': over(async (race) => {
    await race.vanish()
    race.next(DELETE_PDB, dies(9000))
    await race.pass()
    race.site.addClaim('second', 'a')
    await race.pass()
  }),

  'the last claim goes unseen': over(({ vanish }) => vanish()),

  'a template opts in again while a delete of the PDB is on its way': over(async (race) => {
    race.optIn(false)
    race.next(DELETE_PDB, dies(9000))
    await race.pass()
    race.optIn(true)
    await race.pass()
  }),
}
