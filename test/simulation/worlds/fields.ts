/** Follows a remedy's `field` or `command` as a user would. */

/** A field is a path, such as `spec.paused`, or has the form `annotation example.com/key`. */
function parseField(field) {
  const [, annotation] = /^annotation (\S+)$/.exec(field) ?? []
  return annotation ? ['metadata', 'annotations', annotation] : field.split('.')
}

/** The merge patch that sets a field. */
export function patchField(field, value) {
  const path = parseField(field)
  const stored = path[1] === 'annotations' ? String(value) : value
  return path.reduceRight((inner, key) => ({ [key]: inner }), stored)
}

/** `change` is given the field's present value. */
export function editField(store, resource, object, field, change) {
  const value = parseField(field).reduce((part, key) => part?.[key], object)
  store.patch(resource, object.metadata, patchField(field, change(value)))
}

/** The object that a command such as `kubectl delete pods/web-0 -n apps` names, given how it starts. */
export function readCommand(command, start) {
  const [, before, name, namespace] = /^(.+)\/(\S+) -n (\S+)$/.exec(command) ?? []
  if (before !== start) throw new Error(`"${command}" does not start with "${start}"`)
  return { namespace, name }
}
