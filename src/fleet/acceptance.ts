/** Where each object of a release goes in a cluster, and whether the cluster accepts it there. */
import * as z from 'zod'
import { listSome } from '../engine/contract/index.ts'
import { type Failure, rejected } from '../kube/errors.ts'
import { parseApiVersion, type Resource } from '../kube/object.ts'
import { type Allowed, acceptsNamespace, isDefinition, isNamespace } from './allowed.ts'
import type { Manifest } from './schema.ts'

/** As a manifest names an object. Only its kind says whether the namespace counts. */
export interface Named {
  apiVersion: string
  kind: string
  name: string
  namespace: string
}

export interface Address {
  resource: Resource
  namespace?: string
  name: string
}

/** What keeps an object out. `subject` is as in "the kind Role of rbac.authorization.k8s.io/v1". */
export interface Obstacle {
  object: string
  subject: string
  /** The flag that would let it in. Absent if the cluster does not serve the kind. */
  flag?: string
}

export function nameManifest(
  { apiVersion, kind, metadata }: Manifest,
  targetNamespace = 'default',
): Named {
  return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace || targetNamespace }
}

/** `resource` is the object's kind, if the cluster accepts and serves it. */
export function locate(
  { apiVersion, kind, name, namespace }: Named,
  resource: Resource | undefined,
  allowed: Allowed,
): Address | Obstacle {
  const object = `${kind} ${name}`
  if (!resource) {
    const flag = allowed.anyKind ? undefined : '--fleet-kinds'
    return { object, subject: `the kind ${kind} of ${apiVersion}`, flag }
  }
  const address = { resource, namespace: resource.namespaced ? namespace : undefined, name }
  const place = isNamespace(resource) ? name : address.namespace
  return acceptsNamespace(allowed, place)
    ? address
    : { object, subject: `the namespace ${place}`, flag: '--fleet-namespaces' }
}

/** One sentence for each flag, which names every kind or namespace once. */
export function refuse(obstacles: readonly Obstacle[]): Failure | undefined {
  const sentences = Array.from(
    Map.groupBy(obstacles, ({ flag }) => flag),
    ([flag, all]) => {
      const [first, ...others] = new Set(all.map(({ subject }) => subject))
      const more = others.map((subject) => subject.replace(/^the \w+ | of .*/g, ''))
      const rest = more.length > 0 ? `, nor is ${listSome(more, String, ', ', 30)}` : ''
      const lacks = flag
        ? `allowed in this cluster${rest}; see ${flag}`
        : `served by this cluster${rest}`
      return `${all[0]?.object}: ${first} is not ${lacks}`
    },
  )
  return sentences.length > 0 ? rejected(sentences.join('. ')) : undefined
}

const segment = z.string().regex(/^[a-z0-9][-a-z0-9.]*$/)
const definitionSchema = z.object({
  group: segment,
  scope: z.string(),
  names: z.object({ kind: z.string(), plural: segment }),
  versions: z.array(z.object({ name: segment })),
})

/** The kinds that a CRD makes. One that cannot be read makes none, and the API server will say why. */
export function listDefinedKinds({ apiVersion, kind, spec }: Manifest): Resource[] {
  const isCrd = isDefinition({ ...parseApiVersion(apiVersion), kind })
  const { data } = definitionSchema.safeParse(isCrd ? spec : undefined)
  if (!data) return []
  const { group, names, scope, versions } = data
  return versions.map(({ name }) => ({
    group,
    version: name,
    ...names,
    namespaced: scope !== 'Cluster',
  }))
}
