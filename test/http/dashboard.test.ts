/** What the Worker serves of the dashboard. test/browser has the page itself. */
import { expect, test } from 'vitest'
import { SCRIPT, STYLE } from '../../src/worker/dashboard/assets.ts'
import { openWorker } from './worker.ts'

const AS_BROWSER = { headers: { accept: 'text/html,application/xhtml+xml,*/*;q=0.8' } }

test('the script and the style have nothing that would end their elements in the page', () => {
  expect(SCRIPT + STYLE).not.toMatch(/<\/script|<\/style|<!--/i)
})

test.for([
  ['/dashboard/c', 'no cluster is named &quot;c&quot;'],
  ['/dashboard/c/cloneset/shop/web', 'no cluster is named &quot;c&quot;'],
  ['/?cluster=<b>', 'no cluster is named &quot;&lt;b&gt;&quot;'],
  ['/dashbord', 'no such route'],
])('%s is a page for a browser, and JSON for a program', async ([path, words]) => {
  const worker = await openWorker()
  const page = await worker.api(path, AS_BROWSER)
  expect([page.status, await page.text()]).toEqual([404, expect.stringContaining(words)])
  expect(page.headers.get('content-security-policy')).toContain("default-src 'none'")
  expect(await (await worker.api(path)).json()).toHaveProperty('error')
})

test('the API refuses in JSON whoever asks', async () => {
  const response = await (await openWorker()).api('/api/v1/clusters/c', AS_BROWSER)
  expect(await response.json()).toEqual({ error: 'no cluster is named "c"' })
})

test('a Worker with a weak secret says that the fault is its own', async () => {
  const worker = await openWorker({ secrets: { HEADROOM_SECRET: 'weak' } })
  const page = await worker.request('/', AS_BROWSER)
  expect([page.status, await page.text()]).toEqual([500, expect.stringContaining('in the Worker')])
})

test("a browser is told to ask for the password, except for the page's own requests", async () => {
  const worker = await openWorker()
  const ask = async (init) => {
    const { status, headers } = await worker.request('/', init)
    return [status, headers.has('www-authenticate')]
  }
  expect(await ask(AS_BROWSER)).toEqual([401, true])
  expect(await ask({ headers: { 'x-requested-with': 'headroom' } })).toEqual([401, false])
})
