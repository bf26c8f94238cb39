/** Checks the route to a cluster with one request for `/version`: its address, Access, the token and the clock. */
import * as z from 'zod'
import { CLOCK_SKEW, type Site } from '../../../engine/index.ts'
import { errorMessage } from '../../../kube/errors.ts'
import { parseJson } from '../../../kube/json.ts'
import { type Connection, REQUEST_TIMEOUT, replyFailure } from '../../../kube/transport.ts'
import { failed, type HopCheck, ok, warning } from './check.ts'
import { identifyRefuser } from './refusal.ts'

const versionSchema = z.object({ gitVersion: z.string() })

export async function checkRoute(
  site: Site,
  { url, headers, runtime }: Connection,
): Promise<HopCheck[]> {
  const sentAt = runtime.now()
  let response: Response
  try {
    response = await runtime.fetch(`${url}/version`, {
      headers,
      redirect: 'manual',
      signal: AbortSignal.timeout(REQUEST_TIMEOUT),
    })
  } catch (error) {
    const detail = `nothing answers at ${url}: ${errorMessage((error as Error).cause ?? error)}`
    return [failed('address', detail, "start the proxy, or correct the cluster's url")]
  }
  const text = await response.text()
  if (!versionSchema.safeParse(parseJson(text)).success)
    return [findFailedHop(site, url, response, text)]
  return [
    ok('address', `${url} leads to an API server`),
    ok('token', 'accepted'),
    checkClock(response, sentAt, runtime.now()),
  ]
}

/** Works out who answered in place of the API server's version. */
function findFailedHop(
  { cluster }: Site,
  url: string,
  { status, headers }: Response,
  text: string,
): HopCheck {
  const { message } = replyFailure({ status, text, inDoubt: false })
  const refuser = identifyRefuser(text)
  const isLoginPage = /cloudflareaccess/.test(headers.get('location') ?? '')
  if (isLoginPage || ([401, 403].includes(status) && refuser === 'other')) {
    return failed(
      'Access',
      `something before the proxy answered ${status}`,
      'set `access` for this cluster to a valid service token, and give the Access policy the action Service Auth',
    )
  }
  if (status === 401 && cluster.bearerTokenSecret)
    return failed('token', message, `correct the secret ${cluster.bearerTokenSecret}`)
  if (status === 401 && refuser === 'proxy') {
    const fix = `give the proxy the output of: headroom token ${cluster.name}, and the name ${cluster.name}`
    return failed('token', message, fix)
  }
  if (refuser !== 'other' && status !== 404)
    return failed('API server', message, "check the proxy's kubeconfig or service account")
  return failed(
    'address',
    `${url} answered ${status}, and not as Kubernetes would`,
    `for our proxy the url ends in /clusters/${cluster.name}`,
  )
}

function checkClock({ headers }: Response, sentAt: number, receivedAt: number): HopCheck {
  const theirs = Date.parse(headers.get('date') ?? '')
  if (Number.isNaN(theirs))
    return warning('clock', 'the answer carries no date', 'compare the clocks by hand')
  // The header has whole seconds, and was written between `sentAt` and `receivedAt`.
  const skew = Math.max(0, theirs - receivedAt, sentAt - (theirs + 1000))
  if (skew <= CLOCK_SKEW) return ok('clock', `within ${CLOCK_SKEW / 1000} s of this machine's`)
  return failed(
    'clock',
    `the cluster's clock is ${Math.round(skew / 1000)} s from this machine's`,
    'synchronize both with NTP: soak times and deadlines depend on it',
  )
}
