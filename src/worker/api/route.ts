/** How a route is declared. One declaration both serves the route and describes it in the OpenAPI document. */
import { type Context, Hono, type TypedResponse } from 'hono'
import type * as z from 'zod'
import type { AppEnv } from './context.ts'

export interface Route {
  method: 'get' | 'post'
  /** In Hono's form, where `:name` is a parameter. */
  path: string
  operationId: string
  summary: string
  /** Any one of these security schemes admits a caller. Default: those of the API token. */
  security?: string[]
  /** The query and the body are only described here. The handler parses them, and words the refusal. */
  query?: z.ZodObject
  body?: { type: string; schema?: z.ZodType }
  reply: SuccessReply
}

export interface SuccessReply {
  status: 200 | 202
  type: 'application/json' | 'text/plain' | 'text/html'
  schema?: z.ZodType
  /** What each header holds, by its name. */
  headers?: Record<string, string>
}

/** The compiler holds the handler of a JSON route to the reply's schema and status. */
type Answer<R extends SuccessReply> = R extends { schema: z.ZodType }
  ? Response & TypedResponse<z.output<R['schema']>, R['status'], 'json'>
  : Response

/** A Hono app that keeps the declarations of its routes. */
export class App extends Hono<AppEnv> {
  readonly declared: Route[] = []

  addRoute<const R extends Route>(
    route: R,
    handle: (c: Context<AppEnv, R['path']>) => Answer<R['reply']> | Promise<Answer<R['reply']>>,
  ): void {
    this.declared.push(route)
    this.on(route.method, route.path, (c): Response | Promise<Response> => handle(c))
  }
}

export function replyWithJson<Schema extends z.ZodType>(
  schema: Schema,
): { status: 200; type: 'application/json'; schema: Schema } {
  return { status: 200, type: 'application/json', schema }
}
