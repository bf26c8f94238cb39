/**
 * How the Worker and the proxy find out that a cluster is at rest. The proxy watches whatever a tick's
 * sweep reads, and a _watch token_ stands for "none of that has changed". docs/rest.md has the protocol.
 */
import * as z from 'zod'

/** `GET` gives the tokens and the note, and `POST` stores a note. Neither reaches the API server. */
export const REST_PATH = '/rest'
/** On a read that the proxy should watch: the scope that it belongs to. */
export const WATCH_SCOPE_HEADER = 'headroom-watch-scope'
/** On the reply, if a watch covered the read from before it began. */
export const WATCH_TOKEN_HEADER = 'headroom-watch-token'

/** A cluster's own sweep, or its members' reads of it as their hub. Each has a token of its own. */
export const watchScopeSchema = z.enum(['own', 'members'])
export type WatchScope = z.infer<typeof watchScopeSchema>

/** However little changes, a cluster is swept this often. */
export const SWEEP_EVERY = 600_000

export const MAX_NOTE_LENGTH = 2048
export const watchTokenSchema = z.string().max(128)

export const restStateSchema = z.object({
  tokens: z.object({ own: watchTokenSchema.optional(), members: watchTokenSchema.optional() }),
  /** What the last clean sweep left. The proxy does not look into it. */
  note: z.string().optional(),
})
export type RestState = z.infer<typeof restStateSchema>
