/** Which of the proxy's requests concern the caches of pods. They have met the proxy's rules by then. */
import { parseJson } from '../../kube/json.ts'
import { versionSchema } from '../../kube/object.ts'
import { PODS } from '../../kube/resources.ts'
import { findNewVersion } from '../../kube/write.ts'
import type { StoredReply } from '../replies.ts'
import type { Route } from '../route.ts'
import type { PodCaches } from './pod-caches.ts'

/** The first page of a namespace's pods. A label selector is passed over, as `Query` allows. */
const PLAIN_LIST = /\/pods\?limit=\d+(&labelSelector=[^&]*)?$/

/** Only if the Worker has given a floor. */
export async function answerFromCache(
  caches: PodCaches,
  route: Route,
  { keep, floor }: { keep: string | undefined; floor: string | undefined },
): Promise<StoredReply | undefined> {
  const namespace = findPodNamespace(route)
  const version = versionSchema.safeParse(floor).data
  if (!namespace || !keep || !version || !PLAIN_LIST.test(route.path)) return undefined
  const list = await caches.list(namespace, keep, BigInt(version))
  const headers = { 'content-type': 'application/json' }
  return list === undefined ? undefined : { status: 200, headers, body: Buffer.from(list) }
}

/** For a write that has landed. `sentAt` is by `performance.now()`. */
export function noteWrite(
  caches: PodCaches,
  route: Route,
  { body, reply, sentAt }: { body: Uint8Array; reply: StoredReply; sentAt: number },
): void {
  const namespace = findPodNamespace(route)
  if (!namespace) return
  const decoder = new TextDecoder()
  const version = findNewVersion(parseJson(decoder.decode(body)), decoder.decode(reply.body))
  if (version) caches.noteWrite(namespace, { version: BigInt(version), sentAt })
}

function findPodNamespace({ group, plural, namespace }: Route): string | undefined {
  return group === PODS.group && plural === PODS.plural ? namespace : undefined
}
