/** Follows a remedy's `field` as a user would. */

/** The merge patch that sets a field, such as `spec.paused` or `annotation example.com/key`. */
export function patchField(field, value) {
  const [, annotation] = /^annotation (\S+)$/.exec(field) ?? []
  if (annotation) return { metadata: { annotations: { [annotation]: String(value) } } }
  return field.split('.').reduceRight((inner, key) => ({ [key]: inner }), value)
}
