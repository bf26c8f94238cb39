/** Every reason that a stock object can be given. Programs match on these, and never on a message. */

/** Of several that are equally grave, the first is the object's, so causes come before their effects. */
export const STOCK_REASONS = [
  'ReadRefused',
  'ReadFailed',
  'NodeDown',
  'StuckTerminating',
  // A disruption budget, and a drain that meets one.
  'BudgetsOverlap',
  'BudgetCannotCount',
  'BudgetNeverAllows',
  'UnhealthyPodProtected',
  'BudgetExhausted',
  'SandboxProtected',
  'UnmanagedPod',
  'LocalData',
  // A pod cannot be created.
  'QuotaExceeded',
  'LimitRangeViolated',
  'PodSecurityViolated',
  'MissingServiceAccount',
  'AdmissionRefused',
  // A pod does not serve.
  'BrokenOldPod',
  'MissingSecret',
  'MissingConfigMap',
  'ImagePullFailed',
  'ContainerCannotStart',
  'OutOfMemory',
  'CrashLoop',
  'ProbeFailing',
  'UnboundClaim',
  'Unschedulable',
  'SchedulingGated',
  'NoScheduler',
  'VolumeNotMounted',
  'SandboxNotCreated',
  'InitNotFinished',
  'ReadinessGate',
  'PodsFailing',
  'NotStarting',
  // A Job.
  'BackoffLimitExceeded',
  'DeadlineExceeded',
  'JobFailed',
  'BackingOff',
  'Suspended',
  // Somebody holds it on purpose.
  'Paused',
  'PartitionReached',
  'OnDelete',
  // The cause is not known.
  'NotObserved',
  'ProgressDeadlineExceeded',
  'Unexplained',
  // All is well.
  'Cordoned',
  'Soaking',
  'Progressing',
  'Drained',
  'NotCordoned',
  'Complete',
] as const
export type StockReason = (typeof STOCK_REASONS)[number]
