/** Hides a Secret's values from whoever reads a diff, and still shows which of them change. */
import type { Manifest } from '../../fleet/schema.ts'
import { isRecord, type JsonObject, sortedJson } from '../../kube/json.ts'
import { isSecret } from '../manifest.ts'

const MASK = '***'
/** Every other field is masked, so that a misspelt `stringdata` is too. */
const PUBLIC_FIELDS = ['apiVersion', 'kind', 'metadata', 'type', 'immutable']
/** kubectl, kapp and others keep a copy of the whole object in an annotation. */
const COPYING_KEY = /applied|original/
const COPIED_DATA = /"(?:stringData|data)"\s*:/

/**
 * As in `kubectl diff`, a value becomes `***`, and `*** (before)` or `*** (after)` if the other side
 * has a different one. Any object but a Secret is returned as it is.
 */
export function maskSecret(object: Manifest, other?: Manifest, side = ''): Manifest {
  if (!isSecret(object)) return object
  const mask = (value: unknown, counterpart: unknown): string =>
    counterpart === undefined || sortedJson(counterpart) === sortedJson(value)
      ? MASK
      : `${MASK} (${side})`
  const maskField = (value: unknown, counterpart: unknown): unknown =>
    isRecord(value)
      ? mapValues(value, (one, key) =>
          mask(one, isRecord(counterpart) ? counterpart[key] : undefined),
        )
      : mask(value, counterpart)
  const { annotations } = object.metadata
  return {
    ...mapValues(object, (value, field) =>
      PUBLIC_FIELDS.includes(field) || value === undefined
        ? value
        : maskField(value, other?.[field]),
    ),
    metadata: {
      ...object.metadata,
      annotations:
        annotations &&
        mapValues(annotations, (value, key) =>
          COPYING_KEY.test(key) || COPIED_DATA.test(String(value))
            ? mask(value, other?.metadata.annotations?.[key])
            : value,
        ),
    },
  } as Manifest
}

/** An admission policy may quote a Secret, new or stored, in any encoding, so only its name is kept. */
export function maskRefusal(object: Manifest, message: string): string {
  if (!isSecret(object)) return message
  return message
    .replace(/(denied (?:the )?request).*/s, '$1, in words that may quote the Secret')
    .replace(/(Invalid value|Unsupported value): "(?:[^"\\]|\\.)*"/g, `$1: "${MASK}"`)
}

function mapValues(
  record: JsonObject,
  change: (value: unknown, key: string) => unknown,
): JsonObject {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]))
}
