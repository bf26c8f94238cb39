/**
 * The OpenAPI document, and the parts that route declarations share. The document is generated
 * from those declarations, each of which stands beside its handler.
 */
import { createRoute } from '@hono/zod-openapi'
import * as z from 'zod'
import {
  acceptedSchema,
  clusterStateSchema,
  clusterSummarySchema,
  errorSchema,
  resyncSchema,
  rolloutSchema,
} from '../../protocol/api.ts'
import type { App } from './context.ts'

// A schema with an id appears once in the document, under that name, and routes refer to it.
const Rollout = rolloutSchema.meta({ id: 'Rollout' })
export const SCHEMAS = {
  Accepted: acceptedSchema.meta({ id: 'Accepted' }),
  ClusterState: clusterStateSchema
    .extend({ rollouts: z.array(Rollout) })
    .meta({ id: 'ClusterState' }),
  ClusterSummary: clusterSummarySchema.meta({ id: 'ClusterSummary' }),
  Resync: resyncSchema.meta({ id: 'Resync' }),
  Rollout,
}

interface Described<Type extends string, Schema> {
  description: string
  content: Record<Type, { schema: Schema }>
}

/** A successful response that is JSON. The compiler holds the route's handler to the schema. */
export function describeJson<Schema extends z.ZodType>(
  schema: Schema,
): Described<'application/json', Schema> {
  return { description: 'Success', content: { 'application/json': { schema } } }
}

/** A successful response that is text. */
export function describeText(type: 'text/plain' | 'text/html'): Described<string, z.ZodString> {
  return { description: 'Success', content: { [type]: { schema: z.string() } } }
}

/** The `default` response of every route. */
export const FAILURE = {
  ...describeJson(errorSchema.meta({ id: 'Error' })),
  description: 'A refusal or a failure, with its cause',
}

/** The header that each kind of webhook sender puts its signature in, by security scheme. */
export const SIGNATURE_HEADERS = {
  standardWebhooks: 'webhook-signature',
  github: 'x-hub-signature-256',
  flux: 'x-signature',
}

const describeApi = createRoute({
  method: 'get',
  path: '/api/v1/openapi.json',
  operationId: 'describeApi',
  summary: 'This document',
  responses: { 200: describeJson(z.object({})), default: FAILURE },
})

export function addOpenApiRoute(app: App): void {
  const registry = app.openAPIRegistry
  registry.registerComponent('securitySchemes', 'bearer', {
    type: 'http',
    scheme: 'bearer',
    description: 'HEADROOM_API_TOKEN',
  })
  registry.registerComponent('securitySchemes', 'basic', {
    type: 'http',
    scheme: 'basic',
    description: 'Any name, and the same token',
  })
  for (const [scheme, name] of Object.entries(SIGNATURE_HEADERS)) {
    registry.registerComponent('securitySchemes', scheme, {
      type: 'apiKey',
      in: 'header',
      name,
      description: 'An HMAC with HEADROOM_WEBHOOK_SECRET',
    })
  }

  app.openapi(describeApi, (c) => {
    const document: object = app.getOpenAPI31Document({
      openapi: '3.1.0',
      info: { title: 'Headroom', version: 'v1' },
      security: [{ bearer: [] }, { basic: [] }],
    })
    return c.json(document, 200)
  })
}
