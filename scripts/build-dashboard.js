// Bundles the dashboard's script and style sheet into a module of two strings, so that the Worker
// needs no rule for them in a user's wrangler.toml. `prepare` and with-tools.js both run this.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { buildSync } from 'esbuild'

const ROOT = new URL('../', import.meta.url)
const FOLDER = new URL('src/worker/dashboard/', ROOT)
const ASSETS = new URL('assets.ts', FOLDER)

function bundle(entry) {
  const { outputFiles } = buildSync({
    entryPoints: [fileURLToPath(new URL(entry, FOLDER))],
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
  })
  return JSON.stringify(outputFiles.map(({ text }) => text.trim()).join(''))
}

const licence = readFileSync(new URL('node_modules/preact/LICENSE', ROOT), 'utf8')
const assets = `// Generated from browser/ by scripts/build-dashboard.js. Do not edit it.

/* SCRIPT includes Preact, under this licence:

${licence}*/
export const SCRIPT: string = ${bundle('browser/main.tsx')}

export const STYLE: string = ${bundle('browser/style/index.css')}
`

// Another run may be reading the file, so it is left alone unless it has changed.
if (!existsSync(ASSETS) || readFileSync(ASSETS, 'utf8') !== assets) writeFileSync(ASSETS, assets)
