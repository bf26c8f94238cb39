/** The types that every route shares: the app, and what a handler finds on its request's context. */
import type { OpenAPIHono } from '@hono/zod-openapi'
import type { Env, Secrets } from '../env.ts'

export type AppEnv = { Bindings: Env; Variables: { secrets: Secrets } }

export type App = OpenAPIHono<AppEnv>
