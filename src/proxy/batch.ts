/** The route that takes several writes in one request. The Worker's side is `kube/coalesce.ts`. */
import { type BatchReply, batchSchema, OWN_HEADERS } from '../kube/coalesce.ts'
import { inParallel } from '../kube/pool.ts'
import { TOKEN_HEADER } from '../protocol/token.ts'
import { makeStatusReply, respond } from './forward.ts'

/** How many of a batch's writes are sent to the API server at once. */
const WIDTH = 16
/**
 * A write that has not started this long after its batch arrived is refused. Reservations rely on
 * a bound on how late a write can land.
 */
const START_WITHIN = 5000

/**
 * Answers several writes at once. Each goes through `dispatch` as a request of its own with the
 * batch's credentials, so it passes the same checks as if it had come alone.
 */
export async function relayBatch(
  request: Request,
  dispatch: (request: Request) => Response | Promise<Response>,
): Promise<Response> {
  const { data: writes } = batchSchema.safeParse(await request.json().catch(() => undefined))
  if (!writes) return respond(makeStatusReply(400, 'a batch is a JSON array of at most 100 writes'))
  const base = new URL('.', request.url).href
  const credentials = [...request.headers].filter(([name]) =>
    ['authorization', TOKEN_HEADER].includes(name),
  )
  const startBy = Date.now() + START_WITHIN

  const answer = async ({
    method,
    path,
    headers,
    body,
  }: (typeof writes)[number]): Promise<Response> => {
    const url = URL.parse(`.${path}`, base)?.href
    const own = Object.entries(headers).filter(
      ([name, value]) => OWN_HEADERS.includes(name) && /^[ -~]*$/.test(value),
    )
    if (!url?.startsWith(`${base}api`))
      return respond(makeStatusReply(403, 'a batch holds only writes to resources'))
    if (Date.now() > startBy)
      return respond(
        makeStatusReply(503, 'the API server was too slow for this write to be started'),
      )
    const length: [string, string] = ['content-length', String(Buffer.byteLength(body))]
    return dispatch(new Request(url, { method, headers: [...credentials, ...own, length], body }))
  }
  const replies: BatchReply[] = []
  await inParallel(writes.entries(), WIDTH, async ([index, write]) => {
    const response = await answer(write)
    replies[index] = {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      body: await response.text(),
    }
  })
  const headers = { 'content-type': 'application/json' }
  return respond({ status: 200, headers, body: Buffer.from(JSON.stringify(replies)) })
}
