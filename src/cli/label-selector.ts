/** Parses a label selector as kubectl takes it: `tier=prod,region in (eu,us),!legacy`. */
import { type Selector, selectorSchema } from '../kube/selector.ts'
import { check, UsageError } from './usage.ts'

type Requirement = NonNullable<Selector['matchExpressions']>[number]

const TERM =
  /^(?<not>!)?\s*(?<key>[^\s=!()]+)(?:\s*(?<sign>==?|!=)\s*(?<value>\S*)|\s+(?<set>in|notin)\s*\((?<values>[^()]*)\))?$/

/** An empty text is refused, since an unset shell variable would otherwise select everything. */
export function parseSelector(flag: string, text: string): Selector {
  const requirements = text.split(/,(?![^()]*\))/).map((term) => parseTerm(flag, term.trim()))
  const matchLabels: Record<string, string> = {}
  const matchExpressions = requirements.filter(({ key, operator, values: [value, other] = [] }) => {
    if (operator !== 'In' || value === undefined || other !== undefined || key in matchLabels)
      return true
    matchLabels[key] = value
    return false
  })
  return check(flag, selectorSchema, { matchLabels, matchExpressions })
}

function parseTerm(flag: string, term: string): Requirement {
  const { not, key, sign, value = '', set, values = '' } = TERM.exec(term)?.groups ?? {}
  if (!key || (not && (sign || set)))
    throw new UsageError(`${flag}: "${term}" must be such as tier=prod or 'region in (eu,us)'`)
  if (sign) return { key, operator: sign === '!=' ? 'NotIn' : 'In', values: [value] }
  if (!set) return { key, operator: not ? 'DoesNotExist' : 'Exists' }
  const listed = values.split(',').map((one) => one.trim())
  return { key, operator: set === 'in' ? 'In' : 'NotIn', values: listed }
}
