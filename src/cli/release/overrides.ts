/** Checks a release's overrides without knowing which clusters there are. */
import type { Manifest, Override, ReleaseContent } from '../../fleet/schema.ts'
import { rejected } from '../../kube/errors.ts'
import { isRecord, sortedJson } from '../../kube/json.ts'
import { formatSelector } from '../../kube/selector.ts'
import { parsePointer } from '../../release/json-patch.ts'
import { inlineSource } from '../../release/source.ts'
import { summarize } from '../../release/summary.ts'

const SECRET_FIELDS = ['data', 'stringData']

/** Overrides stay in the FleetRollout, whatever becomes of the manifests. Removing a key is fine. */
export function refuseSecretData(overrides: readonly Override[]): void {
  const index = overrides.findIndex(
    (override) => override.target.kind.toLowerCase() === 'secret' && listData(override).some(isSet),
  )
  if (index < 0) return
  throw rejected(
    `spec.overrides[${index}]: holds a Secret's data, which anyone who can read the rollout could read; put that Secret in a rollout of its own, with a clusterSelector`,
  )
}

function listData({ merge, patch = [] }: Override): unknown[] {
  const within = (object: unknown): unknown[] =>
    isRecord(object) ? SECRET_FIELDS.map((field) => object[field]) : []
  const patched = patch.flatMap((operation) => {
    if (!('value' in operation)) return []
    const [field] = parsePointer(operation.path)
    if (field === undefined) return within(operation.value)
    return SECRET_FIELDS.includes(field) ? [operation.value] : []
  })
  return [...within(merge), ...patched]
}

function isSet(data: unknown): boolean {
  return isRecord(data) ? Object.values(data).some(isSet) : Boolean(data)
}

/**
 * Makes the hub's checks of the content, and throws for an override that fits no cluster.
 *
 * An override may build on an earlier one with another selector, and only the clusters' labels say
 * whether the two meet. So one that fails is tried again after each of those, and after them all.
 */
export async function checkRelease(manifests: Manifest[], content: ReleaseContent): Promise<void> {
  const { overrides = [] } = content
  const findProblems = async (choices: number[][]): Promise<(string | undefined)[]> => {
    const { variants } = await summarize(inlineSource(manifests), content, choices)
    return choices.map((chosen) => variants[chosen.join()]?.problem)
  }
  const orders = overrides.map((override, index) => listPredecessors(overrides, override, index))
  const problems = await findProblems(orders.map(({ certain }) => certain))
  for (const [index, { certain, possible }] of orders.entries()) {
    const problem = problems[index]
    if (!problem) continue
    const choices = [possible, ...possible.map((one) => [one])].map((others) =>
      [...certain, ...others].sort((a, b) => a - b),
    )
    if (possible.length === 0 || (await findProblems(choices)).every(Boolean))
      throw rejected(problem)
  }
}

/** The overrides of the same object, up to this one: those that apply wherever it does, and the rest. */
function listPredecessors(
  overrides: readonly Override[],
  { target, clusterSelector = {} }: Override,
  index: number,
): { certain: number[]; possible: number[] } {
  const certain: number[] = []
  const possible: number[] = []
  for (const [position, other] of overrides.slice(0, index + 1).entries()) {
    if (other.target.kind !== target.kind || other.target.name !== target.name) continue
    const selector = other.clusterSelector ?? {}
    if (!formatSelector(selector) || sortedJson(selector) === sortedJson(clusterSelector))
      certain.push(position)
    else possible.push(position)
  }
  return { certain, possible }
}
