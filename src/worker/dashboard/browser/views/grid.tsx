/** The grid of rollouts by clusters, with each one's revision and state. */
import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { linkTo } from '../live/address.ts'
import type { Cluster } from '../model/clusters.ts'
import type { Selection } from '../model/filter.ts'
import { buildGrid, MOST_COLUMNS, type Row } from '../model/grid.ts'
import { plural, type Some, shortenRevision } from '../model/words.ts'
import { Clock, ClusterLink, ClusterLinks, RolloutName, Section, useFirst } from './parts.tsx'

const MOST_ROWS = 50

export function Grid({ selection }: { selection: Selection }): VNode {
  const grid = buildGrid(selection)
  const [rows, more] = useFirst(grid.rows, MOST_ROWS, 'rollouts')
  const [turns, setTurns] = useState(0)
  const [opened, setOpened] = useState<string>()
  const pages = Math.ceil(grid.columns.length / MOST_COLUMNS)
  const from = (((turns % pages) + pages) % pages) * MOST_COLUMNS
  const columns = grid.columns.slice(from, from + MOST_COLUMNS)
  const listed = columns.find(([{ name }]) => name === opened)?.map(({ name }) => name)
  const isMerged = grid.columns.length < selection.clusters.length

  const note = (
    <p class="note">
      {isMerged &&
        `${plural(selection.clusters.length, 'cluster')}. Those that are alike share a column.`}
      {pages > 1 && (
        <span class="pager">
          <button type="button" aria-label="Previous columns" onClick={() => setTurns(turns - 1)}>
            ‹
          </button>
          {from + 1}–{from + columns.length} of {grid.columns.length}
          <button type="button" aria-label="Next columns" onClick={() => setTurns(turns + 1)}>
            ›
          </button>
        </span>
      )}
    </p>
  )
  return (
    <Section title="Rollouts by cluster" note={note}>
      <div class="sheet">
        <table class="grid" style={{ '--columns': columns.length }}>
          <thead>
            <tr>
              <th scope="col">Rollout</th>
              {columns.map((alike) => (
                <Heading key={alike[0].name} alike={alike} opened={opened} onOpen={setOpened} />
              ))}
            </tr>
          </thead>
          <tbody>
            {listed && (
              <tr id="merged">
                <td colSpan={columns.length + 1}>
                  <ClusterLinks
                    key={opened}
                    names={listed}
                    most={100}
                    what="clusters of this column"
                  />
                </td>
              </tr>
            )}
            {rows.map((row) => (
              <GridRow key={row.key} row={row} columns={columns} />
            ))}
          </tbody>
        </table>
      </div>
      {more}
    </Section>
  )
}

function nameColumn([{ name }, ...others]: Some<Cluster>): string {
  return others.length > 0 ? `${name} and ${others.length} more` : name
}

function Heading(props: {
  alike: Some<Cluster>
  opened?: string
  onOpen(name?: string): void
}): VNode {
  const { alike, opened, onOpen } = props
  const [{ name }] = alike
  const unread = alike.filter(({ health }) => health === 'reading')
  const { tone, label } = unread[0] ?? alike[0]
  const read = alike.length - unread.length
  const isOpen = opened === name
  return (
    <th scope="col">
      {alike.length === 1 ? (
        <ClusterLink name={name} />
      ) : (
        <button
          type="button"
          class="more"
          aria-expanded={isOpen}
          onClick={() => onOpen(isOpen ? undefined : name)}
        >
          {plural(alike.length, 'cluster')} <small>from {name}</small>
        </button>
      )}
      <small class={`mark ${tone}`}>{unread[0] && read > 0 ? `${read} read so far` : label}</small>
    </th>
  )
}

function GridRow({ row, columns }: { row: Row; columns: Some<Cluster>[] }): VNode {
  const [{ rollout, path, tone, label, lastSeenAt }] = row.entries
  return (
    <tr>
      <th scope="row">
        <a href={linkTo(path)}>
          <RolloutName rollout={rollout} />
        </a>
        <small>
          {rollout.kind}
          {rollout.clusters && lastSeenAt === undefined && (
            <span class={`state ${tone}`}> · {label}</span>
          )}
          {lastSeenAt !== undefined && (
            <>
              {' '}
              · seen <Clock at={lastSeenAt} />
            </>
          )}
        </small>
      </th>
      {columns.map((alike) => {
        const [{ name }] = alike
        const { cell, entry } = row.cells.get(name) ?? {}
        return (
          <td key={name}>
            {cell && entry && (
              <a class={`cell ${cell.tone}`} href={linkTo(entry.path)}>
                <span class="unseen">{rollout.name} in </span>
                <span class="where">{nameColumn(alike)} </span>
                <span class="mark">{cell.label} </span>
                <code>
                  {cell.revision === null ? '–' : shortenRevision(cell.revision, rollout.name)}
                </code>
              </a>
            )}
          </td>
        )
      })}
    </tr>
  )
}
