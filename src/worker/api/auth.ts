/** The check of the API token, which guards every route but the health check and the webhook. */
import type { Context, Next } from 'hono'
import { HTTPException } from 'hono/http-exception'
import { auth as basicCredentials } from 'hono/utils/basic-auth'
import { equalInConstantTime } from '../../protocol/crypto.ts'
import type { AppEnv } from './context.ts'

/** Lets a request through if it has the API token, as a bearer token or as the Basic password. */
export async function requireApiToken(c: Context<AppEnv>, next: Next): Promise<void> {
  const expected = c.get('secrets').HEADROOM_API_TOKEN
  if (!expected)
    throw new HTTPException(401, {
      message: 'this route is closed until the secret HEADROOM_API_TOKEN is set',
    })

  const bearer = /^Bearer (.+)$/i.exec(c.req.header('authorization') ?? '')?.[1]
  if (!equalInConstantTime(bearer ?? basicCredentials(c.req.raw)?.password ?? '', expected)) {
    // A browser would hold a script's request until somebody answered its login dialog.
    if (!c.req.header('x-requested-with'))
      c.header('www-authenticate', 'Basic realm="Headroom", charset="UTF-8"')
    throw new HTTPException(401, {
      message: 'give HEADROOM_API_TOKEN as a bearer token, or as the Basic password',
    })
  }
  // A browser adds a remembered Basic password to a request that any other site makes it send.
  if (c.req.method !== 'GET' && c.req.method !== 'HEAD' && isCrossSite(c)) {
    throw new HTTPException(403, { message: 'cross-site requests are refused' })
  }
  await next()
}

function isCrossSite(c: Context<AppEnv>): boolean {
  const site = c.req.header('sec-fetch-site')
  if (site !== undefined) return site !== 'same-origin'
  const origin = c.req.header('origin')
  return origin !== undefined && origin !== new URL(c.req.url).origin
}
