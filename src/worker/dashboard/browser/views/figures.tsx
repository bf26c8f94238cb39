/** The two pictures of a rollout: its budget, and its stages. */
import type { VNode } from 'preact'
import type { Cell } from '../model/cells.ts'
import { asLastSeen, rank, type Tone } from '../model/condition.ts'
import { measureGauge } from '../model/gauge.ts'
import { judgeStage } from '../model/rollouts.ts'
import { group } from '../model/words.ts'
import type { Entry } from '../model/world.ts'

/** With more members than this, those that are alike are drawn as one bar. */
const MOST_BLOCKS = 40

function Bar({
  runs,
  scale,
}: {
  runs: { tone: Tone | 'free'; count: number }[]
  scale: number
}): VNode {
  const blocks = runs.flatMap(({ tone, count }) =>
    scale > MOST_BLOCKS
      ? { tone, count }
      : Array.from({ length: count }, () => ({ tone, count: 1 })),
  )
  return (
    <div class="bar">
      {blocks.map(
        ({ tone, count }, index) =>
          count > 0 && (
            <i key={index} class={tone} style={{ width: `${(100 * count) / scale}%` }} />
          ),
      )}
    </div>
  )
}

export function Gauge({ entry }: { entry: Entry }): VNode | null {
  const gauge = measureGauge(entry.rollout)
  if (!gauge) return null
  const { runs, scale, caption } = gauge
  const free = scale - runs.reduce((sum, { count }) => sum + count, 0)
  const renderMark = (name: 'floor' | 'ceiling', count = gauge[name]): VNode | undefined =>
    count === undefined ? undefined : (
      <span
        class={`limit ${name} ${count < scale / 3 ? 'early' : ''}`}
        style={{ left: `${(100 * count) / scale}%` }}
      >
        <span>
          {name} {count}
        </span>
      </span>
    )
  return (
    <figure class={`gauge ${entry.lastSeenAt === undefined ? '' : 'faded'}`}>
      <figcaption>{caption}</figcaption>
      <div class="track">
        <Bar runs={[...runs, { tone: 'free', count: free }]} scale={scale} />
        {renderMark('floor')}
        {renderMark('ceiling')}
      </div>
      <p class="legend">
        {runs.map(({ name, tone, count }) => (
          <span key={name} class={tone}>
            <b>{count}</b> {name}
          </span>
        ))}
      </p>
    </figure>
  )
}

export function Stages({ entry }: { entry: Entry }): VNode | null {
  const { stages } = entry.rollout
  if (stages.length === 0) return null
  const byStage = Map.groupBy(entry.cells, ({ member }) => member?.stage)
  return (
    <ol class="stages" aria-label="Stages">
      {stages.map((stage) => {
        const cells: Cell[] = byStage.get(stage.name) ?? []
        const { tone, label } =
          entry.lastSeenAt === undefined ? judgeStage(stage, cells) : asLastSeen(judgeStage(stage))
        const runs = group(cells, ({ tone }) => tone)
          .map((alike) => ({ tone: alike[0].tone, count: alike.length }))
          .sort(
            (a, b) =>
              Number(b.tone === 'complete') - Number(a.tone === 'complete') || rank(a) - rank(b),
          )
        return (
          <li key={stage.name}>
            <p>
              <b>{stage.name}</b>{' '}
              <span class="muted">
                {stage.updated}/{stage.total}
              </span>
            </p>
            <Bar runs={runs[0] ? runs : [{ tone: 'free', count: 1 }]} scale={cells.length || 1} />
            <p class={`mark state ${tone}`}>{label}</p>
          </li>
        )
      })}
    </ol>
  )
}
