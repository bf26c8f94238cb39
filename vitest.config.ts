import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // These need Chromium: npm run test:browser.
    exclude: ['test/browser/**', 'test/package/**'],
    // Each end-to-end file runs a control plane of its own, and the timeouts allow for a busy machine.
    maxWorkers: 2,
    testTimeout: 180_000,
    hookTimeout: 240_000,
  },
})
