/** A fleet in memory whose rollout follows an artifact on a real server. */
import { createHash } from 'node:crypto'
import { onTestFinished } from 'vitest'
import { configMap } from '../rig/fleet.ts'
import { startServer } from '../rig/http.ts'
import { LOGIN, toYaml } from '../rig/registry.ts'
import { Fleet } from './fleet.ts'

/** The one file of a release whose ConfigMap has this value. */
export const files = (value) => ({ 'app.yaml': toYaml([configMap('default', 'app', { value })]) })

export class PullingFleet extends Fleet {
  /** Two members. With `login`, the Worker has that as the registry's secret. */
  constructor(url, { spec = {}, login = undefined, settings = {} } = {}) {
    const credentialsSecret = login === undefined ? undefined : 'LOGIN'
    const registries = [{ host: url.split('/')[2], credentialsSecret }]
    const source = { oci: { url } }
    super({ a: {}, b: {} }, { manifests: undefined, source, ...spec }, { registries, ...settings })
    this.hub.secrets = { LOGIN: login === true ? LOGIN : login }
  }

  static async start(url, options = {}) {
    const fleet = new PullingFleet(url, options)
    await fleet.settle()
    return fleet
  }

  get source() {
    return this.rollout.status.source
  }

  /** The stored verdict of `Ready`, as in `False ArtifactNotFound: Could not pull …`. */
  get ready() {
    const { status, reason, message } = this.rollout.status.conditions.find(
      ({ type }) => type === 'Ready',
    )
    return `${status} ${reason}: ${message}`
  }

  /** A pass that asks the registry, and all that follows from it. */
  async tick() {
    await this.hub.pull()
    await this.settle()
  }
}

export const toDigest = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`

/**
 * For what a real registry will not do. It serves one artifact under every tag, as the distribution
 * specification says, and `intercept` may answer in its place by returning true.
 */
export async function startMockRegistry() {
  const blobs = new Map()
  const server = await startServer(async (request, response) => {
    // What a tag names is settled on arrival, however long the answer is then held up.
    const name = request.url.split('/').at(-1)
    const digest = name.startsWith('sha256:') ? name : mock.latest
    if (await mock.intercept?.(request, response)) return
    response.writeHead(blobs.has(digest) ? 200 : 404, { 'docker-content-digest': digest })
    response.end(blobs.get(digest))
  })
  onTestFinished(server.stop)
  const add = (bytes) => {
    blobs.set(toDigest(bytes), bytes)
    return { digest: toDigest(bytes), size: Buffer.byteLength(bytes) }
  }
  const mock = {
    ...server,
    blobs,
    latest: '',
    intercept: undefined,
    source: `${server.url.replace('http', 'oci')}/web:prod`,
    /** Each file becomes a layer, with any further fields of `layer`. */
    push(contents, layer = {}) {
      const layers = Object.entries(contents).map(([title, bytes]) => ({
        mediaType: 'application/yaml',
        annotations: { 'org.opencontainers.image.title': title },
        ...add(bytes),
        ...layer,
      }))
      return mock.pushManifest({ schemaVersion: 2, layers })
    },
    pushManifest(manifest) {
      mock.latest = add(JSON.stringify(manifest)).digest
      return mock.latest
    },
  }
  return mock
}
