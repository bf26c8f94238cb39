/** The note that a clean sweep leaves with the cluster's proxy, and the requests that carry it. */
import * as z from 'zod'
import { parseJson } from '../../kube/json.ts'
import { type Call, type Connection, send } from '../../kube/transport.ts'
import {
  MAX_NOTE_LENGTH,
  REST_PATH,
  type RestState,
  restStateSchema,
  watchTokenSchema,
} from '../../protocol/rest.ts'

/** The proxy answers from memory. If it takes longer, the sweep that follows should not be kept waiting. */
const ANSWER_WITHIN = 3000

const noteSchema = z.object({
  /** Stands for the configuration and the code that swept. */
  deployment: z.string(),
  /** The watch tokens that the sweep's reads were given: by this cluster, and by its hub if that was read. */
  token: watchTokenSchema,
  hubToken: watchTokenSchema.optional(),
  /** Before this time, a sweep that read the same would write nothing. */
  until: z.number(),
  /** When the heartbeat is due. Absent in observe mode. */
  beatAt: z.number().optional(),
  verdicts: z.record(z.string(), z.number()),
  observed: z.number(),
})
export type Note = z.infer<typeof noteSchema>

/** Undefined for any other answer than our proxy's. Another proxy, or an older one, is no error. */
export async function askProxy(connection: Connection): Promise<RestState | undefined> {
  const text = await call(connection, { method: 'GET', maxBytes: 4 * MAX_NOTE_LENGTH })
  return restStateSchema.safeParse(parseJson(text)).data
}

export function parseNote(text: string | undefined): Note | undefined {
  return noteSchema.safeParse(parseJson(text ?? '')).data
}

/** A note that is lost costs one sweep, so nothing is reported. */
export async function leaveNote(connection: Connection, note: Note): Promise<void> {
  const headers = { 'content-type': 'application/json' }
  await call(connection, { method: 'POST', headers, body: JSON.stringify(note) })
}

function call(connection: Connection, request: Omit<Call, 'path'>): Promise<string> {
  const once = { ...request, path: REST_PATH, isSentOnce: true, timeout: ANSWER_WITHIN }
  return send(connection, once).then(
    ({ status, text }) => (status === 200 ? text : ''),
    // The request quota is spent.
    () => '',
  )
}
