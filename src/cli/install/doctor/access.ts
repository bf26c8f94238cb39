/** Checks that the proxy's rules and the cluster's RBAC allow every request that the controllers need. */
import { fleetSource } from '../../../controllers/fleet-source/index.ts'
import { CONTROLLERS } from '../../../controllers/index.ts'
import { type Permissions, rulesFor, type Site } from '../../../engine/index.ts'
import { inParallel } from '../../../kube/pool.ts'
import type { Connection } from '../../../kube/transport.ts'
import { formatPermissions } from '../permissions.ts'
import { failed, formatClusterAdd, type HopCheck, ok } from './check.ts'
import { listProbes, type Refusal } from './probes.ts'

const WIDTH = 16
const MOST_NAMED = 8

export async function checkPermissions(
  { cluster, config }: Site,
  connection: Connection,
): Promise<HopCheck[]> {
  const permissions = { ...cluster, observe: config.observe }
  // Only a hub that pulls artifacts misses the rights for that, which an older installation lacks.
  const pulls = config.registries?.[0] && config.clusters.some(({ hub }) => hub === cluster.name)
  const controllers = CONTROLLERS.filter((controller) => pulls || controller !== fleetSource)
  const probes = rulesFor(controllers, permissions).flatMap(listProbes)
  const results: (Refusal | undefined)[] = []
  await inParallel(probes.entries(), WIDTH, async ([index, probe]) => {
    results[index] = await probe(connection)
  })
  const { proxy = [], rbac = [] } = Object.groupBy(
    results.filter((refusal) => refusal !== undefined),
    ({ byProxy }) => (byProxy ? 'proxy' : 'rbac'),
  )
  const flags = quoteFlags(permissions)
  const options = flags.join(' ') || 'no --manage, --observe or --fleet-* option'
  const manifests = ['headroom manifests --rbac', ...flags].join(' ')
  const reinstall = cluster.connect ? formatClusterAdd(cluster) : undefined
  return [
    proxy.length > 0
      ? failed(
          'proxy rules',
          describeRefusals(proxy),
          reinstall ?? `run this version of the proxy, with ${options}`,
        )
      : ok('proxy rules', 'allow all that is needed'),
    rbac.length > 0
      ? failed('RBAC', describeRefusals(rbac), reinstall ?? `${manifests} | kubectl apply -f -`)
      : // What the proxy refuses never reaches the API server.
        ok(
          'RBAC',
          proxy.length > 0 ? 'allows all that the proxy relays' : 'allows all that is needed',
        ),
  ]
}

function describeRefusals(refusals: Refusal[]): string {
  const all = [...new Set(refusals.map(({ what }) => what))]
  const rest = all.length > MOST_NAMED ? `, and ${all.length - MOST_NAMED} more` : ''
  return `refuses to ${all.slice(0, MOST_NAMED).join(', ')}${rest}`
}

/** A shell would expand the `*` and `!` of a namespace pattern. */
function quoteFlags(permissions: Permissions): string[] {
  return formatPermissions(permissions).map((flag) =>
    /[*!]/.test(flag) ? `${flag.replace('=', "='")}'` : flag,
  )
}
