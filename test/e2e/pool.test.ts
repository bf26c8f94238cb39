/** The rig's pool of API servers: nothing that one test file leaves can reach the next. */
import { afterAll, beforeAll, expect, test } from 'vitest'
import { rewriteAppLabel } from '../rig/admission.ts'
import { cloneSetIn, templateOf } from '../rig/clonesets.ts'
import { connectControlPlane } from '../rig/control-plane.ts'
import { install, startProcess, until } from '../rig/index.ts'
import { startPool } from '../rig/pool.ts'

const PODS = '/api/v1/namespaces/default/pods'
const QUOTAS = '/api/v1/namespaces/default/resourcequotas'
const CLONESETS = '/apis/apps.kruise.io/v1alpha1/clonesets'
const POD = { ...templateOf('web', 'app:v1'), metadata: { name: 'web', labels: { app: 'web' } } }

let pool
beforeAll(async () => {
  pool = await startPool()
})
afterAll(() => pool?.stop())

/** Takes a loan in a process of its own, as a test file does. */
async function borrowInProcess() {
  const program = `
    import { takeLoan } from './test/rig/pool.ts'
    console.log(JSON.stringify(await takeLoan(process.argv[1])))
    setInterval(() => {}, 1000)`
  const borrower = startProcess(process.execPath, ['--input-type=module', '-e', program, pool.url])
  const access = await borrower.until(() => JSON.parse(borrower.lines[0]))
  return { borrower, plane: connectControlPlane(access, { controllers: false }) }
}

test('an API server is lent again only when its borrower has ended, and is then as new', async () => {
  const { borrower, plane: first } = await borrowInProcess()
  const { labels } = (await first.api.get('/api/v1/namespaces/default')).metadata
  await install(first, ['cloneset'])
  await cloneSetIn(first, 'left').create({}, { finalizers: ['example.com/hold'] })
  await rewriteAppLabel(first, 'default')
  await first.api.create(PODS, POD)
  const hard = { pods: '1' }
  await first.api.create(QUOTAS, { metadata: { name: 'full' }, spec: { hard } })
  await first.api.patch(`${QUOTAS}/full/status`, { status: { hard, used: hard } })
  await until(() => expect(first.api.create(`${PODS}?dryRun=All`, POD)).rejects.toThrow('quota'))
  await first.api.patch('/api/v1/namespaces/default', { metadata: { labels: { left: 'behind' } } })
  await first.stop()

  expect((await borrowInProcess()).plane.url).not.toBe(first.url)
  await borrower.stop()
  const { plane: next } = await borrowInProcess()
  expect(next.url).toBe(first.url)

  expect((await next.api.create(PODS, POD)).metadata.labels).toEqual({ app: 'web' })
  expect((await next.api.get('/api/v1/namespaces/default')).metadata.labels).toEqual(labels)
  for (const path of [CLONESETS, '/api/v1/namespaces/left'])
    expect((await next.api.request('GET', path)).status).toBe(404)
  await install(next, ['cloneset'])
  expect(await next.api.list(CLONESETS)).toEqual([])
  await next.stop()
})
