/** The rules of a KubeFleet placement: what is evidence that a cluster is down, and its ways out. */
const inPlacement = (file, text, replacement) => [
  [`controllers/kubefleet/${file}`, text, replacement],
]
const world = 'kubefleet'

export const KUBEFLEET_MUTATIONS = [
  {
    rule: 'A cluster whose Works could not be made may still serve',
    edits: inPlacement('health.ts', "'failed', detail, mayServe: true", "'failed', detail"),
    world,
    check: 'floor',
  },
  {
    rule: 'A cluster that is past its deadline may still serve',
    edits: inPlacement('health.ts', "'changing', detail, mayServe: true", "'changing', detail"),
    race: 'a fix follows a snapshot that no cluster got to apply',
    world,
    check: 'floor',
  },
  {
    rule: 'A cluster that is never reported on may still serve',
    edits: inPlacement('health.ts', "'unknown', mayServe: true", "'unknown'"),
    race: 'a cluster is dropped and falls silent, and so does its replacement',
    world,
    check: 'floor',
  },
  {
    rule: 'A cluster that failed to apply an old snapshot gets the new one at once',
    edits: inPlacement('health.ts', 'unmet.reason === NOT_APPLIED', 'false'),
    world,
    check: 'held',
  },
  {
    rule: 'A placement that allows no cluster to be unavailable has none taken down',
    edits: inPlacement('observe.ts', 'zeroCountsAsOne: false,', ''),
    world,
    check: 'floor',
  },
  {
    rule: 'A cluster that is missing is presumed to serve only in a paced first install',
    edits: [['budget/counts.ts', ' && policy.maxStarting !== undefined', '']],
    race: 'a fix follows a failed override on a placement that is short of clusters',
    world,
    check: 'floor',
  },
  {
    rule: 'Under Abort, the way to tolerate a failure is the failure policy',
    edits: inPlacement('explain.ts', 'spec.mustAbort ?', 'false ?'),
    world,
    check: 'way out',
  },
]
