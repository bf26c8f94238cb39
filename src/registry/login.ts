/** Meets a registry's challenge: with the login itself, or with a token from the service that it names. */
import * as z from 'zod'
import { toBase64 } from '../kube/base64.ts'
import { parseJson } from '../kube/json.ts'
import { PullFailure } from './failure.ts'
import { type Answer, ask, describeRefusal, type Network, parseOnward } from './http.ts'

/** A name and a password, as `user:password`. */
export type Login = string

export const ANSWER_SECONDS = 5
const MAX_TOKEN_BYTES = 64 * 1024

/** It becomes a header's value. */
const tokenText = z.string().regex(/^[\x21-\x7e]+$/)
const grantSchema = z.union([
  z.object({ token: tokenText }).transform(({ token }) => token),
  z.object({ access_token: tokenText }).transform(({ access_token }) => access_token),
])

/** Throws an error that names the secret, and never quotes it. */
export function parseLogin(name: string, secret: unknown): Login {
  const login = typeof secret === 'string' ? secret.trim() : ''
  if (login.includes(':')) return login
  const problem = login ? 'must be USER:PASSWORD' : 'is not set'
  throw new PullFailure('RegistryRefused', `the Worker's secret ${name} ${problem}`)
}

/** The `Authorization` header with which to ask again, after the registry's own 401. */
export async function meetChallenge(
  network: Network,
  { url, headers }: Answer,
  { repository, login }: { repository: string; login: Login | undefined },
): Promise<string> {
  const basic = login && `Basic ${toBase64(login)}`
  const { realm, service } = readBearerChallenge(headers.get('www-authenticate') ?? '')
  if (!realm) {
    if (basic) return basic
    const problem = `${url.host} asks for a login, and the configuration gives it no credentialsSecret`
    throw new PullFailure('RegistryRefused', problem)
  }

  const address = parseOnward(realm, url)
  if (service) address.searchParams.set('service', service)
  // Whatever scope the challenge suggests, a token that can read this repository is enough.
  address.searchParams.set('scope', `repository:${repository}:pull`)
  const answer = await ask(network, {
    method: 'GET',
    url: address,
    authorization: basic,
    maxBytes: MAX_TOKEN_BYTES,
    seconds: ANSWER_SECONDS,
  })
  if (answer.status !== 200) throw describeRefusal(answer, `a token for ${repository}`)
  const token = grantSchema.safeParse(parseJson(new TextDecoder().decode(answer.body))).data
  if (token) return `Bearer ${token}`
  throw new PullFailure('RegistryUnavailable', `the token service ${address.host} gave no token`)
}

/** The parameters of `Bearer realm="…",service="…"`, which may stand among other challenges. */
function readBearerChallenge(header: string): Record<string, string | undefined> {
  const [, rest = ''] = /(?:^|,)\s*bearer\s+(.*)/i.exec(header) ?? []
  const parameters = Array.from(rest.matchAll(/(\w+)=(?:"([^"]*)"|([^\s,]*))/g), (match) => [
    match[1]?.toLowerCase(),
    match[2] ?? match[3],
  ])
  // Reversed, so that a later challenge's realm does not take the place of this one's.
  return Object.fromEntries(parameters.reverse())
}
