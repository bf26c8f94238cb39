/** Receivers of notifications on loopback. They use none of the product's code. */
import { createHmac, randomBytes } from 'node:crypto'
import { startServer } from './http.ts'
import { until } from './processes.ts'

/** Whether a request is signed as Standard Webhooks says, with this `whsec_` secret. */
export function isSigned({ headers, body }, secret) {
  const content = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`
  const key = Buffer.from(secret.slice('whsec_'.length), 'base64')
  const signature = createHmac('sha256', key).update(content).digest('base64')
  return (headers['webhook-signature'] ?? '').split(' ').includes(`v1,${signature}`)
}

/** What Slack's documentation says that it acts on in a message's `text`. */
export function listSlackMarkup({ text, mrkdwn = true, parse, link_names: linksNames }) {
  const patterns = [
    /<[^>]*>/g,
    ...(mrkdwn ? [/([*_~`]).+?\1/g] : []),
    ...(parse === 'none' ? [] : [/https?:\/\/\S+/g]),
    ...(linksNames || parse === 'full' ? [/[@#]\w+/g] : []),
  ]
  return patterns.flatMap((pattern) => text.match(pattern) ?? [])
}

const FORMATS = {
  json: (payload) => (payload?.data ? { status: 204, message: payload.data } : { status: 400 }),
  /** As an incoming webhook answers. `text` is as a reader would see it. */
  slack(payload) {
    if (!payload) return { status: 400, text: 'invalid_payload' }
    if (!payload.text) return { status: 400, text: 'no_text' }
    const shown = payload.text.slice(0, 40_000).replaceAll('&lt;', '<').replaceAll('&gt;', '>')
    const message = { text: shown.replaceAll('&amp;', '&'), markup: listSlackMarkup(payload) }
    return { status: 200, text: 'ok', message }
  },
}

/**
 * Give `headroom run` the receiver's `env`, and its `entry` in the configuration's `notify`.
 *
 * @example
 * const hook = await startReceiver()
 * await startHeadroom(planes, [], { config: { notify: [hook.entry] }, env: hook.env })
 * const { message, command } = await hook.receives('RolledBack', 'web')
 */
export async function startReceiver({
  format = 'json',
  name = `${format.toUpperCase()}_URL`,
  on = undefined,
} = {}) {
  const path = `/services/${randomBytes(12).toString('hex')}`
  const server = await startServer((request, response) => {
    const { trouble } = receiver
    if (trouble === 'hang') {
      receiver.hanging.add(response)
      return response.once('close', () => receiver.hanging.delete(response))
    }
    if (trouble === 'reset') return response.destroy()
    const answer =
      trouble ??
      (request.url === path
        ? FORMATS[format](parse(request.body))
        : { status: 404, text: 'no_service' })
    if (answer.message) receiver.messages.push({ ...answer.message, request })
    response.writeHead(answer.status, answer.headers).end(answer.text)
  })
  const receiver = {
    entry: { urlSecret: name, format, on },
    env: { [name]: server.url + path },
    url: server.url + path,
    /** Every request, taken or not. */
    requests: server.requests,
    /** Those that it took: a notification's fields, or for Slack `text` and `markup`. Each has its `request`. */
    messages: [],
    /** While set, how it answers: `hang`, `reset`, or `{ status, headers, text }`. */
    trouble: undefined,
    /** The responses for which a sender is still waiting. */
    hanging: new Set(),
    /** Waits for a JSON notification, of any rollout or of the one with this name. */
    receives: (event, rollout = undefined) =>
      until(
        () =>
          receiver.messages.find(
            (one) => one.event === event && (rollout ?? one.rollout?.name) === one.rollout?.name,
          ) ?? false,
      ),
    /** Waits for a Slack message with this text in it. */
    shows: (text) => until(() => receiver.messages.find((one) => one.text.includes(text)) ?? false),
    stop: server.stop,
  }
  return receiver
}

function parse(body) {
  try {
    return JSON.parse(body)
  } catch {
    return undefined
  }
}
