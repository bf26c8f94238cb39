/** What a cluster's Durable Object can be asked. Only the Worker's own code can reach an object. */
export const OBJECT_ROUTES = {
  /** The body is a list of requeues for this cluster. */
  wake: 'https://object/wake',
  /** A proxy's request for a WebSocket, whose token has been checked. */
  connect: 'https://object/connect',
  /** The body is a request frame, to be sent over the link. */
  relay: 'https://object/relay',
  /** For a courier: its receiver is owed something. There is no body. */
  deliver: 'https://object/deliver',
} as const
