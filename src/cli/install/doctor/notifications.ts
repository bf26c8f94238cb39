/** Checks that notifications can be sent, and that those of a cluster have been. */
import {
  findRoute,
  inspectOutbox,
  listOwed,
  listReceivers,
  type Site,
} from '../../../engine/index.ts'
import type { Client } from '../../../kube/client.ts'
import { Failure } from '../../../kube/errors.ts'
import { timestamp } from '../../../kube/object.ts'
import { systemRuntime } from '../../../kube/transport.ts'
import type { Config, Receiver } from '../../../protocol/config.ts'
import { OUTBOX_NAME, SYSTEM_NAMESPACE } from '../../../protocol/names.ts'
import type { Notification } from '../../../protocol/notification.ts'
import type { Env } from '../../../worker/env.ts'
import { readAddress } from '../../../worker/notify/address.ts'
import { post } from '../../../worker/notify/post.ts'
import { SECRETS_FILE } from '../secrets-file.ts'
import { failed, type HopCheck, ok, warning } from './check.ts'

const READ_LOG = "read the Worker's log with: wrangler tail"
/** Far longer than a notification waits for a receiver that works, on top of the time between ticks. */
const LATE_AFTER = 900_000

/** A test is sent from this machine, by the Worker's code and with its secrets. */
export async function checkReceiver(
  { config, secrets }: { config: Config; secrets: Env },
  receiver: Receiver,
  isTest: boolean,
): Promise<HopCheck> {
  const { urlSecret, on } = receiver
  const address = readAddress(secrets, receiver)
  if (address instanceof Failure)
    return failed('receiver', address.message, `set it in ${SECRETS_FILE}, and deploy`)
  if (config.observe)
    return warning('receiver', `${urlSecret} is sent nothing in observe mode`, 'turn observe off')
  if (!isTest) return ok('receiver', `${urlSecret} is set; try it with --send-test`)
  const test: Notification = {
    id: `msg_${crypto.randomUUID().replaceAll('-', '')}`,
    event: 'Test',
    timestamp: timestamp(Date.now()),
    reason: 'Test',
    message: `Somebody ran headroom doctor. This receiver is told of: ${on.join(', ')}.`,
    command: 'headroom status',
  }
  const { problem } = await post(systemRuntime, secrets, receiver, [test])
  if (!problem) return ok('receiver', `${urlSecret} took a test`)
  const fix = `see that the receiver runs, and that ${urlSecret} is its address`
  return failed('receiver', `${urlSecret} did not take a test: ${problem}`, fix)
}

export async function checkOutbox({ config }: Site, client: Client): Promise<HopCheck[]> {
  const receivers = listReceivers(config)
  if (receivers.length === 0) return []
  const outbox = await inspectOutbox(client)
  if (!outbox) return [warning('outbox', 'no pass has made one yet', `deploy, and ${READ_LOG}`)]
  if (outbox instanceof Failure)
    return [
      failed(
        'outbox',
        outbox.message,
        `let Headroom write the Lease ${SYSTEM_NAMESPACE}/${OUTBOX_NAME}`,
      ),
    ]

  const found = receivers.flatMap(({ urlSecret }) => {
    const { problem, lost } = findRoute(outbox, urlSecret)
    const owed = listOwed(outbox, urlSecret)
    const since = owed[0]?.notification.timestamp
    const waiting = `${urlSecret} is owed ${owed.length}, the oldest from ${since}`
    const checks: HopCheck[] = []
    if (since && problem)
      checks.push(failed('outbox', `${waiting}: ${problem}`, 'mend it, and they are sent again'))
    else if (since && Date.now() > Date.parse(since) + LATE_AFTER + config.intervalSeconds * 1000)
      checks.push(warning('outbox', waiting, READ_LOG))
    if (lost) {
      const detail = `${urlSecret} has missed ${lost.count}, the last at ${timestamp(lost.at)}: ${lost.why}`
      checks.push(warning('outbox', detail, 'see where the rollouts stand with: headroom status'))
    }
    return checks
  })
  return found.length > 0 ? found : [ok('outbox', 'no notification is held up')]
}
