/** Opens the dashboard for a test, and checks it against WCAG 2.2 AA. */
import { join } from 'node:path'
import axe from 'axe-core'
import { expect } from 'vitest'

export const PHONE = { width: 360, height: 740 }
const DESKTOP = { width: 1280, height: 800 }

/** A script error, a dialog, a breach of the policy or an outside request fails the test. */
export async function openPage(browser, { onTestFinished }, url, password, options = {}) {
  const page = await browser.newPage({
    httpCredentials: { username: '', password },
    viewport: DESKTOP,
    ...options,
  })
  page.setDefaultTimeout(60_000)
  const faults = []
  page.on('pageerror', (error) => faults.push(error.message))
  page.on('dialog', (dialog) => faults.push(`dialog ${dialog.message()}`) && dialog.dismiss())
  page.on('console', (line) => line.text().includes('Content Security') && faults.push(line.text()))
  page.on('request', (one) => one.url().startsWith(new URL(url).origin) || faults.push(one.url()))
  onTestFinished(async () => {
    await page.close()
    expect(faults).toEqual([])
  })
  await page.goto(url)
  return Object.assign(page, { faults })
}

/** Each element's text, as it reads on one line. */
export async function read(locator) {
  return (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim())
}

/**
 * Runs axe in light and in dark, on a desktop and on a phone, where nothing may scroll sideways.
 * If HEADROOM_SCREENSHOTS names a folder, it gets a picture of each.
 */
export async function expectAccessible(page, name) {
  await page.evaluate(axe.source)
  for (const [device, viewport] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
    await page.setViewportSize(viewport)
    for (const colorScheme of ['dark', 'light']) {
      await page.emulateMedia({ colorScheme })
      const folder = process.env.HEADROOM_SCREENSHOTS
      const where = `${name}-${device}-${colorScheme}`
      if (folder) await page.screenshot({ path: join(folder, `${where}.png`), fullPage: true })
      const violations = await page.evaluate(async () => {
        const options = { resultTypes: ['violations'], rules: { 'target-size': { enabled: true } } }
        const { violations } = await window.axe.run(options)
        return violations.flatMap(({ id, nodes }) =>
          nodes.map((node) => `${id}: ${node.html}: ${node.failureSummary}`),
        )
      })
      expect(violations, where).toEqual([])
    }
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(viewport.width)
  }
  const buttons = await page
    .getByRole('button')
    .evaluateAll((all) => all.map((button) => button.ariaLabel ?? button.textContent))
  expect(buttons).toEqual([...new Set(buttons)])
}
