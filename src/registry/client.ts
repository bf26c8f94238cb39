/** Reads from the registries that the configuration lists, and from no other. It lasts for one pass. */
import type { Registry } from '../protocol/config.ts'
import { sha256, toHex } from '../protocol/crypto.ts'
import { PullFailure } from './failure.ts'
import {
  type Answer,
  type Ask,
  ask,
  describeRefusal,
  isLoopback,
  type Network,
  NoAnswer,
} from './http.ts'
import { ANSWER_SECONDS, meetChallenge, parseLogin } from './login.ts'
import { DIGEST, type Reference } from './reference.ts'

type Bytes = Uint8Array<ArrayBuffer>

/** All that a controller can do with a registry. What is read has been checked against its digest. */
export interface Registries {
  /** The digest of the artifact that a reference names now. It is never remembered. */
  resolve(reference: Reference): Promise<string>
  readManifest(reference: Reference, digest: string): Promise<Bytes>
  readBlob(reference: Reference, blob: { digest: string; size: number }): Promise<Bytes>
}

/** A registry may say that a tag is not found unless its type is listed, so indexes are too. */
const MANIFEST = {
  accept: [
    'application/vnd.oci.image.manifest.v1+json',
    'application/vnd.docker.distribution.manifest.v2+json',
    'application/vnd.oci.image.index.v1+json',
    'application/vnd.docker.distribution.manifest.list.v2+json',
  ].join(', '),
  maxBytes: 2 ** 20,
  seconds: ANSWER_SECONDS,
}
const BLOB_SECONDS = 15
/** One repository may hang by itself, as in a cache whose upstream is down. Two speak for their host. */
const MOST_TIMEOUTS = 2

export class RegistryClient implements Registries {
  readonly #listed: readonly Registry[]
  readonly #secrets: Record<string, unknown>
  readonly #network: Network
  /** By host and repository. */
  readonly #authorizations = new Map<string, string>()
  readonly #timeouts: { host: string; repository: string; failure: NoAnswer }[] = []

  constructor(listed: readonly Registry[], secrets: Record<string, unknown>, network: Network) {
    this.#listed = listed
    this.#secrets = secrets
    this.#network = network
  }

  async resolve(reference: Reference): Promise<string> {
    const { version } = reference
    if (DIGEST.test(version)) return version
    const request = { ...MANIFEST, path: `manifests/${version}`, what: `the tag ${version}` }
    const { headers } = await this.#read(reference, { ...request, method: 'HEAD' })
    const stated = headers.get('docker-content-digest') ?? ''
    if (DIGEST.test(stated)) return stated
    // An older registry need not state it.
    return computeDigest((await this.#read(reference, { ...request, method: 'GET' })).body)
  }

  async readManifest(reference: Reference, digest: string): Promise<Bytes> {
    const request = { ...MANIFEST, path: `manifests/${digest}`, what: `the artifact ${digest}` }
    const { body } = await this.#read(reference, { ...request, method: 'GET' })
    if (body.length > MANIFEST.maxBytes)
      throw new PullFailure('ArtifactRefused', 'its manifest is larger than 1 MiB')
    return verify(body, digest, request.what)
  }

  async readBlob(reference: Reference, blob: { digest: string; size: number }): Promise<Bytes> {
    const { digest, size } = blob
    const what = `the layer ${digest}`
    const request = { path: `blobs/${digest}`, what, maxBytes: size, seconds: BLOB_SECONDS }
    const { body } = await this.#read(reference, { ...request, method: 'GET' })
    if (body.length !== size)
      throw new PullFailure('PullFailed', `${what} does not have its stated size of ${size} bytes`)
    return verify(body, digest, what)
  }

  async #read(
    reference: Reference,
    { path, what, ...request }: Omit<Ask, 'url'> & { path: string; what: string },
  ): Promise<Answer> {
    const { host, repository } = reference
    const timeouts = this.#timeouts.filter((one) => one.host === host)
    const known =
      timeouts.find((one) => one.repository === repository) ?? timeouts[MOST_TIMEOUTS - 1]
    if (known) throw known.failure
    try {
      const url = new URL(`${toOrigin(host)}/v2/${repository}/${path}`)
      const answer = await this.#askWithLogin(reference, { ...request, url })
      if (answer.status === 200) return answer
      throw describeRefusal(answer, what)
    } catch (error) {
      if (error instanceof NoAnswer) this.#timeouts.push({ host, repository, failure: error })
      throw error
    }
  }

  async #askWithLogin({ host, repository }: Reference, request: Ask): Promise<Answer> {
    const registry = this.#listed.find((one) => one.host === host)
    if (!registry) throw new PullFailure('RegistryRefused', `${host} is not in the configuration`)
    const key = `${host}/${repository}`
    const first = await ask(this.#network, {
      ...request,
      authorization: this.#authorizations.get(key),
    })
    // Only the registry itself may say where the login goes, and not a server that it redirects to.
    if (first.status !== 401 || first.url.origin !== request.url.origin) return first

    const { credentialsSecret: name } = registry
    const login = name && parseLogin(name, this.#secrets[name])
    const authorization = await meetChallenge(this.#network, first, { repository, login })
    this.#authorizations.set(key, authorization)
    return ask(this.#network, { ...request, authorization })
  }
}

function toOrigin(host: string): string {
  // Docker Hub is known by one name, and serves its API under another.
  if (host === 'docker.io') return 'https://registry-1.docker.io'
  return `${isLoopback(host) ? 'http' : 'https'}://${host}`
}

async function verify(bytes: Bytes, digest: string, what: string): Promise<Bytes> {
  if ((await computeDigest(bytes)) === digest) return bytes
  throw new PullFailure('PullFailed', `what was sent for ${what} does not match that digest`)
}

async function computeDigest(bytes: Bytes): Promise<string> {
  return `sha256:${toHex(await sha256(bytes))}`
}
