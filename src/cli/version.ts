/** This package's name and version, and the version of wrangler that it pins, from its package.json. */
import { readFileSync } from 'node:fs'
import * as z from 'zod'

const manifestSchema = z.object({
  name: z.string(),
  version: z.string(),
  dependencies: z.object({ wrangler: z.string() }),
})

export const PACKAGE = manifestSchema.parse(
  JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')),
)
