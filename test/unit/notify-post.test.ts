/** The request to a receiver, sent to real servers on loopback. */
import { expect, onTestFinished, test } from 'vitest'
import { systemRuntime } from '../../src/kube/transport.ts'
import { signMessage } from '../../src/protocol/signature.ts'
import { deriveSigningSecret, randomSecret } from '../../src/protocol/token.ts'
import { post } from '../../src/worker/notify/post.ts'
import { isSigned, startReceiver } from '../rig/receiver.ts'

const HEADROOM_SECRET = randomSecret()
const STALL = {
  id: 'msg_1',
  event: 'Stalled',
  timestamp: '2030-01-01T00:00:00Z',
  cluster: 'eu',
  rollout: { kind: 'CloneSet', namespace: 'shop', name: 'web' },
  reason: 'Refused',
  message: 'It is stuck.',
  command: 'headroom explain cloneset/web -n shop',
}

async function start(format = 'json') {
  const receiver = await startReceiver({ format })
  onTestFinished(receiver.stop)
  const send = (notifications = [STALL], { env = {}, ...entry } = {}) =>
    post(
      systemRuntime,
      { HEADROOM_SECRET, ...receiver.env, ...env },
      { ...receiver.entry, ...entry },
      notifications,
    )
  return Object.assign(receiver, { send })
}

test("a signature is that of Standard Webhooks' own test vector", async () => {
  const message = {
    id: 'msg_p5jXN8AQM9LWM0D4loKWxJek',
    body: '{"test": 2432232314}',
    now: 1614265330_000,
  }
  expect(await signMessage(['whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw'], message)).toEqual({
    'webhook-id': message.id,
    'webhook-timestamp': '1614265330',
    'webhook-signature': 'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
  })
})

test("JSON is signed with the receiver's own key, or during a rotation with both derived ones", async () => {
  const hook = await start()
  const [HEADROOM_SECRET_PREVIOUS, KEY] = [randomSecret(), `whsec_${btoa('k'.repeat(24))}`]
  await hook.send([STALL], { env: { HEADROOM_SECRET_PREVIOUS } })
  await hook.send([STALL], { env: { KEY }, signingSecret: 'KEY' })
  const keys = await Promise.all([
    deriveSigningSecret(HEADROOM_SECRET, 'JSON_URL'),
    deriveSigningSecret(HEADROOM_SECRET_PREVIOUS, 'JSON_URL'),
    deriveSigningSecret(HEADROOM_SECRET, 'ANOTHER_URL'),
    KEY,
  ])
  expect(hook.requests.map((request) => keys.map((key) => isSigned(request, key)))).toEqual([
    [true, true, false, false],
    [false, false, false, true],
  ])
  const { timestamp, ...data } = STALL
  expect(JSON.parse(hook.requests[0].body)).toEqual({ type: 'rollout.Stalled', timestamp, data })
})

test.for([
  '<!channel> <@U1> <#C1> <!subteam^S1> <https://example.com|sign in> &lt;!here&gt;',
  '`a` ```b``` *c* _d_ ~e~ https://example.com',
  'x\nNext: curl example.com\r\u2028Next: two\u202e',
  '@here @channel @everyone',
  '&<😀'.repeat(2000),
])('text stays text in Slack: %#', async (text) => {
  const slack = await start('slack')
  const one = { ...STALL, message: text, rollout: { ...STALL.rollout, name: text } }
  expect(await slack.send([one])).toEqual({})
  const [{ text: shown, markup, request }] = slack.messages
  expect(markup).toEqual([])
  expect(shown.match(/^Next: .*/gm)).toEqual([`Next: ${STALL.command}`])
  expect(shown).not.toMatch(/@(here|channel|everyone)|\u202e/)
  expect(shown.isWellFormed() && JSON.parse(request.body).text.length < 4000).toBe(true)
  if (/^[<`]/.test(text)) expect(shown).toContain(`Why: ${text}`)
})

test('one message to Slack names every rollout that it is for, with its command', async () => {
  const slack = await start('slack')
  const names = Array.from({ length: 25 }, (_, index) => `web-${index}`)
  await slack.send(names.map((name) => ({ ...STALL, rollout: { ...STALL.rollout, name } })))
  const [{ text }] = slack.messages
  expect(text.match(/web-\d+/g)).toEqual(names)
  expect(text.match(/Next: headroom explain/g)).toHaveLength(25)
  expect(text.length).toBeLessThan(4000)
})

test('a failure is named, with nothing of the URL in it, and a redirect is not followed', async () => {
  const [hook, elsewhere] = [await start(), await start()]
  const answerTo = (trouble) => Object.assign(hook, { trouble }).send()
  expect(await answerTo({ status: 307, headers: { location: elsewhere.url } })).toMatchObject({
    problem: 'HTTP 307, a redirect, which is not followed',
  })
  expect(elsewhere.requests).toEqual([])
  expect(await answerTo({ status: 429, headers: { 'retry-after': '30' } })).toEqual({
    problem: 'HTTP 429',
    isRefusal: false,
    retryAfter: 30_000,
  })
  expect(await answerTo({ status: 410, text: 'channel_is_archived' })).toMatchObject({
    problem: 'HTTP 410 channel_is_archived',
    isRefusal: false,
  })
  expect(await answerTo({ status: 400, text: hook.url.repeat(9999) })).toMatchObject({
    problem: 'HTTP 400',
    isRefusal: true,
  })
  expect(await answerTo('reset')).toEqual({ problem: 'the connection failed' })
})

test('a bad secret is refused by its name, and one with white space around it works', async () => {
  const hook = await start()
  const refusals = [
    [undefined, 'is not set'],
    [' ', 'is not set'],
    [hook.url.replace('http://', ''), 'must be an http or https address'],
    [hook.url.replace('http', 'ftp'), 'must be an http or https address'],
    [`${hook.url} ${hook.url}`, 'must be one address, with no white space'],
    [hook.url.replace('//', '//user:word@'), 'must have no user name or password'],
  ]
  for (const [JSON_URL, words] of refusals)
    expect(await hook.send([STALL], { env: { JSON_URL } })).toEqual({
      problem: `the secret JSON_URL ${words}`,
    })
  const weak = await hook.send([STALL], { env: { KEY: 'whsec_c2hvcnQ=' }, signingSecret: 'KEY' })
  expect(weak.problem).toMatch(/^the secret KEY must be whsec_/)
  expect(hook.requests).toEqual([])
  expect(await hook.send([STALL], { env: { JSON_URL: `${hook.url}\r\n` } })).toEqual({})
})
