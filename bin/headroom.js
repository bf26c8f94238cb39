#!/usr/bin/env node
/** The package's executable: checks the version of Node, and then starts the compiled command. */

// Nothing else is loaded before this check, so that an old Node gets a sentence and not a stack trace.
const [major, minor] = process.versions.node.split('.').map(Number)
if (major < 22 || (major === 22 && minor < 19)) {
  console.error(`headroom needs Node 22.19 or newer, and this is Node ${process.versions.node}.`)
  process.exit(1)
}
import('../dist/cli/main.js')
