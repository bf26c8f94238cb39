/**
 * `npm run build:dashboard`: bundles the dashboard's script and style sheet into a module of two
 * strings. That module is committed, so the Worker is built as it is, with no rule in a user's
 * wrangler.toml. A test fails if it is out of date.
 */
import { readFileSync, writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { buildSync } from 'esbuild'

const ROOT = new URL('../', import.meta.url)
const FOLDER = new URL('src/worker/dashboard/', ROOT)
export const ASSETS = new URL('assets.ts', FOLDER)

function bundle(entry: string): string {
  const { outputFiles } = buildSync({
    entryPoints: [fileURLToPath(new URL(entry, FOLDER))],
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
  })
  return JSON.stringify(outputFiles.map(({ text }) => text.trim()).join(''))
}

export function buildAssets(): string {
  const licence = readFileSync(new URL('node_modules/preact/LICENSE', ROOT), 'utf8')
  return `// Generated from browser/ by \`npm run build:dashboard\`. Do not edit it.

/* SCRIPT includes Preact, under this licence:

${licence}*/
export const SCRIPT: string = ${bundle('browser/main.tsx')}

export const STYLE: string = ${bundle('browser/style/index.css')}
`
}

if (import.meta.main) writeFileSync(ASSETS, buildAssets())
