/** Only the operator names outside addresses, so an OCI source must be on a registry of the configuration. */
import { Failure, rejected, type Site } from '../../engine/contract/index.ts'
import { statusSchema } from '../../fleet/schema.ts'
import type { SourceStatus } from '../../fleet/source-status.ts'
import { findCondition } from '../../kube/conditions.ts'
import type { KubeObject } from '../../kube/object.ts'
import { parseReference } from '../../registry/reference.ts'

export function checkRegistry(
  rollout: KubeObject,
  source: SourceStatus,
  site: Site,
): Failure | undefined {
  const reference = parseReference(source.url)
  if (reference instanceof Failure) return reference
  const { host } = reference
  const isListed = site.partial
    ? source.digest !== undefined || !isRefused(rollout)
    : site.config.registries?.some((registry) => registry.host === host)
  if (isListed) return undefined
  return rejected(
    `spec.source.oci.url: ${host} is not among the registries in the Worker's configuration`,
  )
}

/** For a command with no configuration. The Worker can have no other objection to a spec with no content. */
function isRefused({ metadata, status }: KubeObject): boolean {
  const ready = findCondition(statusSchema.safeParse(status).data?.conditions, 'Ready')
  return ready?.reason === 'InvalidSpec' && ready.observedGeneration === metadata.generation
}
