/**
 * Keeps the script that the dashboard serves in step with its TypeScript source.
 * `npm run build:dashboard` runs this file with `--update`, which rewrites the served copy.
 */
import { readFileSync } from 'node:fs'
import { stripTypeScriptTypes } from 'node:module'
import { expect, test } from 'vitest'

const FOLDER = new URL('../../src/worker/dashboard/', import.meta.url)

const script = stripTypeScriptTypes(readFileSync(new URL('browser/main.ts', FOLDER), 'utf8'))

test('the served script is its source without types; if not, run: npm run build:dashboard', async () => {
  const quoted = script.replace(/ +$/gm, '').replace(/\\|`|\$\{/g, '\\$&')
  await expect(`/**
 * Generated from browser/main.ts by \`npm run build:dashboard\`. Do not edit it.
 *
 * The page needs its script as text. Keeping the text in a module lets the Worker be bundled as it
 * is, with no build step and no rule in a user's wrangler.toml.
 */
export const SCRIPT = \`
${quoted}\`
`).toMatchFileSnapshot('../../src/worker/dashboard/script.ts')
})

test('the script has nothing that would end its element in the page, or load another file', () => {
  expect(script).not.toMatch(/<\/script|<!--|^import\b/im)
})
