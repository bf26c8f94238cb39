/** What the metrics, the dashboard's gauge and `explain` make of a rollout's JSON. */
import { describe, expect, test } from 'vitest'
import { explainRollout } from '../../src/cli/output/explanation.ts'
import { rolloutSchema } from '../../src/protocol/api.ts'
import { formatMetrics } from '../../src/worker/api/prometheus.ts'
import { measureGauge } from '../../src/worker/dashboard/browser/model/gauge.ts'

const ROLLOUT = rolloutSchema.parse({
  cluster: 'a',
  controller: 'cloneset',
  kind: 'CloneSet',
  namespace: 'shop',
  name: 'web',
  generation: 1,
  verdict: 'Stalled',
  reason: 'NoRoom',
  message: 'Nothing can move. Way out: add room.',
  observed: null,
  revision: 'r1',
  target: 4,
  maxUnavailable: 1,
  maxSurge: 1,
  partition: 0,
  floor: 3,
  ceiling: 5,
  available: 2,
  total: 2,
  room: { down: 0, up: 0 },
  tally: [{ standing: 'current', state: 'available', count: 2 }],
  holders: [],
  moves: [],
  stages: [],
  abandoned: [],
  notes: [],
  waysOut: ['add room'],
})

/** The rollout as the API gives it when these figures could not be worked out. */
const withUnknown = (...names) => ({
  ...ROLLOUT,
  ...Object.fromEntries(names.map((name) => [name, 0])),
  unknownFigures: names,
})

test.for([
  [[], { target: 4, floor: 3, ceiling: 5, available: 2 }],
  [['floor', 'available'], { target: 4, ceiling: 5 }],
  [['target', 'floor', 'ceiling', 'available'], {}],
])('the metrics leave out the unknown figures %j, and keep the verdict', ([unknown, figures]) => {
  const rollouts = [withUnknown(...unknown)]
  const text = formatMetrics([
    { name: 'a', reachable: true, heartbeat: null, problems: [], rollouts },
  ])
  const series = text.matchAll(/^headroom_rollout_(target|floor|ceiling|available)\{.* (\d+)$/gm)
  const served = Array.from(series, ([, name, value]) => [name, Number(value)])
  expect(Object.fromEntries(served)).toEqual(figures)
  expect(text).toContain('verdict="Stalled"} 1')
})

describe("a rollout's gauge", () => {
  test.for([
    [[], { floor: 3, ceiling: 5, scale: 5, caption: '2 of 4 updated · 2 available' }],
    [['floor', 'available'], { ceiling: 5, scale: 5, caption: '2 of 4 updated' }],
    [['target', 'floor', 'ceiling'], { scale: 2, caption: '2 available' }],
  ])('leaves out the unknown figures %j', ([unknown, figures]) => {
    const runs = [{ name: 'updated and available', tone: 'complete', count: 2 }]
    expect(measureGauge({ ...withUnknown(...unknown), updated: 2 })).toEqual({ runs, ...figures })
  })

  test('is absent if neither its members nor its ceiling are known', () => {
    expect(measureGauge({ ...withUnknown('ceiling'), tally: [] })).toBeUndefined()
  })
})

describe("a rollout's explanation", () => {
  const explain = (changes) => explainRollout({ ...ROLLOUT, ...changes }, 0).split('\n')

  test('gives each way out a line, and each command a line with nothing else on it', () => {
    const remedies = [
      { action: 'RollBack', advice: 'go back', command: 'headroom undo cloneset/web' },
      { action: 'LowerTarget', advice: 'shrink', field: 'spec.replicas', costsAvailability: true },
    ]
    expect(explain({ remedies }).slice(-4)).toEqual([
      'Ways out:',
      '  - go back:',
      '      headroom undo cloneset/web',
      '  - shrink (spec.replicas; costs availability)',
    ])
  })

  test('lists the ways out of a Worker that gives no remedies', () => {
    expect(explain({}).slice(-2)).toEqual(['Way out:', '  - add room'])
  })

  test('adds the notes that the summary lacks, up to ten', () => {
    const others = Array.from({ length: 12 }, (_, index) => `Note ${index}.`)
    const lines = explain({ summary: 'No room. Said.', notes: ['Said.', ...others] })
    expect(lines.slice(1, 13)).toEqual(['No room. Said.', ...others.slice(0, 10), 'and 2 more'])
  })

  test.for([
    [{ reason: 'NoRoom' }, 'Next: nothing, until somebody acts.'],
    [{ reason: 'ReadFailed' }, 'Next: Headroom tries again by itself.'],
    [{ reason: 'ReadFailed', observed: 'it is told to' }, 'Next: nothing, until somebody acts.'],
  ])('says what comes next for %j', ([changes, next]) => {
    expect(explain(changes)).toContain(next)
  })
})
