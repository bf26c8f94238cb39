/** Asks for a pass, and then finds out from the cluster itself what can come of it. */
import type { ClusterState, Rollout } from '../../../../protocol/api.ts'
import { identify } from '../model/records.ts'
import { judgeRollout } from '../model/rollouts.ts'
import type { Poller } from './poller.ts'
import { request } from './request.ts'

export interface Outcome {
  isGood: boolean
  message: string
}

/** The Worker does not say when a pass has ended. Most have by then. */
const TIME_FOR_A_PASS = 1500

export async function resync(poller: Poller, cluster: string, rollout?: Rollout): Promise<Outcome> {
  const body = {
    cluster,
    controller: rollout?.controller,
    namespace: rollout?.namespace ?? undefined,
  }
  try {
    await request('/api/v1/resync', { body })
    await new Promise((resolve) => setTimeout(resolve, TIME_FOR_A_PASS))
    const record = poller.records.clusters.get(cluster)
    if (!record) return { isGood: false, message: `${cluster} has left the configuration.` }
    return describeOutcome(await poller.read(record), rollout)
  } catch (error) {
    return { isGood: false, message: `${(error as Error).message}.` }
  }
}

function describeOutcome(state: ClusterState, asked?: Rollout): Outcome {
  const { name, reachable, problems, incomplete } = state
  const failed = (message: string): Outcome => ({ isGood: false, message })
  if (!reachable) return failed(`No pass can run, since ${name} is unreachable: ${problems[0]}`)
  const rollouts = state.rollouts.filter((one) => !asked || identify(one) === identify(asked))
  const isUnread = asked
    ? (rollouts[0]?.unread ?? (!rollouts[0] && incomplete?.includes(asked.controller)))
    : problems.length > 0
  if (isUnread) return failed(`A pass cannot read all of ${name}: ${problems[0]}`)
  const refused = rollouts.find(({ reason }) => /^(Write|Refused|Retrying)/.test(reason))
  if (refused) return failed(`A pass cannot make its changes in ${name}: ${refused.summary}`)
  const now = asked && (rollouts[0] ? judgeRollout(rollouts[0]).label : 'Gone')
  const found = asked ? `The rollout now reads: ${now}.` : 'It answers in full.'
  return { isGood: true, message: `A pass was requested, and ${name} was read again. ${found}` }
}
