/** The controller that docs/controllers.md teaches from, run through the real pass. */
import { readFileSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { parse } from 'yaml'
import { restart } from '../../examples/controller/restart.ts'
import { createCluster } from '../fake/cluster.ts'

const readFile = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8')
const READY = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] }

function addPod(cluster, name, { status = READY, app = 'web' } = {}) {
  const spec = { containers: [{ name: 'main', image: 'web' }] }
  cluster.add({ apiVersion: 'v1', kind: 'Pod', metadata: { name, labels: { app } }, spec, status })
}

/** Five ready pods, two of which may be down at once, and a restart that is due in a minute. */
function setUp(data = {}) {
  const cluster = createCluster({ controllers: [restart], resources: [] })
  for (const letter of 'abcde') addPod(cluster, `old-${letter}`)
  addPod(cluster, 'bystander', { app: 'db' })
  const configMap = parse(readFile('examples/controller/web.yaml'))
  Object.assign(configMap.data, { restartAt: cluster.inSeconds(60) }, data)
  cluster.add(configMap)
  return cluster
}

const listRunning = (cluster, prefix) =>
  cluster
    .all('Pod')
    .filter(({ metadata }) => metadata.name.startsWith(prefix) && !metadata.deletionTimestamp)
    .map(({ metadata }) => metadata.name)

const readStatus = (cluster) =>
  JSON.parse(cluster.get('ConfigMap', 'web').metadata.annotations['example.com/restart-status'])

/** Does what kubelets and a ReplicaSet would: ends the deleted pods, and starts others. */
function replacePods(cluster) {
  for (const { metadata } of cluster.all('Pod'))
    if (metadata.deletionTimestamp) cluster.purge('Pod', metadata.name)
  while (listRunning(cluster, 'old').length + listRunning(cluster, 'new').length < 5)
    addPod(cluster, `new-${listRunning(cluster, 'new').length}`, { status: { phase: 'Pending' } })
}

describe('the example controller', () => {
  it('holds every pod at its gate, says until when, and asks for a pass then', async () => {
    const cluster = setUp()
    const { requeueAt } = await cluster.drain()
    expect(listRunning(cluster, 'old')).toHaveLength(5)
    expect(requeueAt).toBe(cluster.inSeconds(60))
    const status = readStatus(cluster)
    expect(status).toMatchObject({ verdict: 'Waiting', reason: 'Scheduled' })
    const [start] = status.message.replace(requeueAt, '2030-01-01T02:00:00Z').split(';')
    expect(readFile('docs/controllers.md')).toContain(`\n${start}; …\n`)
  })

  it('restarts two pods at a time, each wave once the last is ready', async () => {
    const cluster = setUp()
    cluster.wait(60)
    for (const left of [3, 1, 0]) {
      await cluster.drain()
      expect(listRunning(cluster, 'old')).toHaveLength(left)
      replacePods(cluster)
      await cluster.drain()
      expect(listRunning(cluster, 'old')).toHaveLength(left)
      expect(readStatus(cluster).verdict).toBe('Progressing')
      for (const name of listRunning(cluster, 'new')) cluster.edit('Pod', name, { status: READY })
    }
    await cluster.drain()
    expect(readStatus(cluster).verdict).toBe('Complete')
    expect(listRunning(cluster, 'new')).toHaveLength(5)
    expect(listRunning(cluster, 'bystander')).toHaveLength(1)
  })

  it('counts the deletes that a slow pass has reserved and not yet made', async () => {
    const cluster = setUp()
    cluster.wait(60)
    const slow = await cluster.passUntil({ verb: 'delete', kind: 'Pod' })
    await cluster.drain()
    expect(listRunning(cluster, 'old')).toHaveLength(5)
    await slow.finish()
    expect(listRunning(cluster, 'old')).toHaveLength(3)
  })

  it('stalls with a way out when the new pods never turn ready', async () => {
    const cluster = setUp()
    cluster.wait(60)
    await cluster.drain()
    replacePods(cluster)
    cluster.wait(600)
    await cluster.drain()
    expect(listRunning(cluster, 'old')).toHaveLength(3)
    const { verdict, reason, message } = readStatus(cluster)
    expect([verdict, reason]).toEqual(['Stalled', 'NotStarting'])
    expect(message).toContain('kubectl describe pods/new-0 -n default')
  })

  it('deletes no restarted pod for being one more than `replicas`', async () => {
    const cluster = setUp({ replicas: '2', restartAt: '2001-01-01T00:00:00Z' })
    await cluster.drain()
    expect(listRunning(cluster, 'old')).toHaveLength(5)
    expect(readStatus(cluster).verdict).toBe('Complete')
  })

  it.each([
    ['replicas', 'five'],
    ['restartAt', '1'],
  ])('names a bad %s, and deletes nothing', async (field, value) => {
    const cluster = setUp({ [field]: value })
    cluster.wait(60)
    await cluster.drain()
    expect(listRunning(cluster, 'old')).toHaveLength(5)
    const message = expect.stringContaining(`data.${field}`)
    expect(readStatus(cluster)).toMatchObject({ reason: 'InvalidSpec', message })
  })

  it('is shown whole in docs/controllers.md, with its ConfigMap', () => {
    const page = readFile('docs/controllers.md')
    const blocks = (language) =>
      Array.from(page.matchAll(/^```(\w+)\n(.*?)^```$/gms))
        .filter((match) => match[1] === language)
        .map((match) => match[2])
    const source = readFile('examples/controller/restart.ts')
    const afterImports = source.split("contract/index.ts'\n\n")[1]
    expect(blocks('ts').join('\n')).toBe(afterImports)
    expect(blocks('yaml')).toEqual([readFile('examples/controller/web.yaml')])
  })
})
