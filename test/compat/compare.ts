/** What it means for today's answer to agree with a release's: fields may be added, and wording may change. */
import { expect } from 'vitest'

const SENTENCES = ['message', 'summary', 'detail', 'wayOut', 'observed', 'readAt']
const LISTS_OF_SENTENCES = ['notes', 'waysOut']

/** Every field of `released` is in `actual`, and has the same value unless that is prose. */
export function expectToAgree(actual, released, label = undefined) {
  expect(keepFields(blankProse(actual), released), label).toEqual(blankProse(released))
}

/**
 * A cluster's progress deadline runs from its first report, and under 0.1.0 it ran from its move.
 * Where that makes a FleetRollout's deadline a few seconds later, this puts the release's in its place.
 */
export function allowLaterDeadlines(rollouts, released) {
  const align = (time, earlier) => {
    const delay = Date.parse(time) - Date.parse(earlier)
    return delay > 0 && delay <= 30_000 ? earlier : time
  }
  const aligned = Object.entries(rollouts).map(([name, rollout]) => {
    if (rollout.kind !== 'FleetRollout') return [name, rollout]
    const holders = rollout.holders.map((holder, index) => ({
      ...holder,
      until: align(holder.until, released[name]?.holders[index]?.until),
    }))
    const nextDeadline = align(rollout.nextDeadline, released[name]?.nextDeadline)
    return [name, { ...rollout, holders, nextDeadline }]
  })
  return Object.fromEntries(aligned)
}

/** A holder's `reason` is a sentence. Any other `reason` is a name that programs go by. */
function blankProse(value, parent = undefined) {
  if (Array.isArray(value)) return value.map((item) => blankProse(item, parent))
  if (!isObject(value)) return value
  const blank = (key, field) => {
    const isSentence = SENTENCES.includes(key) || (key === 'reason' && parent === 'holders')
    if (isSentence && typeof field === 'string') return 'some text'
    if (LISTS_OF_SENTENCES.includes(key) && field?.every?.((item) => typeof item === 'string'))
      return 'some texts'
    return blankProse(field, key)
  }
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, blank(key, field)]))
}

/** `value` without the fields that `model` lacks. An array keeps all its items. */
function keepFields(value, model) {
  if (Array.isArray(value)) return value.map((item, index) => keepFields(item, model?.[index]))
  if (!isObject(value) || !isObject(model)) return value
  return Object.fromEntries(
    Object.keys(model).map((key) => [key, keepFields(value[key], model[key])]),
  )
}

const isObject = (value) => typeof value === 'object' && value !== null
