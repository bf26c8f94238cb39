/** Measures the size of the Worker's bundle. */
import { statSync } from 'node:fs'
import { join } from 'node:path'
import { runProcess, temporaryFolder } from '../rig/index.ts'
import { record } from './measure.ts'

/** The size in KiB of what `wrangler deploy` would upload for this repository's wrangler.toml. */
export async function bundleSize() {
  const folder = temporaryFolder()
  const env = { WRANGLER_SEND_METRICS: 'false', WRANGLER_HIDE_BANNER: 'true' }
  const { code, stderr } = await runProcess(
    'wrangler',
    ['deploy', '--dry-run', '--outdir', folder],
    { env },
  )
  if (code !== 0) throw new Error(stderr)
  return statSync(join(folder, 'index.js')).size / 1024
}

export async function run() {
  const size = await bundleSize()
  record('Worker bundle', `${size.toFixed(0)} KiB`, size < 500)
}
