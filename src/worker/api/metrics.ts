import type { Hono } from 'hono'
import { HTTPException } from 'hono/http-exception'
import { type ClusterState, type Rollout, VERDICTS } from '../../protocol/api.ts'
import type { Deployment } from '../deployment.ts'
import type { AppEnv } from './app.ts'
import { inspector, PATIENCE } from './inspect.ts'
import { pickClusters } from './params.ts'

/** They are read at once, in one invocation's memory and with its six connections. */
const MOST_CLUSTERS = 20
const DEFAULT_SCRAPE_TIMEOUT = 10_000

type Labels = Record<string, string>
type Sample = [labels: Labels, value: number]

interface Gauge {
  name: string
  help: string
  samples(cluster: ClusterState): Sample[]
}

export function addMetricsRoute(app: Hono<AppEnv>, deployment: Deployment): void {
  app.get('/metrics', async (c) => {
    const clusters = pickClusters(deployment.config.clusters, c.req.queries('cluster') ?? [])
    if (clusters.length > MOST_CLUSTERS) {
      throw new HTTPException(400, {
        message: `one scrape reads at most ${MOST_CLUSTERS} clusters; name them with ?cluster=`,
      })
    }
    // A dead cluster must be given up on while Prometheus still waits for the others' figures.
    const asked = Math.round(Number(c.req.header('x-prometheus-scrape-timeout-seconds')) * 1000)
    const patience = Math.floor((asked > 0 ? asked : DEFAULT_SCRAPE_TIMEOUT) * 0.8)
    const inspect = inspector(deployment, c.env, Math.min(patience, PATIENCE))
    const states = await Promise.all(clusters.map((cluster) => inspect(cluster)))
    return c.body(formatMetrics(states), 200, {
      'content-type': 'text/plain; version=0.0.4; charset=utf-8',
    })
  })
}

/** A value that is not known is left out, and never given as 0. */
function ofCluster(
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

function ofRollout(
  name: string,
  help: string,
  read: (rollout: Rollout) => number | Sample[],
): Gauge {
  const samplesOf = (rollout: Rollout): Sample[] => {
    const { cluster, controller, kind, namespace } = rollout
    const identity = { cluster, controller, kind, namespace: namespace ?? '', name: rollout.name }
    const found = read(rollout)
    if (typeof found === 'number') return [[identity, found]]
    return found.map(([labels, value]) => [{ ...identity, ...labels }, value])
  }
  return { name: `rollout_${name}`, help, samples: ({ rollouts }) => rollouts.flatMap(samplesOf) }
}

const GAUGES: Gauge[] = [
  ofCluster('cluster_up', 'Whether any read of the cluster succeeded.', (c) => Number(c.reachable)),
  ofCluster('cluster_problems', 'Causes for which reads failed.', (c) => c.problems.length),
  ofCluster('heartbeat_age_seconds', 'Age of the heartbeat; +Inf if there is none.', heartbeatAge),
  ofCluster(
    'heartbeat_overdue',
    'Whether the heartbeat is older than the interval explains.',
    ({ heartbeat }) => heartbeat && Number(heartbeat.overdue),
  ),
  ofRollout('info', 'Always 1.', ({ reason, revision, observed }) => [
    [{ reason, revision, mode: observed === null ? 'managed' : 'observed' }, 1],
  ]),
  ofRollout('verdict', '1 for the verdict that holds, and 0 for the others.', (rollout) =>
    VERDICTS.map((verdict) => [{ verdict }, Number(verdict === rollout.verdict)]),
  ),
  ofRollout('target', 'Members wanted.', ({ target }) => target),
  ofRollout('floor', 'Available members below which none is taken down.', ({ floor }) => floor),
  ofRollout('ceiling', 'Members above which none is added.', ({ ceiling }) => ceiling),
  ofRollout('available', 'Members that are available.', ({ available }) => available),
  ofRollout('holders', 'Members that hold a slot or are held back.', (r) => r.holders.length),
  ofRollout('members', 'Members by standing and state.', ({ tally }) =>
    tally.map(({ standing, state, count }) => [{ standing, state }, count]),
  ),
]

function heartbeatAge({ heartbeat, readAt }: ClusterState): number | null {
  if (!heartbeat) return null
  if (heartbeat.at === null) return Infinity
  return Math.max(0, Date.parse(readAt) - Date.parse(heartbeat.at)) / 1000
}

/** Prometheus' text format. */
function formatMetrics(clusters: ClusterState[]): string {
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
