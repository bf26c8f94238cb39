/** Label selectors: checking, matching, and their text form. */
import * as z from 'zod'

const NAME = '[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?'

/** Neither can hold a comma, a bracket or an operator, so they are safe in a selector's text form. */
export const labelKey = z
  .string()
  .regex(new RegExp(`^(?:[a-z0-9][-a-z0-9.]{0,252}/)?${NAME}$`), 'is not a valid label key')
export const labelValue = z
  .string()
  .regex(new RegExp(`^(?:${NAME})?$`), 'is not a valid label value')
export const labelsSchema = z.preprocess(
  (labels, context) => {
    // zod would drop this key in silence, and so widen a selector.
    if (Object.hasOwn(Object(labels), '__proto__'))
      context.addIssue('__proto__ is not a valid label key')
    return labels
  },
  z.record(labelKey, labelValue),
)

const requirementSchema = z
  .object({
    key: labelKey,
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(labelValue).optional(),
  })
  .refine(({ operator, values = [] }) => operator.endsWith('In') === values.length > 0, {
    path: ['values'],
    message: 'must be given for In and NotIn, and only for them',
  })
type Requirement = z.infer<typeof requirementSchema>

export const selectorSchema = z.object({
  matchLabels: labelsSchema.optional(),
  matchExpressions: z.array(requirementSchema).optional(),
})
export type Selector = z.infer<typeof selectorSchema>

export type Labels = Readonly<Record<string, string>> | null | undefined

export function hasLabel(key: string): Selector {
  return { matchExpressions: [{ key, operator: 'Exists' }] }
}

/** An empty selector matches everything. */
export function matches(selector: Selector, labels: Labels): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector
  const readLabel = (key: string): string | undefined =>
    labels && Object.hasOwn(labels, key) ? labels[key] : undefined
  return (
    Object.entries(matchLabels).every(([key, value]) => readLabel(key) === value) &&
    matchExpressions.every((requirement) => meets(requirement, readLabel(requirement.key)))
  )
}

function meets({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  const isListed = value !== undefined && values.includes(value)
  return {
    In: isListed,
    NotIn: !isListed,
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
  }[operator]
}

/** The text form, ordered by key as Kubernetes prints it. */
export function formatSelector({ matchLabels = {}, matchExpressions = [] }: Selector): string {
  const terms = [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, text: `${key}=${value}` })),
    ...matchExpressions.map(({ key, operator, values = [] }) => {
      const set = `(${values.toSorted().join(',')})`
      const forms = {
        In: `${key} in ${set}`,
        NotIn: `${key} notin ${set}`,
        Exists: key,
        DoesNotExist: `!${key}`,
      }
      return { key, text: forms[operator] }
    }),
  ]
  return terms
    .sort((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)))
    .map(({ text }) => text)
    .join(',')
}

/** Servers and gateways refuse an address from about 8 KiB, and escaping can triple a selector. */
export function fitsInUrl(selector: Selector): boolean {
  return formatSelector(selector).length <= 2000
}
