/** Why a rollout is where it is: its causes, who holds it up, and its ways out. */
import type { VNode } from 'preact'
import type { Rollout } from '../../../../protocol/api.ts'
import { groupHolders, listCauses } from '../model/attention.ts'
import type { Tone } from '../model/condition.ts'
import { plural, type Some } from '../model/words.ts'
import type { Entry } from '../model/world.ts'
import { Command } from './actions.tsx'
import { Clock, Names, useFirst } from './parts.tsx'

type Holder = Rollout['holders'][number]

const HOLDER_TONES: Record<Holder['state'], Tone> = {
  failed: 'stuck',
  down: 'stuck',
  unknown: 'unknown',
  starting: 'moving',
  leaving: 'moving',
  soaking: 'waiting',
  available: 'outdated',
  absent: 'outdated',
}

const NOUNS: Partial<Record<Rollout['controller'], string>> = {
  cloneset: 'pod',
  fleet: 'cluster',
  kubefleet: 'cluster',
}

/** `isBrief` is for a card, whose link leads to the rest. */
export function Story({ entry, isBrief }: { entry: Entry; isBrief?: boolean }): VNode {
  const { rollout } = entry
  const { observed, moves, holders, name } = rollout
  const [groups, more] = useFirst(groupHolders(holders), isBrief ? 3 : 10, `holders of ${name}`)
  const causes = listCauses(rollout)
  return (
    <div class="story">
      {causes.length > 0 && <p class="causes">{causes.join(' ')}</p>}
      {observed !== null && (
        <p class="muted">
          <b>Observed only</b> because {observed}.
          {moves.length > 0 &&
            ` The budget allows ${plural(moves.length, 'move')} that Headroom will not make.`}
        </p>
      )}
      {groups.length > 0 && (
        <ul class="holders" aria-label="Holders">
          {groups.map((alike) => (
            <Holders key={alike[0].member} alike={alike} entry={entry} />
          ))}
        </ul>
      )}
      {more}
      <WaysOut rollout={rollout} />
    </div>
  )
}

/** Members that are held for one reason. The clock is that of the first to change. */
function Holders({ alike, entry }: { alike: Some<Holder>; entry: Entry }): VNode {
  const noun = NOUNS[entry.rollout.controller] ?? 'member'
  const [{ state, reason, member }] = alike
  const [until] = alike.flatMap(({ until }) => until ?? []).sort()
  const names = alike.map(({ member }) => <code key={member}>{member}</code>)
  return (
    <li class={`mark ${HOLDER_TONES[state]}`}>
      <div>
        {alike.length === 1 ? <b>{member}</b> : <b>Each of {plural(alike.length, noun)}</b>}{' '}
        {reason}
      </div>
      {until && entry.lastSeenAt === undefined && <Clock at={until} isDeadline />}
      {alike.length > 1 && <Names names={names} most={4} what={`members like ${member}`} />}
    </li>
  )
}

function WaysOut({
  rollout: { cluster, approvals = [], ...rollout },
}: {
  rollout: Rollout
}): VNode | null {
  // Another release may begin before the command is run, and nobody has looked at that one.
  const remedies = (rollout.remedies ?? []).map((one) =>
    one.action === 'Approve' ? { ...one, command: approvals[0]?.command ?? one.command } : one,
  )
  if (remedies.length === 0) return null
  return (
    <div class="ways-out">
      <p class="label">
        {remedies.length === 1 ? 'Way out' : 'Ways out'} <span>in cluster {cluster}</span>
      </p>
      <ul>
        {remedies.map(({ action, advice, command, field, costsAvailability }) => (
          <li key={action + command}>
            <p>
              {advice} {!command && field && <code class="field">{field}</code>}{' '}
              {costsAvailability && <span class="cost">costs availability</span>}
            </p>
            {command && <Command text={command} />}
          </li>
        ))}
      </ul>
    </div>
  )
}
