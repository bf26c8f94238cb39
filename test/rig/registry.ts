/** A real OCI registry on loopback, and the real programs with which CI pushes to one. */
import { sign, X509Certificate } from 'node:crypto'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { constants, deflateRawSync } from 'node:zlib'
import { stringify } from 'yaml'
import { sendJson, startServer } from './http.ts'
import { freePort, runProcess, startProcess, temporaryFolder } from './processes.ts'

export const LOGIN = 'ci:open-sesame:1234'
/** The registry reads only bcrypt. This is the password above, at the lowest cost. */
const HTPASSWD = 'ci:$2b$04$os7mrF/jkuR3qtKR/J8qAe0UGMFplxQBG3XO15iqzPUqvnMm9kp7C'

/** Objects as one stream of YAML documents. */
export const toYaml = (manifests) => manifests.map((one) => stringify(one)).join('---\n')

/** The beginning of a gzip file of so many MiB of zeros, made without compressing them all. */
export function gzipZeros(mebibytes) {
  const header = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3])
  const block = deflateRawSync(Buffer.alloc(2 ** 20), { finishFlush: constants.Z_FULL_FLUSH })
  return Buffer.concat([header, ...Array(mebibytes).fill(block)])
}

/** A new folder with these files in it, given as `{ path: content }`. */
export function writeFolder(files) {
  const folder = temporaryFolder()
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), content)
  }
  return folder
}

/**
 * Starts Debian's `docker-registry`. With `login` it asks for {@link LOGIN}. `settings` add to its
 * configuration file. A `name` below is a repository and a tag, as in `shop/web:prod`.
 */
export async function startRegistry({ login = false, settings = {} } = {}) {
  const host = `127.0.0.1:${await freePort()}`
  const home = writeFolder({ htpasswd: HTPASSWD })
  const storage = join(home, 'storage')
  const config = {
    version: '0.1',
    log: { level: 'error' },
    storage: { filesystem: { rootdirectory: storage }, delete: { enabled: true } },
    http: { addr: host, secret: 'for-tests' },
    ...(login && { auth: { htpasswd: { realm: 'tests', path: join(home, 'htpasswd') } } }),
    ...settings,
  }
  writeFileSync(join(home, 'config.yml'), stringify(config))
  // The clients find their login here, and never read the user's own.
  const auths = config.auth ? { [host]: { auth: btoa(LOGIN) } } : {}
  writeFileSync(join(home, 'config.json'), JSON.stringify({ auths }))

  async function run(program, args, options = {}) {
    const env = { DOCKER_CONFIG: home, HOME: home }
    const { code, stdout, stderr } = await runProcess(program, args, { env, ...options })
    if (code !== 0) throw new Error(`${program} ${args.join(' ')} failed: ${stderr}`)
    return stdout
  }

  let child
  const registry = {
    host,
    /** The folder that holds its data. */
    storage,
    /** What `spec.source.oci.url` takes. */
    url: (name) => `oci://${host}/${name}`,
    /** The method and path of each request that Headroom has sent it since it last started. */
    requests: () =>
      child.lines
        .filter((line) => line.endsWith('"headroom"'))
        .map((line) => /"(\w+ \S+) HTTP/.exec(line)[1]),

    /**
     * `oras push` of some files, or of a folder that holds them. `paths` are its arguments: by
     * default every file, each as a layer. Resolves to the artifact's digest.
     */
    async push(name, files, { paths = Object.keys(files), annotations = {}, flags = [] } = {}) {
      const notes = Object.entries(annotations).map(([key, text]) => `--annotation=${key}=${text}`)
      const args = ['push', '--plain-http', '--format=json', ...notes, ...flags]
      const cwd = typeof files === 'string' ? files : writeFolder(files)
      return JSON.parse(await run('oras', [...args, `${host}/${name}`, ...paths], { cwd })).digest
    },

    /** `flux push artifact` of a folder with these files, or of one stream on standard input. */
    async pushWithFlux(name, files, { revision = 'main@sha1:0123abc', flags = [] } = {}) {
      const isStream = typeof files === 'string'
      const args = [
        ...['push', 'artifact', registry.url(name), '--output=json', ...flags],
        `--path=${isStream ? '-' : writeFolder(files)}`,
        '--source=https://git.example.com/shop',
        `--revision=${revision}`,
      ]
      return JSON.parse(await run('flux', args, { input: isStream ? files : '' })).digest
    },

    /** Pushes objects as one file, with `message` as the artifact's description. */
    release: (name, manifests, message = undefined) =>
      registry.push(
        name,
        { 'manifests.yaml': toYaml(manifests) },
        { annotations: message ? { 'org.opencontainers.image.description': message } : {} },
      ),

    /** Deletes the artifact that a tag names, and so the tag. */
    remove: (name) => run('oras', ['manifest', 'delete', '--plain-http', '-f', `${host}/${name}`]),

    /** After `stop`, it comes back on the same port with the same data. */
    async start() {
      child = startProcess('docker-registry', ['serve', join(home, 'config.yml')])
      await child.until(() => fetch(`http://${host}/v2/`).then((reply) => reply.text()))
    },
    stop: () => child.stop(),
  }
  await registry.start()
  return registry
}

/**
 * A token service as the distribution project describes it, with the `settings` that make a real
 * registry trust its tokens. {@link LOGIN} gets any access. With `isPublic`, anybody may pull.
 */
export async function startTokenService({ isPublic = false } = {}) {
  const folder = temporaryFolder()
  const [keyFile, certificateFile] = [join(folder, 'key.pem'), join(folder, 'certificate.pem')]
  const made = await runProcess('openssl', [
    ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes'],
    ...['-subj', '/CN=tokens', '-keyout', keyFile, '-out', certificateFile],
  ])
  if (made.code !== 0) throw new Error(made.stderr)
  const x5c = [new X509Certificate(readFileSync(certificateFile)).raw.toString('base64')]
  const key = { key: readFileSync(keyFile), dsaEncoding: 'ieee-p1363' }
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url')

  const server = await startServer(({ url, headers: { authorization } }, response) => {
    const isLoggedIn = authorization === `Basic ${btoa(LOGIN)}`
    if (!isLoggedIn && (authorization || !isPublic)) return sendJson(response, {}, 401)
    const query = new URL(url, server.url).searchParams
    const access = query.getAll('scope').map((scope) => {
      const [type, name, actions] = scope.split(':')
      return { type, name, actions: isLoggedIn ? actions.split(',') : ['pull'] }
    })
    const exp = Math.floor(Date.now() / 1000) + 300
    const claims = { iss: 'tokens', aud: query.get('service'), exp, access }
    const signed = `${encode({ typ: 'JWT', alg: 'ES256', x5c })}.${encode(claims)}`
    const signature = sign('sha256', Buffer.from(signed), key).toString('base64url')
    sendJson(response, { token: `${signed}.${signature}` })
  })
  const realm = `${server.url}/token`
  const token = { realm, service: 'registry', issuer: 'tokens', rootcertbundle: certificateFile }
  return { ...server, settings: { auth: { token } } }
}
