/**
 * `${cluster.name}`, `${cluster.labels.KEY}` and `${cluster.vars.KEY}`. They are replaced inside
 * strings that are already parsed, so a value stays text whatever it holds.
 */
import { rejected } from '../kube/errors.ts'
import { isRecord } from '../kube/json.ts'

/** By variable, as in `{ name: 'eu', 'vars.region': 'eu-west-1' }`. */
export type Values = Readonly<Record<string, string>>

export interface VariableSource {
  name: string
  labels: Readonly<Record<string, string>>
  vars?: Readonly<Record<string, string>>
}

/** A second dollar sign in front makes it plain text. */
const REFERENCE = /\$(\$?)\{cluster\.([^{}]{0,400})\}/g

export function listValues({ name, labels, vars = {} }: VariableSource): Values {
  const under = (prefix: string, values: Values): [string, string][] =>
    Object.entries(values).map(([key, value]) => [`${prefix}.${key}`, value])
  return Object.fromEntries([['name', name], ...under('labels', labels), ...under('vars', vars)])
}

export function extractVars(values: Values): Values {
  const vars = Object.entries(values).filter(([variable]) => variable.startsWith('vars.'))
  return Object.fromEntries(
    vars.map(([variable, value]) => [variable.slice('vars.'.length), value]),
  )
}

export function formatVariable(variable: string): string {
  return `\${cluster.${variable}}`
}

export function findVariables(value: unknown): string[] {
  const references = JSON.stringify(value).matchAll(REFERENCE)
  return Array.from(references).flatMap(([, isText, variable = '']) => (isText ? [] : variable))
}

/** Keys are strings too. Throws if a variable has no value. */
export function substitute(value: unknown, values: Values): unknown {
  if (Array.isArray(value)) return value.map((item) => substitute(item, values))
  if (isRecord(value)) {
    const fields = Object.entries(value).map((field) => substitute(field, values))
    return Object.fromEntries(fields as [string, unknown][])
  }
  if (typeof value !== 'string') return value
  return value.replace(REFERENCE, (reference, isText, variable) => {
    if (isText) return reference.slice(1)
    if (Object.hasOwn(values, variable)) return values[variable] as string
    throw rejected(`${reference} is not set for this cluster`)
  })
}
