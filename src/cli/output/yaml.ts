/** Prints objects as YAML for `kubectl apply`. */
import { stringify } from 'yaml'

/** kubectl reads YAML 1.1, where `on` is true and `010` is 8, so such strings are quoted. */
export function toYaml(objects: readonly object[]): string {
  return objects
    .map((object) =>
      stringify(object, {
        version: '1.1',
        compat: 'core',
        aliasDuplicateObjects: false,
        lineWidth: 0,
      }),
    )
    .join('---\n')
}
