/** The address of an OCI artifact, as in `oci://registry.example.com/shop/web:prod`. */
import { type Failure, rejected } from '../kube/errors.ts'
import { REGISTRY_HOST } from '../protocol/config.ts'

export interface Reference {
  /** In lower case, with its port if it has one. */
  host: string
  repository: string
  /** A tag, or a digest. */
  version: string
}

export const DIGEST = /^sha256:[0-9a-f]{64}$/

/** These two are the distribution specification's. They leave no way to name another path or a query. */
const REPOSITORY_STEP = /^[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*$/
const TAG = /^\w[\w.-]{0,127}$/
const PARTS = /^oci:\/\/([^/]*)\/([^:@]*)(?::([^@]*))?(?:@(.*))?$/s
const LONGEST_URL = 500

/** A digest wins over a tag beside it. No message quotes the URL, which may have a password in it. */
export function parseReference(url: string): Reference | Failure {
  if (url.length > LONGEST_URL) return rejected(`is longer than ${LONGEST_URL} characters`)
  const [, given, repository = '', tag, digest] = PARTS.exec(url) ?? []
  if (given === undefined)
    return rejected('must be oci://HOST/REPOSITORY:TAG or oci://HOST/REPOSITORY@sha256:DIGEST')
  if (given.includes('@'))
    return rejected(
      "must hold no login, which belongs under registries in the Worker's configuration",
    )
  const host = given.toLowerCase()
  if (!REGISTRY_HOST.test(host))
    return rejected('must have a host, and perhaps a port, after oci://')
  if (!repository.split('/').every((step) => REPOSITORY_STEP.test(step)))
    return rejected('must have a repository of lower-case letters and digits, joined by / . _ or -')
  if (tag !== undefined && !TAG.test(tag))
    return rejected('must have a tag of at most 128 letters, digits, _ . and -')
  if (digest !== undefined && !DIGEST.test(digest))
    return rejected('must have sha256: and 64 hexadecimal digits after the @')
  const version = digest ?? tag
  return version ? { host, repository, version } : rejected('must end in :TAG or @sha256:DIGEST')
}
