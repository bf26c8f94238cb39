/** docs/troubleshooting.md says what every reason means and what to do about it, and has none that is gone. */
import { globSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { CONTROLLERS } from '../../src/controllers/index.ts'
import { EVENTS } from '../../src/engine/status/causes.ts'
import { REASONS } from '../../src/engine/status/reasons.ts'
import { SERVING_LEVELS } from '../../src/fleet/serving.ts'
import { STOCK_REASONS } from '../../src/stock/index.ts'

const PAGE = readFileSync('docs/troubleshooting.md', 'utf8')
const STOCK_SECTION = /^## Stock Kubernetes$.*?(?=^## )/ms

/** The reasons that have a row, with a meaning and a way out, in a table of reasons. */
function listDocumented(text) {
  const tables = text.match(/^\| [^|]*[Rr]eason \|.*\n(?:\|.*\n)+/gm)
  return tables.flatMap((table) =>
    Array.from(table.matchAll(/^\| (`[^|]+`) \| [^|]+ \| [^|]+ \|$/gm), ([, names]) =>
      names.match(/\w+/g),
    ).flat(),
  )
}

/** Conditions and notifications have no closed set, so every reason that the source spells out is taken. */
function listSpelledOut() {
  // These have the reasons of HTTP statuses, or only read reasons. The stock ones are a closed set.
  const exclude = [
    'src/proxy/**',
    'src/cli/install/admission-policy.ts',
    'src/{stock,workloads}/**',
    'src/worker/dashboard/**',
  ]
  return globSync('src/**/*.ts', { exclude }).flatMap((file) => {
    const settings =
      readFileSync(file, 'utf8').match(
        /\breasons\b[^=\n]*= \{[^}]*\}|\breason(?::| =)\s[^,\n]*/g,
      ) ?? []
    return settings.flatMap((text) => text.match(/(?<=')[A-Z][a-z]\w+(?=')/g) ?? [])
  })
}

const sorted = (reasons) => [...new Set(reasons)].sort()

test("the reasons of Headroom's rollouts, events, conditions and notifications are those of the page", () => {
  const renamed = CONTROLLERS.flatMap(
    ({ statusFormat: { eventReasons = {}, phaseEvent = [] } = {} }) =>
      [Object.values(eventReasons), phaseEvent].flat(),
  )
  const given = [
    ...REASONS,
    ...Object.keys(EVENTS),
    ...renamed,
    ...SERVING_LEVELS,
    ...listSpelledOut(),
  ]
  expect(sorted(listDocumented(PAGE.replace(STOCK_SECTION, '')))).toEqual(sorted(given))
})

test('the reasons of stock objects are those of its section', () => {
  expect(sorted(listDocumented(STOCK_SECTION.exec(PAGE)[0]))).toEqual(sorted(STOCK_REASONS))
})
