/** Rest as the Worker sees it over HTTP: its own route, and the token on the reply to a read. */
import { MAX_NOTE_LENGTH, WATCH_SCOPE_HEADER, WATCH_TOKEN_HEADER } from '../../protocol/rest.ts'
import { makeStatusReply, respond } from '../forward.ts'
import type { StoredReply } from '../replies.ts'
import type { Route } from '../route.ts'
import type { Rest } from './index.ts'

/** A proxy that watches nothing has no tokens, and keeps no note. */
export async function answerRest(rest: Rest | undefined, request: Request): Promise<Response> {
  if (request.method !== 'POST') return Response.json(rest?.readState() ?? { tokens: {} })
  if (rest?.keepNote(await request.text()) === false)
    return respond(makeStatusReply(413, `the note is longer than ${MAX_NOTE_LENGTH} characters`))
  return Response.json({})
}

/** Call it before a request is relayed. What it returns adds any watch token to the reply. */
export function watchRead(
  rest: Rest | undefined,
  route: Route,
  { headers }: Request,
): (reply: StoredReply) => StoredReply {
  const finish = rest?.beginRead(route, headers.get(WATCH_SCOPE_HEADER) ?? undefined)
  return (reply) => {
    const token = finish?.(reply.status)
    return token ? { ...reply, headers: { ...reply.headers, [WATCH_TOKEN_HEADER]: token } } : reply
  }
}
