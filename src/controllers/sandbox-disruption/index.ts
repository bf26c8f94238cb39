import type { Controller } from '../../engine/contract/controller.ts'
import { readOnly } from '../../engine/needs.ts'
import { PODS } from '../../kube/resources.ts'
import type { Rule } from '../../kube/rule.ts'
import { hasLabel } from '../../kube/selector.ts'
import { OUR_PDBS, PDB_NAME } from './pdb.ts'
import { type NamespaceSubject, read } from './read.ts'
import { AGENTS, CLAIMS, KINDS, NODES, PDBS, POOLS, SANDBOXES, TEMPLATES } from './schema.ts'
import { step } from './step.ts'
import { uninstall } from './uninstall.ts'

const NEEDS: Rule[] = [
  ...CLAIMS.map((resource): Rule => ({ resource, verbs: ['list', 'watch', 'patch'] })),
  ...TEMPLATES.map((resource): Rule => ({ resource, verbs: ['list', 'watch'] })),
  ...[...POOLS, ...SANDBOXES].map((resource): Rule => ({ resource, verbs: ['list'] })),
  {
    resource: PODS,
    verbs: ['list', 'watch', 'patch'],
    watchOnly: hasLabel(`${AGENTS}/sandbox-name-hash`),
  },
  { resource: PDBS, verbs: ['list', 'watch'], watchOnly: OUR_PDBS },
  { resource: PDBS, verbs: ['create', 'patch', 'delete'], namePrefix: PDB_NAME },
  // Not watched: every kubelet's status report would start a pass. The next tick sees a cordon.
  { resource: NODES, verbs: ['list'] },
]

/** Keeps claimed agent-sandbox pods from being evicted, for a bounded time. */
export const sandboxDisruption: Controller<NamespaceSubject> = {
  name: 'sandbox-disruption',
  kinds: KINDS,
  needs: ({ managed }) => (managed ? NEEDS : readOnly(NEEDS)),
  read,
  step,
  uninstall,
}
