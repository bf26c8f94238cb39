/** Finds and starts the browser for the dashboard's tests. */
import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { chromium } from 'playwright-core'

const NAMES = ['chromium', 'chromium-browser', 'google-chrome']

/** The Chromium on PATH. No browser is downloaded, and it can resolve no host but loopback. */
export function launchChromium() {
  const executablePath = NAMES.flatMap((name) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
  ).find((path) => existsSync(path))
  if (!executablePath) throw new Error(`None of ${NAMES.join(', ')} is on PATH; install Chromium`)
  const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1']
  return chromium.launch({ executablePath, args })
}
