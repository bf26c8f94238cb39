/** The OpenAPI document. It is generated from the routes' declarations, each of which stands beside its handler. */
import * as z from 'zod'
import {
  acceptedSchema,
  clusterStateSchema,
  clusterSummarySchema,
  diffSchema,
  errorSchema,
  resyncSchema,
  rolloutSchema,
} from '../../protocol/api.ts'
import type { App, Route } from './route.ts'

/** Each of these appears once in the document, under its name, and routes refer to it. */
const NAMED_SCHEMAS = z
  .registry<{ id: string }>()
  .add(acceptedSchema, { id: 'Accepted' })
  .add(clusterStateSchema, { id: 'ClusterState' })
  .add(clusterSummarySchema, { id: 'ClusterSummary' })
  .add(diffSchema, { id: 'Diff' })
  .add(errorSchema, { id: 'Error' })
  .add(resyncSchema, { id: 'Resync' })
  .add(rolloutSchema, { id: 'Rollout' })

/** As outputs, objects would be described as closed, and a client would refuse a field that is added. */
const AS_INPUT = { io: 'input' } as const

/** The header that each kind of webhook sender puts its signature in, by security scheme. */
export const SIGNATURE_HEADERS = {
  standardWebhooks: 'webhook-signature',
  github: 'x-hub-signature-256',
  flux: 'x-signature',
}

const SECURITY_SCHEMES = {
  bearer: { type: 'http', scheme: 'bearer', description: 'HEADROOM_API_TOKEN' },
  basic: { type: 'http', scheme: 'basic', description: 'Any name, and the same token' },
  ...mapValues(SIGNATURE_HEADERS, (name) => ({
    type: 'apiKey',
    in: 'header',
    name,
    description: 'An HMAC with HEADROOM_WEBHOOK_SECRET',
  })),
}

const PATH_PARAMETER = /:(\w+)/g

export function addOpenApiRoute(app: App): void {
  app.addRoute(
    {
      method: 'get',
      path: '/api/v1/openapi.json',
      operationId: 'describeApi',
      summary: 'This document',
      reply: { status: 200, type: 'application/json', schema: z.object({}) as z.ZodType<object> },
    },
    (c) => c.json(describeApi(app.declared), 200),
  )
}

function describeApi(routes: Route[]): object {
  const paths: Record<string, object> = {}
  for (const route of routes) {
    const path = route.path.replace(PATH_PARAMETER, '{$1}')
    paths[path] = { ...paths[path], [route.method]: describeOperation(route) }
  }
  const { schemas } = z.toJSONSchema(NAMED_SCHEMAS, { ...AS_INPUT, uri: locateSchema })
  return {
    openapi: '3.1.0',
    info: { title: 'Headroom', version: 'v1' },
    security: [{ bearer: [] }, { basic: [] }],
    paths,
    components: { securitySchemes: SECURITY_SCHEMES, schemas: mapValues(schemas, embedSchema) },
  }
}

function describeOperation(route: Route): object {
  const { operationId, summary, security, body, reply } = route
  return {
    operationId,
    summary,
    security: security?.map((scheme) => ({ [scheme]: [] })),
    parameters: describeParameters(route),
    requestBody: body && { content: describeContent(body.type, body.schema ?? z.unknown()) },
    responses: {
      [reply.status]: {
        description: 'Success',
        headers:
          reply.headers &&
          mapValues(reply.headers, (description) => ({ description, schema: { type: 'string' } })),
        content: describeContent(reply.type, reply.schema ?? z.string()),
      },
      default: {
        description: 'A refusal or a failure, with its cause',
        content: describeContent('application/json', errorSchema),
      },
    },
  }
}

function describeParameters({ path, query }: Route): object[] {
  const inPath = Array.from(path.matchAll(PATH_PARAMETER), ([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }))
  const inQuery = Object.entries(query?.shape ?? {}).map(([name, schema]) => ({
    name,
    in: 'query',
    required: !schema.safeParse(undefined).success,
    description: schema.description,
    schema: describeSchema(schema),
  }))
  return [...inPath, ...inQuery]
}

function describeContent(type: string, schema: z.ZodType): object {
  return { [type]: { schema: describeSchema(schema) } }
}

function describeSchema(schema: z.core.$ZodType): object {
  const named = NAMED_SCHEMAS.get(schema)
  if (named) return { $ref: locateSchema(named.id) }
  if (schema instanceof z.ZodArray) return { type: 'array', items: describeSchema(schema.element) }
  return embedSchema(z.toJSONSchema(schema, AS_INPUT))
}

function locateSchema(name: string): string {
  return `#/components/schemas/${name}`
}

/** Drops the keys that would make a schema a document of its own, against which its references would resolve. */
function embedSchema({ $schema, $id, ...schema }: z.core.JSONSchema.BaseSchema): object {
  return schema
}

function mapValues<T>(record: Record<string, T>, map: (value: T) => object): object {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]))
}
