import * as z from 'zod'
import {
  acceptedSchema,
  clusterStateSchema,
  clusterSummarySchema,
  errorSchema,
  PROBLEMS_HEADER,
  resyncSchema,
  rolloutQuerySchema,
  rolloutSchema,
} from '../../protocol/api.ts'

const SCHEMAS = {
  Accepted: acceptedSchema,
  ClusterState: clusterStateSchema,
  ClusterSummary: clusterSummarySchema,
  Error: errorSchema,
  Resync: resyncSchema,
  Rollout: rolloutSchema,
}

const SIGNATURES = {
  standardWebhooks: 'webhook-signature',
  github: 'x-hub-signature-256',
  flux: 'x-signature',
}

const refer = (name: string): { $ref: string } => ({ $ref: `#/components/schemas/${name}` })
const json = (schema: object): object => ({ 'application/json': { schema } })
const one = (name: keyof typeof SCHEMAS): object => json(refer(name))
const many = (name: keyof typeof SCHEMAS): object => json({ type: 'array', items: refer(name) })
const text = (type: string): object => ({ [type]: { schema: { type: 'string' } } })

interface Operation {
  id: string
  summary: string
  query?: z.ZodObject
  body?: object
  content: object
  headers?: object
  /** By default, the API token. */
  security?: object[]
}

const CLUSTERS = z.object({ cluster: z.array(z.string()).optional().describe('Default: all') })
const PROBLEMS = {
  [PROBLEMS_HEADER]: {
    description: 'What could not be read, as a JSON array of strings in URI encoding',
    schema: { type: 'string' },
  },
}

const OPERATIONS: Record<string, Operation> = {
  'get /healthz': {
    id: 'checkHealth',
    summary: 'Liveness',
    content: text('text/plain'),
    security: [],
  },
  'get /': {
    id: 'showDashboard',
    summary: 'The dashboard',
    query: CLUSTERS,
    content: text('text/html'),
  },
  'get /dashboard/{cluster}': {
    id: 'showCluster',
    summary: "One cluster's part of the dashboard. Its markup may change",
    content: text('text/html'),
  },
  'get /metrics': {
    id: 'getMetrics',
    summary: 'Prometheus gauges',
    query: CLUSTERS,
    content: text('text/plain'),
  },
  'get /api/v1/openapi.json': {
    id: 'describeApi',
    summary: 'This document',
    content: json({ type: 'object' }),
  },
  'get /api/v1/clusters': {
    id: 'listClusters',
    summary: 'The clusters in the configuration. None is contacted',
    content: many('ClusterSummary'),
  },
  'get /api/v1/clusters/{cluster}': {
    id: 'getCluster',
    summary: "A cluster's reachability, heartbeat and rollouts. It answers 200 for a dead one too",
    query: rolloutQuerySchema,
    content: one('ClusterState'),
  },
  'get /api/v1/clusters/{cluster}/rollouts': {
    id: 'listRollouts',
    summary: "A cluster's rollouts, or 502 if it cannot be read at all",
    query: rolloutQuerySchema,
    content: many('Rollout'),
    headers: PROBLEMS,
  },
  'get /api/v1/clusters/{cluster}/rollouts/{kind}/{namespace}/{name}': {
    id: 'getRollout',
    summary: 'One rollout. The namespace of a cluster-scoped one is - or _',
    content: one('Rollout'),
    headers: PROBLEMS,
  },
  'post /api/v1/resync': {
    id: 'resync',
    summary: 'Asks for a pass now',
    body: one('Resync'),
    content: one('Accepted'),
  },
  'post /webhooks/resync': {
    id: 'resyncByWebhook',
    summary: 'Asks for a pass now. A body that is not a Resync narrows nothing',
    query: CLUSTERS,
    body: { '*/*': {} },
    content: one('Accepted'),
    security: Object.keys(SIGNATURES).map((scheme) => ({ [scheme]: [] })),
  },
}

/** The OpenAPI document. Its schemas are the ones that the Worker and the CLI parse with. */
export function describeApi(): object {
  const paths: Record<string, object> = {}
  for (const [route, operation] of Object.entries(OPERATIONS)) {
    const [method = '', path = ''] = route.split(' ')
    paths[path] = { ...paths[path], [method]: describeOperation(method, path, operation) }
  }
  const signatures = Object.entries(SIGNATURES).map(([scheme, name]) => [
    scheme,
    { type: 'apiKey', in: 'header', name, description: 'An HMAC with HEADROOM_WEBHOOK_SECRET' },
  ])
  return {
    openapi: '3.1.0',
    info: { title: 'Headroom', version: 'v1' },
    security: [{ bearer: [] }, { basic: [] }],
    paths,
    components: {
      schemas: describeSchemas(),
      securitySchemes: {
        bearer: { type: 'http', scheme: 'bearer', description: 'HEADROOM_API_TOKEN' },
        basic: { type: 'http', scheme: 'basic', description: 'Any name, and the same token' },
        ...Object.fromEntries(signatures),
      },
    },
  }
}

function describeOperation(method: string, path: string, operation: Operation): object {
  const { id, summary, query, body, content, headers, security } = operation
  const inPath = Array.from(path.matchAll(/{(\w+)}/g), ([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }))
  const inQuery = Object.entries((query && z.toJSONSchema(query).properties) ?? {}).map(
    ([name, schema]) => ({ name, in: 'query', schema }),
  )
  return {
    operationId: id,
    summary,
    security,
    parameters: [...inPath, ...inQuery],
    requestBody: body && { content: body },
    responses: {
      [method === 'post' ? 202 : 200]: { description: 'Success', headers, content },
      default: { description: 'A refusal or a failure, with its cause', content: one('Error') },
    },
  }
}

function describeSchemas(): object {
  const registry = z.registry<{ id: string }>()
  for (const [id, schema] of Object.entries(SCHEMAS)) registry.add(schema, { id })
  // As inputs, objects stay open to the fields that a later version adds.
  const { schemas } = z.toJSONSchema(registry, { io: 'input', uri: (id) => refer(id).$ref })
  return Object.fromEntries(
    Object.entries(schemas).map(([id, { $id: _, $schema: __, ...schema }]) => [id, schema]),
  )
}
