/** The rules by which an add-on's objects go in order, and its Jobs run once. */
const GATES = 'controllers/fleet-hub/gates.ts'
const MEMBER = 'controllers/fleet-member'

export const ADDON_MUTATIONS = [
  {
    rule: 'Nothing follows a hook until that is over',
    edits: [[`${MEMBER}/batch.ts`, 'if (point && !group.every(', 'if (false && !group.every(']],
    race: "an add-on's pre hook fails",
    check: 'order',
  },
  {
    rule: 'A post hook waits for the workloads',
    edits: [[`${MEMBER}/batch.ts`, "point === 'post' && !isSettled", 'false']],
    race: "an add-on's workload never serves",
    check: 'order',
  },
  {
    rule: 'Nothing of a release is written until all of it has been checked',
    edits: [
      [
        `${MEMBER}/prepare.ts`,
        'affordable( unchecked,',
        'affordable(unchecked.splice(0).slice(0, 0),',
      ],
    ],
    race: 'a dry run refuses one object of an add-on',
    check: 'order',
  },
  {
    rule: 'A Job gets its TTL only once its end is recorded',
    edits: [[`${MEMBER}/body.ts`, 'ttl === undefined ? body', 'true ? body']],
    race: 'an add-on brings a Job whose TTL is 0',
    check: 'once',
  },
  {
    rule: 'A Job that two passes have set out to create stays until neither create can land',
    edits: [[`${MEMBER}/writes.ts`, 'entry.sentAt ? now + STRAGGLERS', 'false ? 0']],
    race: "a Job's create lands after another pass has run that Job",
    check: 'once',
  },
  {
    rule: 'Nor is it replaced before then',
    edits: [[`${MEMBER}/prepare.ts`, '!isKeptInPlace(change, now)', 'true']],
    race: "a Job's create lands after that Job has been run and is due to be replaced",
    check: 'once',
  },
  {
    rule: 'A cluster waits for the rollouts that its own depends on',
    edits: [[GATES, 'if (!unmet) return undefined', 'return undefined']],
    race: 'an add-on is released while its dependency is paused',
    check: 'gate',
  },
  {
    rule: 'A cluster that waits for a variable or a dependency still uses its slot',
    edits: [['budget/gates.ts', 'rule?.excusesBroken &&', 'rule &&']],
    race: 'a variable is unset for a cluster that is in the middle of a release',
    check: 'floor',
  },
  {
    rule: 'A gate that needs a person is named even for a broken member',
    edits: [['budget/holders.ts', '|| needsPerson(gate)', '|| gate.approval']],
    race: 'a cluster whose hook has failed lacks a variable for the fix',
    check: 'way out',
  },
  {
    rule: 'What a cluster meets on its old revision does not hide its gate',
    edits: [['controllers/fleet-hub/explain.ts', 'if (isKeptFromRelease(', 'if (false && (']],
    race: 'a cluster that has refused a release lacks a variable for the fix',
    check: 'way out',
  },
  {
    rule: 'A refusal does not hide another error',
    edits: [[`${MEMBER}/refusals.ts`, 'failed.toSorted(', 'failed.filter(isRefused).toSorted(']],
    race: 'one dry run is refused while another keeps failing',
    check: 'silent',
  },
  {
    rule: 'A healthy cluster keeps its date while a write fails',
    edits: [[`${MEMBER}/report.ts`, '(findHealthyDate(stored, generation) ?? since)', 'since']],
    race: 'a healthy cluster cannot write its inventory',
    check: 'restless',
  },
  {
    rule: 'An object that goes during a read is no error',
    edits: [[`${MEMBER}/read.ts`, 'error instanceof Vanished', 'false']],
    race: 'an edited object is deleted between its list and its read',
    check: 'crash',
  },
]
