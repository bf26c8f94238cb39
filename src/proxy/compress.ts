/**
 * Compresses the proxy's large replies, over a link and over HTTP. Both ways are negotiated as their
 * standards say, so a Worker that does not agree to it gets plain replies.
 */
import { promisify } from 'node:util'
import { constants, gzip } from 'node:zlib'
import { accepts } from 'hono/accepts'
import type { MiddlewareHandler } from 'hono/types'
import type { ClientOptions } from 'ws'
import { MAX_INFLATED_BYTES } from '../kube/transport.ts'

/** A smaller reply fits a new connection's first burst of packets, so compressing it would save no time. */
const SMALLEST = 8 * 1024
/** Lists repeat themselves so much that the fastest level gets most of the gain. */
const FASTEST = { level: constants.Z_BEST_SPEED }

/** Each frame is compressed by itself, so its size says nothing of what another frame holds. */
export const LINK_COMPRESSION: ClientOptions['perMessageDeflate'] = {
  clientNoContextTakeover: true,
  serverNoContextTakeover: true,
  threshold: SMALLEST,
  zlibDeflateOptions: FASTEST,
}

/** For HTTP. A reply of unknown length, such as a watch, is left to stream. */
export const gzipReplies: MiddlewareHandler = async (c, next) => {
  await next()
  const bytes = Number(c.res.headers.get('content-length'))
  if (bytes < SMALLEST || bytes > MAX_INFLATED_BYTES) return
  const wanted = accepts(c, { header: 'Accept-Encoding', supports: ['gzip'], default: 'identity' })
  if (wanted !== 'gzip') return
  const body = await promisify(gzip)(await c.res.arrayBuffer(), FASTEST)
  c.res = new Response(body, c.res)
  c.res.headers.set('content-encoding', 'gzip')
  c.res.headers.set('content-length', String(body.length))
}
