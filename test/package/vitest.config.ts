import { defineConfig } from 'vitest/config'

// These install from the npm registry, so they are no part of `npm test`.
export default defineConfig({
  test: { include: ['test/package/*.test.ts'], testTimeout: 600_000, hookTimeout: 600_000 },
})
