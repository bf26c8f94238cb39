/** Turns an OpenAPI document into a list of what a client may rely on, however the document spells it. */

/** One line for each route, parameter, header and field, and for each field's types and values. */
export function listPromises(document) {
  const resolve = (node) =>
    node.$ref
      ? resolve(
          node.$ref
            .split('/')
            .slice(1)
            .reduce((parent, key) => parent[key], document),
        )
      : node

  /** A client may rely on a reply's required fields. In a request, it may rely on leaving one out. */
  function* describeSchema(at, unresolved, isReply) {
    const schema = resolve(unresolved)
    for (const part of schema.anyOf ?? schema.oneOf ?? schema.allOf ?? [])
      yield* describeSchema(at, part, isReply)
    for (const type of [schema.type ?? []].flat()) yield `${at} may be of type ${type}`
    for (const value of schema.enum ?? []) yield `${at} may be "${value}"`
    if (schema.items) yield* describeSchema(`${at}[]`, schema.items, isReply)
    for (const [name, field] of Object.entries(schema.properties ?? {})) {
      const isRequired = schema.required?.includes(name) ?? false
      if (isRequired === isReply) yield `${at}.${name} is ${isReply ? 'always there' : 'optional'}`
      yield* describeSchema(`${at}.${name}`, field, isReply)
    }
  }

  function* describeJson(at, { content = {} }, isReply) {
    const schema = content['application/json']?.schema
    if (schema) yield* describeSchema(`${at} body`, schema, isReply)
  }

  function* describeRoute({ method, path, operation, status, reply }) {
    const route = `${method} ${path}`
    yield `${route} has the id ${operation.operationId}`
    for (const parameter of (operation.parameters ?? []).map(resolve))
      yield `${route} takes ${parameter.name} in the ${parameter.in}`
    yield* describeJson(route, resolve(operation.requestBody ?? {}), false)
    for (const name of Object.keys(resolve(reply).headers ?? {}))
      yield `${route} ${status} has the header ${name}`
    yield* describeJson(`${route} ${status}`, resolve(reply), true)
  }

  return listRoutes(document).flatMap((route) => [...describeRoute(route)])
}

/** Each operation, with the reply that it gives on success. */
export function listRoutes({ paths }) {
  return Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, operation]) => {
      const [status, reply] = Object.entries(operation.responses).find(([code]) => code[0] === '2')
      return { method: method.toUpperCase(), path, operation, status: Number(status), reply }
    }),
  )
}
