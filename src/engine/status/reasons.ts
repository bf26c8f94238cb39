/** Every reason that a status can have. Programs match on these, and never on a message. */
import { BUDGET_REASONS } from '../../budget/index.ts'
import { PULL_REASONS } from '../../registry/failure.ts'
import { HOLD_REASONS } from './causes.ts'

/**
 * A request failed. `Refused` needs somebody to act; `Failed` is an error that may pass. `TooCostly`
 * is for an object that takes more requests than a pass may send.
 */
export const ERROR_REASONS = [
  'WriteRefused',
  'WriteFailed',
  'ReadRefused',
  'ReadFailed',
  'TooCostly',
] as const

const OWN_REASONS = [
  // Any controller.
  'InvalidSpec',
  // An older Worker gives this to a CloneSet.
  'UnsupportedField',
  'Retrying',
  // A fleet, and one of its bindings.
  'NoClusters',
  'ObjectsLeft',
  'RollingBack',
  'RolledBack',
  'Pulling',
  ...PULL_REASONS,
  'Healthy',
  'Down',
  'Failed',
  'Occupied',
  // Sandbox upgrades.
  'Queued',
  'NoSandboxKind',
  'SandboxesFailed',
  'Aborted',
  // Sandbox protection, for a namespace and for one claim.
  'Protected',
  'NothingProtected',
  'DrainPending',
  'Released',
  'ReleaseOverdue',
  'OtherBudget',
  'BudgetNameTaken',
  'LabelTaken',
  'InvalidSettings',
  'BudgetRefused',
  'PodRefused',
  // KubeFleet.
  'NoSnapshot',
  'SnapshotIncomplete',
  'InvalidOverride',
  'OverrideChanging',
  'InvalidBinding',
] as const

export const REASONS = [...BUDGET_REASONS, ...HOLD_REASONS, ...ERROR_REASONS, ...OWN_REASONS]
export type Reason = (typeof REASONS)[number]

/** A rollout that is stalled for one of these goes on by itself once the cause has gone. */
export const RETRIED_REASONS: readonly string[] = [
  'Refused',
  ...ERROR_REASONS,
  'RegistryUnavailable',
  // An older Worker gives these two as the reason of a namespace's sandbox protection.
  'BudgetRefused',
  'PodRefused',
] satisfies Reason[]
