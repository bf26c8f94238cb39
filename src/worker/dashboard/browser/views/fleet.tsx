/** The tables on a rollout's page: its clusters, its freezes and its releases. */
import type { VNode } from 'preact'
import type { Details } from '../../../../protocol/api.ts'
import type { HistoryEntry, Outcome } from '../../../../protocol/history.ts'
import { rank, type Tone } from '../model/condition.ts'
import { select } from '../model/filter.ts'
import {
  formatDuration,
  group,
  maskIncidentals,
  shortenRevision,
  spellOut,
} from '../model/words.ts'
import type { Entry } from '../model/world.ts'
import { usePage } from './page.ts'
import { Clock, ClusterLinks, Section, useFirst } from './parts.tsx'

const OUTCOME_TONES: Record<Outcome, Tone> = {
  Progressing: 'moving',
  Complete: 'complete',
  Failed: 'stuck',
  RolledBack: 'stuck',
  Undone: 'warning',
  Superseded: 'outdated',
}

function Table({ headings, children }: { headings: string[]; children: VNode[] }): VNode {
  return (
    <div class="sheet">
      <table class="list">
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading} scope="col">
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  )
}

/** Clusters that are alike share a row, and those in trouble come first. */
export function FleetClusters({ entry }: { entry: Entry }): VNode {
  const { world, address } = usePage()
  const { name, stages } = entry.rollout
  const cells = select({ ...world, entries: [entry] }, address.query).entries[0]?.cells ?? []
  const order = (stage?: string): number => stages.findIndex(({ name }) => name === stage)
  const alike = group(cells, ({ cluster, label, revision, member }) => [
    [label, revision, member?.stage],
    maskIncidentals(member?.drift ?? member?.detail ?? '', cluster),
  ]).sort(
    ([a], [b]) =>
      Math.min(rank(a), rank({ tone: 'approval' })) -
        Math.min(rank(b), rank({ tone: 'approval' })) ||
      order(a.member?.stage) - order(b.member?.stage) ||
      rank(a) - rank(b),
  )
  const [rows, more] = useFirst(alike, 20, 'rows of clusters')
  const count =
    cells.length < entry.cells.length ? `${cells.length} of ${entry.cells.length}` : cells.length
  return (
    <Section title="Clusters" note={<p class="note">{count}</p>}>
      <Table headings={['State', 'Revision', 'Stage', 'Clusters']}>
        {rows.map((same) => {
          const [{ cluster, tone, label, revision, member }] = same
          const since = same.length === 1 && member?.state !== 'available' && member?.since
          return (
            <tr key={cluster}>
              <td>
                <span class={`mark state ${tone}`}>{label}</span>
              </td>
              <td>
                <code>{revision === null ? 'none' : shortenRevision(revision, name)}</code>
              </td>
              <td>{member?.stage}</td>
              <td class="wide">
                {same.length > 1 && <b>{same.length}: </b>}
                <ClusterLinks
                  names={same.map((one) => one.cluster)}
                  what={`clusters like ${cluster}`}
                />
                {since && (
                  <span class="muted">
                    {' '}
                    since <Clock at={since} />
                  </span>
                )}
                <p class="muted">{member?.drift ?? member?.detail}</p>
              </td>
            </tr>
          )
        })}
      </Table>
      {more}
    </Section>
  )
}

export function Freezes({ freezes }: { freezes: NonNullable<Details['freezes']> }): VNode {
  return (
    <Section title="Freezes">
      <Table headings={['Ends', 'Reason and clusters']}>
        {freezes.map(({ reason, until, clusters }) => (
          <tr key={reason + clusters[0]}>
            <td>
              <span class="mark state paused">
                {until ? <Clock at={until} isDeadline /> : 'When lifted'}
              </span>
            </td>
            <td class="wide">
              <p>{reason}</p>
              <ClusterLinks names={clusters} what={`clusters frozen for ${reason}`} />
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  )
}

export function History({ history, rollout }: { history: HistoryEntry[]; rollout: string }): VNode {
  return (
    <Section title="History">
      <Table headings={['Outcome', 'Revision', 'Started', 'Release']}>
        {history.map(({ revision, message, startedAt, endedAt, outcome, cause, returnedTo }) => (
          <tr key={revision + startedAt}>
            <td>
              <span class={`mark state ${OUTCOME_TONES[outcome]}`}>{spellOut(outcome)}</span>
            </td>
            <td>
              <code>{shortenRevision(revision, rollout)}</code>
            </td>
            <td>
              <Clock at={startedAt} />
            </td>
            <td class="wide">
              <p>{message}</p>
              <p class="muted">
                {endedAt && `Took ${formatDuration(Date.parse(endedAt) - Date.parse(startedAt))}. `}
                {returnedTo && `Returned to ${shortenRevision(returnedTo, rollout)}. `}
                {cause}
              </p>
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  )
}
