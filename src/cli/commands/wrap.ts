/** `headroom wrap`: puts plain manifests into a FleetRollout, and checks that a hub would accept it. */
import {
  MAX_CONTENT_BYTES,
  MAX_MANIFESTS,
  manifestSchema,
  ROLLOUTS,
  specSchema,
} from '../../fleet/schema.ts'
import { describeIssues, rejected } from '../../kube/errors.ts'
import { isRecord, type JsonObject } from '../../kube/json.ts'
import { formatApiVersion } from '../../kube/object.ts'
import { defineCommand } from '../command.ts'
import { type FileObject, readDocuments } from '../documents.ts'
import { toYaml } from '../output/yaml.ts'
import { parseRolloutName } from '../rollout-name.ts'
import { UsageError } from '../usage.ts'

/** Room for comments and indentation around the most that a rollout can hold. */
const MAX_INPUT_MIB = 4

export const wrap = defineCommand({
  summary: 'Print a FleetRollout that holds the manifests of a file',
  argument: '<NAME>',
  options: {
    filename: {
      type: 'string',
      short: 'f',
      multiple: true,
      value: 'FILE',
      help: 'Manifests as YAML or JSON, or - for standard input. Repeatable',
    },
    base: {
      type: 'string',
      value: 'FILE',
      help: 'A FleetRollout to take all but the name and manifests from. Default: none, so every cluster',
    },
  },
  examples: [
    'kustomize build | headroom wrap web -f - | kubectl apply --server-side --force-conflicts -f -',
    'headroom wrap web -f web.yaml --base stages.yaml',
  ],
  async run({ filename: files = [], base }, target) {
    const name = parseRolloutName(target)
    if (files.length === 0) throw new UsageError('give the manifests with -f FILE, or -f -')
    const documents: FileObject[] = []
    for (const file of files) documents.push(...(await readDocuments(file, MAX_INPUT_MIB)))
    process.stdout.write(toYaml([wrapManifests(name, documents, await readBase(base))]))
    return 0
  },
})

async function readBase(file: string | undefined): Promise<JsonObject> {
  if (file === undefined) return {}
  const [first, ...others] = await readDocuments(file, MAX_INPUT_MIB)
  if (first?.value.kind === ROLLOUTS.kind && others.length === 0) return first.value
  throw rejected(`--base: ${file} must hold one FleetRollout and nothing else`)
}

/** Throws, naming the document, if the hub would refuse the rollout or it would expose a secret. */
export function wrapManifests(
  name: string,
  documents: FileObject[],
  base: JsonObject = {},
): JsonObject {
  if (documents.length === 0)
    throw rejected('the input holds no objects; check the command that printed it')
  if (documents.length > MAX_MANIFESTS) throw tooLarge(documents.length, MAX_MANIFESTS, 'objects')
  const origins = new Map<string, string>()
  for (const document of documents) {
    const identity = identify(document)
    const twin = origins.get(identity)
    if (twin) throw rejected(`${document.origin}: ${identity} is also in ${twin}; keep only one`)
    origins.set(identity, document.origin)
  }

  const manifests = documents.map(({ value }) => value)
  const spec: JsonObject = { ...(isRecord(base.spec) ? base.spec : {}), manifests }
  const { error } = specSchema.safeParse(spec)
  if (error) throw rejected(`--base: ${describeIssues(error, ['spec'])}`)
  const bytes = Buffer.byteLength(JSON.stringify({ manifests, overrides: spec.overrides }))
  if (bytes > MAX_CONTENT_BYTES) throw tooLarge(bytes, MAX_CONTENT_BYTES, 'bytes as JSON')

  const { labels, annotations } = isRecord(base.metadata) ? base.metadata : {}
  const metadata = { name, labels, annotations }
  return { apiVersion: formatApiVersion(ROLLOUTS), kind: ROLLOUTS.kind, metadata, spec }
}

/** Checks one manifest, and names it as in `Deployment.apps shop/web`. */
function identify({ origin, value }: FileObject): string {
  const { data, error } = manifestSchema.safeParse(value)
  if (error) throw rejected(`${origin}: ${describeIssues(error)}`)
  const { apiVersion, kind, metadata } = data
  const group = apiVersion.split('/').slice(0, -1)
  const path = [metadata.namespace, metadata.name].filter(Boolean).join('/')
  const identity = `${[kind, ...group].join('.')} ${path}`
  if (kind.toLowerCase() === 'secret' && group.length === 0) {
    throw rejected(
      `${origin}: ${identity} is refused, since anyone who can read the rollout could read it; deliver it another way, such as a secrets operator`,
    )
  }
  if (kind === ROLLOUTS.kind)
    throw rejected(`${origin}: is a FleetRollout already; to keep its settings, give it as --base`)
  return identity
}

function tooLarge(size: number, limit: number, unit: string): Error {
  return rejected(
    `the input has ${size} ${unit}, and a rollout holds at most ${limit}; split it into several rollouts`,
  )
}
