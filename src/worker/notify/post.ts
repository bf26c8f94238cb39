/** Sends one request to one receiver, and says how it went in words that never quote the URL. */
import type { Answer, Attempt } from '../../engine/index.ts'
import { Failure } from '../../kube/errors.ts'
import { Timeout } from '../../kube/timeout.ts'
import { parseRetryAfter, REQUEST_TIMEOUT, type Runtime, readUpTo } from '../../kube/transport.ts'
import type { Receiver } from '../../protocol/config.ts'
import { signMessage } from '../../protocol/signature.ts'
import type { Env } from '../env.ts'
import { listSigningSecrets, readAddress } from './address.ts'
import { formatJson, formatSlack } from './formats.ts'

/** These find fault with the request. After any other status the same one may yet be taken. */
const REFUSALS = [400, 413, 422]
/** Slack names an error in one word, such as `channel_is_archived`. */
const ERROR_CODE = /^[a-z]+(?:_[a-z]+)+$/
const LONGEST_CODE = 64

export async function post(
  runtime: Runtime,
  env: Env,
  receiver: Receiver,
  notifications: Attempt['notifications'],
): Promise<Answer> {
  const address = readAddress(env, receiver)
  if (address instanceof Failure) return { problem: address.message }
  const [first] = notifications
  const isJson = receiver.format === 'json'
  const body = isJson ? formatJson(first) : formatSlack(notifications)
  const signed = isJson
    ? await signMessage(await listSigningSecrets(env, receiver, address), {
        id: first.id,
        body,
        now: runtime.now(),
      })
    : { 'webhook-id': first.id }

  const timeout = new Timeout(REQUEST_TIMEOUT)
  try {
    const response = await runtime.fetch(address.url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'user-agent': 'headroom', ...signed },
      body,
      // Only the operator says where notifications go.
      redirect: 'manual',
      signal: timeout.signal,
      timeout,
    })
    return await judge(response, address.url, runtime.now())
  } catch (error) {
    // The error's own words may quote the URL.
    const hasTimedOut = error instanceof Error && error.name === 'TimeoutError'
    return {
      problem: hasTimedOut ? `no answer in ${REQUEST_TIMEOUT / 1000} s` : 'the connection failed',
    }
  } finally {
    timeout.stop()
  }
}

async function judge(
  { ok, status, headers, body }: Response,
  url: string,
  now: number,
): Promise<Answer> {
  if (ok) {
    await body?.cancel().catch(() => {})
    return {}
  }
  const { text = '', isCutShort } =
    (body && (await readUpTo(body, LONGEST_CODE).catch(() => {}))) ?? {}
  const isCode = !isCutShort && ERROR_CODE.test(text) && !url.includes(text)
  const remark = status < 400 ? ', a redirect, which is not followed' : isCode ? ` ${text}` : ''
  return {
    problem: `HTTP ${status}${remark}`,
    isRefusal: REFUSALS.includes(status),
    retryAfter: parseRetryAfter(headers.get('retry-after'), now),
  }
}
