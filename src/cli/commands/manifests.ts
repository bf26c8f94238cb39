/** `headroom manifests`: prints what a cluster needs, as YAML for `kubectl apply`. */
import * as z from 'zod'
import { CONTROLLERS } from '../../controllers/index.ts'
import { type Permissions, rulesFor } from '../../engine/index.ts'
import type { JsonObject } from '../../kube/json.ts'
import {
  type ControllerName,
  controllerName,
  dnsLabel,
  GROUP,
  RELEASES_NAMESPACE,
  SYSTEM_NAMESPACE,
} from '../../protocol/names.ts'
import { defineCommand, type FlagValues } from '../command.ts'
import { localConfigSchema, readConfigAs } from '../config-file.ts'
import { buildCrd } from '../install/crd.ts'
import { PERMISSION_OPTIONS, parsePermissions, readPermissions } from '../install/permissions.ts'
import { buildProxyManifests } from '../install/proxy-deployment.ts'
import { ACCOUNT, buildRbac, warnOfRbac } from '../install/rbac.ts'
import { toYaml } from '../output/yaml.ts'
import { check, splitList, UsageError } from '../usage.ts'
import { PACKAGE } from '../version.ts'

export const manifests = defineCommand({
  summary:
    "Print YAML for kubectl apply: our namespaces and our own group's CRDs, and more on request",
  options: {
    crds: {
      type: 'string',
      multiple: true,
      value: 'A,B',
      help: "Add stand-ins for these controllers' upstream CRDs",
    },
    rbac: {
      type: 'boolean',
      help: "Add the proxy's service account, with the least that the options below need",
    },
    proxy: { type: 'boolean', help: "Add the proxy's Deployment" },
    ...PERMISSION_OPTIONS,
    config: {
      type: 'string',
      value: 'FILE',
      help: "Take the four options above from this configuration's entry for --cluster",
    },
    cluster: {
      type: 'string',
      value: 'NAME',
      help: "With --proxy or --config: this cluster's name. Default: prod, or the configuration's only cluster",
    },
    image: {
      type: 'string',
      value: 'IMAGE',
      help: 'With --proxy: the image that you built from the Dockerfile',
    },
    notify: {
      type: 'string',
      value: 'URL',
      help: "With --proxy: the Worker's address, to send it change events",
    },
    tunnel: {
      type: 'boolean',
      help: 'With --proxy: add a cloudflared sidecar, for a cluster behind NAT',
    },
  },
  examples: [
    'headroom manifests --crds cloneset | kubectl apply -f -',
    'headroom manifests --rbac --proxy --cluster prod --manage cloneset --image IMAGE --tunnel | kubectl apply -f -',
    'headroom manifests --rbac --proxy --config headroom.json --cluster eu --image IMAGE | kubectl apply -f -',
  ],
  async run(flags) {
    const standIns = check('--crds', z.array(controllerName), splitList(flags.crds) ?? [])
    const { name, permissions } = await chooseCluster(flags, standIns)
    const objects: JsonObject[] = [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: SYSTEM_NAMESPACE } },
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: RELEASES_NAMESPACE } },
      ...buildCrds(standIns),
    ]
    const rules = rulesFor(CONTROLLERS, permissions)
    if (flags.rbac) {
      objects.push(...buildRbac(rules))
      const warning = warnOfRbac(rules)
      if (warning) console.error(`Warning: ${warning}`)
    }
    if (flags.proxy) {
      const cluster = check('--cluster', dnsLabel, name)
      const notify = check('--notify', z.url({ protocol: /^https?$/ }).optional(), flags.notify)
      const image = flags.image ?? `${PACKAGE.name}:${PACKAGE.version}`
      objects.push(
        ...buildProxyManifests({ cluster, image, permissions, notify, tunnel: flags.tunnel }),
      )
      const tunnelToken = flags.tunnel ? ' --from-literal=tunnel-token=TUNNEL_TOKEN' : ''
      console.error(
        `The proxy needs its token:\n  headroom token ${cluster} | kubectl -n ${SYSTEM_NAMESPACE} create secret generic ${ACCOUNT} --from-file=token=/dev/stdin${tunnelToken}`,
      )
    }
    process.stdout.write(toYaml(objects))
    return 0
  },
})

async function chooseCluster(
  flags: FlagValues<typeof PERMISSION_OPTIONS> & { config?: string; cluster?: string },
  standIns: ControllerName[],
): Promise<{ name: string; permissions: Permissions }> {
  if (flags.config === undefined) {
    // A stand-in CRD is for a cluster without the upstream controller, so Headroom manages that kind.
    const permissions = parsePermissions({ ...flags, manage: flags.manage ?? standIns })
    return { name: flags.cluster ?? 'prod', permissions }
  }
  const config = await readConfigAs(localConfigSchema, flags.config)
  const names = config.clusters.map(({ name }) => name)
  const name = flags.cluster ?? (names.length === 1 ? names[0] : undefined)
  if (name === undefined)
    throw new UsageError(`--config needs --cluster, with one of: ${names.join(', ') || '(none)'}`)
  return { name, permissions: readPermissions(config, name, flags) }
}

function buildCrds(standInsFor: ControllerName[]): JsonObject[] {
  const { ours = [], upstream = [] } = Object.groupBy(
    CONTROLLERS.flatMap(({ name, kinds }) => kinds.map((kind) => ({ name, kind }))),
    ({ kind }) => (kind.versions[0]?.group === GROUP ? 'ours' : 'upstream'),
  )
  const standIns = upstream.filter(({ name }) => standInsFor.includes(name))
  if (standIns.length > 0) {
    const names = standIns.map(({ kind }) => kind.versions[0]?.kind).join(', ')
    console.error(
      `Warning: the CRDs for ${names} are stand-ins. Applying them would overwrite upstream's real ones, if those are installed.`,
    )
  }
  return [...ours, ...standIns].map(({ kind }) => buildCrd(kind))
}
