/** `npm run picture`: takes the README's picture, of a fleet in mid-release on four real control planes. */
import { fileURLToPath } from 'node:url'
import { launchChromium } from './chromium.ts'
import { stageRelease } from './release-scene.ts'

const PICTURE = fileURLToPath(new URL('../../docs/dashboard.png', import.meta.url))

const { worker, stop } = await stageRelease()
const browser = await launchChromium()
const page = await browser.newPage({
  httpCredentials: { username: '', password: worker.token },
  viewport: { width: 1200, height: 600 },
  deviceScaleFactor: 1.5,
})
await page.goto(worker.url)
await page.locator('#coverage').waitFor({ state: 'hidden' })
await page.screenshot({ path: PICTURE, fullPage: true })
await browser.close()
await stop()
console.log(`Wrote ${PICTURE}`)
