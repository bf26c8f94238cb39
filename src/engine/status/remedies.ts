/** Every way out that a status can offer. Each is given with the field to edit or the command to run. */
import { BUDGET_ACTIONS, type BudgetAction, budgetRemedy, type Remedy } from '../../budget/index.ts'
import type { Metadata, Resource } from '../../kube/object.ts'

const ADVICE = {
  EditSpec: 'edit it',
  // Not every kind calls it maxFailures.
  RaiseMaxFailures: 'tolerate more failures',
  Upgrade: 'see whether the CRDs, RBAC or proxy need an upgrade',
  RaiseSubrequests: "raise the limit in the Worker's configuration",
  // CloneSets.
  FinishHook: "get the hook's controller going, or do its part",
  AllowRecreate: 'let pods be replaced, with InPlaceIfPossible',
  RemoveOldPod: 'remove the old pod, once it is sure to have stopped',
  DiscardClaims: 'give up its data',
  // A fleet.
  Approve: 'approve it',
  Unfreeze: 'lift the freeze',
  ChangeWindows: 'change the windows',
  AcceptRollback: 'put the revision that it went back to in the spec',
  CorrectSelector: 'correct the selector',
  Adopt: 'take the existing objects over',
  RemoveStage: 'remove the stage',
  LabelCluster: 'label a cluster',
  SetVariable: "give the cluster that value in the Worker's configuration",
  MendDependency: 'get that rollout going',
  WidenDependency: 'let that rollout select the cluster',
  DropDependency: 'drop the dependency',
  MendRegistry: 'get the registry to answer; it is asked again at every tick',
  CorrectLogin: 'give the Worker a login that may pull it',
  CorrectUrl: 'correct the URL',
  PushArtifact: 'push a good artifact to that URL',
  // Sandbox upgrades.
  AwaitOp: 'let that op finish',
  DeleteOp: 'delete it',
  AwaitUpgrades: 'let those end',
  SetProgressDeadline: 'set a progress deadline',
  RecreateOp: 'fix the cause and create the op again, which leaves out the updated sandboxes',
  ReplaceOp: 'delete the op and create it again, since that field cannot be edited',
  CheckSandboxController: "see that OpenKruise Agents' Sandbox controller runs, and read its log",
  InstallAgents: 'install OpenKruise Agents',
  // Sandbox protection.
  DeleteClaim: 'delete the claim',
  Uncordon: 'uncordon the node',
  RenameBudget: 'rename or delete that budget',
  RemoveLabel: 'remove it from the pod and its template',
  // KubeFleet.
  CutSnapshot:
    'have KubeFleet cut a snapshot; under the strategy External, initialise a staged update run',
  EditOverride: 'edit the override',
  DeleteOverrideSnapshot:
    "check KubeFleet's hub agent, or delete that snapshot if its override is gone",
  ClearFinalizers: 'clear the finalizers of the old binding',
  JoinCluster: 'join the cluster to the fleet',
  RepairBinding: 'repair or delete that binding',
}

export type RemedyAction = BudgetAction | keyof typeof ADVICE
export type WayOut = Remedy<RemedyAction>
/** How a way out is followed for one kind of rollout. */
export type Instruction = Pick<Remedy, 'field' | 'command' | 'member' | 'costsAvailability'>

export function isBudgetAction(action: string): action is BudgetAction {
  return (BUDGET_ACTIONS as string[]).includes(action)
}

export function remedy(action: RemedyAction, instruction: Instruction = {}, noun?: string): WayOut {
  const advice = action in ADVICE ? { advice: ADVICE[action as keyof typeof ADVICE] } : {}
  return {
    action,
    advice: '',
    ...(isBudgetAction(action) && budgetRemedy(action, noun)),
    ...advice,
    ...instruction,
  }
}

/** What to do about any request that a cluster turns down. */
export const AFTER_REFUSAL = [
  remedy('RemoveCause'),
  remedy('Upgrade', { command: 'headroom doctor' }),
]

type Named = { resource: Resource; metadata: Pick<Metadata, 'name' | 'namespace'> }

export function editRemedy(object: Named): WayOut {
  const advice = `edit the ${object.resource.kind}`
  return { ...remedy('EditSpec', { command: kubectl('edit', object) }), advice }
}

/** As in `kubectl delete pods/web-x7k2p -n shop`. */
export function kubectl(verb: string, { resource, metadata }: Named, ...flags: string[]): string {
  const type = [resource.plural, resource.group].filter(Boolean).join('.')
  const namespace = metadata.namespace ? ['-n', metadata.namespace] : []
  return commandLine('kubectl', verb, `${type}/${metadata.name}`, ...namespace, ...flags)
}

/** Words as a shell would have to be given them, so that a name in a command stays a name. */
export function commandLine(...words: string[]): string {
  const quote = (word: string): string =>
    /^[\w./:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`
  return words.map(quote).join(' ')
}
