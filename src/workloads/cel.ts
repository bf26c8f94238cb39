/**
 * Evaluates CEL within a limit of steps. The library parses the source and supplies the operators
 * and functions, but its evaluator cannot be stopped, so the syntax tree is walked here.
 */
import { type ASTNode, Optional } from '@marcbachmann/cel-js'
import type { JsonObject } from '../kube/json.ts'
import { CostError, Meter } from './cel-cost.ts'
import { compilePattern } from './cel-pattern.ts'
import {
  fromJson,
  library,
  loadFunction,
  loadOperator,
  type Operation,
  select,
  toBool,
} from './cel-values.ts'

/** Takes the variables. It throws a {@link CostError} at the limit, and an Error for any other fault. */
export type Program = (variables: JsonObject) => unknown

interface Scope {
  meter: Meter
  read(name: string): unknown
}
type Term = (scope: Scope) => unknown

/** Throwing is far slower than any other step. */
const STEPS_PER_ERROR = 10

/** Throws if the source is not CEL, calls an unknown function, or has an invalid pattern. */
export function compile(source: string): Program {
  const term = compileNode(library.parse(source).ast)
  return (variables) => {
    const values = new Map<string, unknown>()
    const read = (name: string): unknown => {
      if (!values.has(name)) values.set(name, readVariable(variables, name))
      return values.get(name)
    }
    return term({ meter: new Meter(), read })
  }
}

/** The library's own variables are its constants: the names of types, and `optional`. */
function readVariable(variables: JsonObject, name: string): unknown {
  if (Object.hasOwn(variables, name) && variables[name] !== undefined)
    return fromJson(variables[name])
  if (library.hasVariable(name)) return library.evaluate(name)
  throw new Error(`no such key: ${name}`)
}

function compileNode(node: ASTNode): Term {
  const term = compileUnmetered(node)
  return (scope) => {
    scope.meter.spend(1)
    return term(scope)
  }
}

function compileUnmetered(node: ASTNode): Term {
  switch (node.op) {
    case 'value':
      return () => node.args
    case 'id':
      return (scope) => scope.read(node.args)
    case '.':
    case '.?': {
      const from = compileNode(node.args[0])
      return (scope) => select(from(scope), node.args[1], node.op === '.?')
    }
    case '[]':
    case '[?]':
      return apply(([from, key]) => select(from, key, node.op === '[?]'), node.args)
    case 'list':
      return apply((values) => values, node.args)
    case 'map': {
      const entries = node.args.map((entry) => apply((pair) => pair, entry))
      return (scope) => new Map(entries.map((entry) => entry(scope) as [unknown, unknown]))
    }
    case '?:': {
      const [condition, ifTrue, ifFalse] = node.args.map(compileNode) as [Term, Term, Term]
      return (scope) => (toBool(condition(scope)) ? ifTrue(scope) : ifFalse(scope))
    }
    case '||':
    case '&&': {
      const sides = node.args.map(compileNode)
      return (scope) => decide(node.op === '||', sides, (side) => side(scope), scope.meter)
    }
    case '!_':
    case '-_':
      return apply(loadOperator(node.op), [node.args])
    case 'call':
      return compileCall(node.args[0], node.args[1], false)
    case 'rcall':
      return (
        compileMacro(...node.args) ??
        compileCall(node.args[0], [node.args[1], ...node.args[2]], true)
      )
    default:
      return apply(loadOperator(node.op), node.args)
  }
}

function apply(operation: Operation, operands: readonly ASTNode[]): Term {
  const terms = operands.map(compileNode)
  return (scope) =>
    operation(
      terms.map((term) => term(scope)),
      scope.meter,
    )
}

function compileCall(name: string, operands: ASTNode[], isMethod: boolean): Term {
  const [first, second] = operands
  if (name === 'has') {
    if (first?.op !== '.' || second) throw new Error('has takes one field, as in has(status.phase)')
    const field = first.args[1]
    return apply(([from]) => (select(from, field, true) as Optional).hasValue(), [first.args[0]])
  }
  // This would otherwise be taken for the `contains` of a string in a variable named `sets`.
  if (isMethod && first?.op === 'id' && first.args === 'sets')
    throw new Error(`calls sets.${name}, which is not a supported function`)
  if (name === 'matches' && second?.op === 'value') compilePattern(String(second.args))
  return apply(loadFunction(name, operands.length, isMethod), operands)
}

/** The methods that decide for themselves when their arguments are evaluated. */
function compileMacro(name: string, receiver: ASTNode, args: ASTNode[]): Term | undefined {
  const [first, ...rest] = args
  if (name === 'or' || name === 'orValue') {
    if (!first || rest.length > 0) throw new Error(`${name} takes one argument`)
    return compileFallback(name, compileNode(receiver), compileNode(first))
  }
  if (!['all', 'exists', 'exists_one', 'filter', 'map'].includes(name)) return undefined
  const takesThree = name === 'map' && args.length === 3
  if (first?.op !== 'id' || args.length !== (takesThree ? 3 : 2))
    throw new Error(`${name} takes a variable and an expression`)

  const bind = (outer: Scope, value: unknown): Scope => ({
    meter: outer.meter,
    read: (variable) => (variable === first.args ? value : outer.read(variable)),
  })
  const [body, last = body] = rest.map(compileNode) as [Term, Term?]
  const range = compileNode(receiver)
  const holds = (scope: Scope): boolean => toBool(body(scope))
  return (scope) => {
    const items = listItems(range(scope), scope.meter)
    const passes = (item: unknown): boolean => holds(bind(scope, item))
    if (name === 'filter') return items.filter(passes)
    if (name === 'exists_one') return items.filter(passes).length === 1
    if (name !== 'map') return decide(name === 'exists', items, passes, scope.meter)
    return (takesThree ? items.filter(passes) : items).map((item) => last(bind(scope, item)))
  }
}

function compileFallback(name: 'or' | 'orValue', receiver: Term, fallback: Term): Term {
  return (scope) => {
    const optional = receiver(scope)
    if (!(optional instanceof Optional)) throw new Error(`${name} needs an optional, such as a.?b`)
    if (!optional.hasValue()) return fallback(scope)
    return name === 'or' ? optional : optional.value()
  }
}

function listItems(range: unknown, meter: Meter): unknown[] {
  if (Array.isArray(range)) return range
  if (!(range instanceof Map)) throw new Error('only a list or a map can be looped over')
  meter.spend(range.size / 10)
  return [...range.keys()]
}

/** CEL's logic: one `decisive` answer settles the result, even if other items were in error. */
function decide<T>(
  decisive: boolean,
  items: readonly T[],
  ask: (item: T) => unknown,
  meter: Meter,
): boolean {
  let firstError: unknown
  for (const item of items) {
    try {
      if (toBool(ask(item)) === decisive) return decisive
    } catch (error) {
      if (error instanceof CostError) throw error
      meter.spend(STEPS_PER_ERROR)
      firstError ??= error
    }
  }
  if (firstError) throw firstError
  return !decisive
}
