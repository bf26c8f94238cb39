/** The gauges that `/metrics` serves, and how they are written in Prometheus' text format. */
import { type ClusterState, type Rollout, VERDICTS } from '../../protocol/api.ts'
import { type FigureName, readFigure } from '../figures.ts'

type MetricLabels = Record<string, string>
type Sample = [labels: MetricLabels, value: number]

interface Gauge {
  name: string
  help: string
  samples(cluster: ClusterState): Sample[]
}

/** A gauge with one series for each cluster. If `read` gives null, the series is left out rather than given as 0. */
function defineClusterGauge(
  name: string,
  help: string,
  read: (cluster: ClusterState) => number | null,
): Gauge {
  const samples = (cluster: ClusterState): Sample[] => {
    const value = read(cluster)
    return value === null ? [] : [[{ cluster: cluster.name }, value]]
  }
  return { name, help, samples }
}

/** A gauge with one series for each rollout, or several if `read` gives samples with labels of their own. */
function defineRolloutGauge(
  name: string,
  help: string,
  read: (rollout: Rollout) => number | Sample[],
): Gauge {
  const listSamples = (rollout: Rollout): Sample[] => {
    const { cluster, controller, kind, namespace } = rollout
    const identity = { cluster, controller, kind, namespace: namespace ?? '', name: rollout.name }
    const found = read(rollout)
    if (typeof found === 'number') return [[identity, found]]
    return found.map(([labels, value]) => [{ ...identity, ...labels }, value])
  }
  return { name: `rollout_${name}`, help, samples: ({ rollouts }) => rollouts.flatMap(listSamples) }
}

/** A gauge for one of a rollout's figures. A rollout whose figure is unknown has no series. */
function defineFigureGauge(name: FigureName, help: string): Gauge {
  return defineRolloutGauge(name, help, (rollout) => readFigure(rollout, name) ?? [])
}

const GAUGES: Gauge[] = [
  defineClusterGauge('cluster_up', 'Whether any read of the cluster succeeded.', (c) =>
    Number(c.reachable),
  ),
  defineClusterGauge(
    'cluster_problems',
    'Causes for which reads failed.',
    (c) => c.problems.length,
  ),
  defineClusterGauge(
    'heartbeat_age_seconds',
    'Age of the heartbeat; +Inf if there is none.',
    measureHeartbeatAge,
  ),
  defineClusterGauge(
    'heartbeat_overdue',
    'Whether the heartbeat is older than the interval explains.',
    ({ heartbeat }) => heartbeat && Number(heartbeat.overdue),
  ),
  defineRolloutGauge('info', 'Always 1.', ({ reason, revision, observed }) => [
    [{ reason, revision, mode: observed === null ? 'managed' : 'observed' }, 1],
  ]),
  defineRolloutGauge('verdict', '1 for the verdict that holds, and 0 for the others.', (rollout) =>
    VERDICTS.map((verdict) => [{ verdict }, Number(verdict === rollout.verdict)]),
  ),
  defineFigureGauge('target', 'Members wanted.'),
  defineFigureGauge('floor', 'Available members below which none is taken down.'),
  defineFigureGauge('ceiling', 'Members above which none is added.'),
  defineFigureGauge('available', 'Members that are available.'),
  defineRolloutGauge(
    'holders',
    'Members that hold a slot or are held back.',
    (r) => r.holders.length,
  ),
  defineRolloutGauge('members', 'Members by revision state (standing) and state.', ({ tally }) =>
    tally.map(({ standing, state, count }) => [{ standing, state }, count]),
  ),
]

function measureHeartbeatAge({ heartbeat, readAt }: ClusterState): number | null {
  if (!heartbeat) return null
  if (heartbeat.at === null) return Infinity
  return Math.max(0, Date.parse(readAt) - Date.parse(heartbeat.at)) / 1000
}

export function formatMetrics(clusters: ClusterState[]): string {
  const lines = GAUGES.flatMap(({ name, help, samples }) => [
    `# HELP headroom_${name} ${help}`,
    `# TYPE headroom_${name} gauge`,
    ...clusters.flatMap(samples).map((sample) => `headroom_${name}${formatSample(sample)}`),
  ])
  return `${lines.join('\n')}\n`
}

function formatSample([labels, value]: Sample): string {
  const pairs = Object.entries(labels).map(
    ([label, text]) => `${label}="${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`,
  )
  return `{${pairs.join(',')}} ${value === Infinity ? '+Inf' : value}`
}
