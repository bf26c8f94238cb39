/** Prints objects as YAML for `kubectl apply`. */
import { DUMP_SCHEMA, defineScalarTag, dump, intYaml11Tag, NOT_RESOLVED } from 'js-yaml'
import { isLongInteger } from '../../kube/json.ts'
import { readPlain } from '../../release/input/yaml-scalars.ts'

/**
 * The library quotes a string that YAML 1.1 or 1.2 would take for something else. This tag matches
 * those that only kubectl would, such as `0X1F`, so that they are quoted too.
 */
const kubectlScalar = defineScalarTag('!kubectl', {
  implicit: true,
  resolve: (text) => (readPlain(text) === text ? NOT_RESOLVED : null),
  identify: () => false,
})

/** Prints a long integer as its digits. */
const integer: typeof intYaml11Tag = {
  ...intYaml11Tag,
  identify: (value) => isLongInteger(value) || intYaml11Tag.identify(value),
  represent: (value) => JSON.stringify(value),
}

const schema = DUMP_SCHEMA.withTags(integer, kubectlScalar)

/** kubectl reads the text back to the same values. Fields that are undefined are left out. */
export function toYaml(objects: readonly object[]): string {
  return objects
    .map((object) => dump(object, { schema, noRefs: true, lineWidth: -1, quoteStyle: 'double' }))
    .join('---\n')
}

/** Writes to standard output a document at a time, so that a large stream is never one string. */
export function printYaml(objects: readonly object[]): void {
  for (const [index, object] of objects.entries())
    process.stdout.write((index > 0 ? '---\n' : '') + toYaml([object]))
}
