import * as z from 'zod'
import { CONTROLLERS } from '../../controllers/index.ts'
import { controllerName, GROUP, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { check, defineCommand, listOf } from '../command.ts'
import { crdOf } from '../crd.ts'
import { toYaml } from '../documents.ts'

export const manifests = defineCommand({
  summary: "Print YAML for kubectl apply: our namespace and our own group's CRDs",
  options: {
    crds: {
      type: 'string',
      multiple: true,
      value: 'A,B',
      help: "Add stand-ins for these controllers' upstream CRDs",
    },
  },
  examples: ['headroom manifests --crds cloneset | kubectl apply -f -'],
  async run(flags) {
    const wanted = check('--crds', z.array(controllerName), listOf(flags.crds) ?? [])
    const { ours = [], upstream = [] } = Object.groupBy(
      CONTROLLERS.flatMap(({ name, kinds }) => kinds.map((kind) => ({ name, kind }))),
      ({ kind }) => (kind.versions[0]?.group === GROUP ? 'ours' : 'upstream'),
    )
    const standIns = upstream.filter(({ name }) => wanted.includes(name))
    if (standIns.length > 0) {
      const names = standIns.map(({ kind }) => kind.versions[0]?.kind).join(', ')
      console.error(
        `Warning: the CRDs for ${names} are stand-ins. Applying them would overwrite upstream's real ones, if those are installed.`,
      )
    }
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: SYSTEM_NAMESPACE } }
    process.stdout.write(
      toYaml([namespace, ...[...ours, ...standIns].map(({ kind }) => crdOf(kind))]),
    )
    return 0
  },
})
