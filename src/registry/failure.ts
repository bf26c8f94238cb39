/** Why an artifact could not be pulled. */
import { Failure } from '../kube/errors.ts'

export const PULL_REASONS = [
  /** It does not answer, or answers with an error of its own. */
  'RegistryUnavailable',
  /** It, or its token service, does not let us in. */
  'RegistryRefused',
  'ArtifactNotFound',
  /** What it holds is no release. An artifact never changes, so it is not fetched a second time. */
  'ArtifactRefused',
  /** Something else, which may be mended with the artifact as it is. */
  'PullFailed',
] as const
export type PullReason = (typeof PULL_REASONS)[number]

/** Its message never quotes a reply's body or a redirect's query, since either may hold a credential. */
export class PullFailure extends Failure {
  readonly reason: PullReason

  constructor(reason: PullReason, message: string) {
    super(reason === 'RegistryUnavailable' ? 'transient' : 'rejected', message)
    this.reason = reason
  }
}
