/** One line of `headroom doctor`'s report: the hop that was tried, how it went, and how to fix it. */

export interface HopCheck {
  hop:
    | 'address'
    | 'Access'
    | 'firewall'
    | 'tunnel'
    | 'certificate'
    | 'Worker'
    | 'secret'
    | 'link'
    | 'identity'
    | 'proxy'
    | 'token'
    | 'API server'
    | 'clock'
    | 'CRDs'
    | 'proxy rules'
    | 'RBAC'
    | 'upstream'
    | 'heartbeat'
    | 'outbox'
    | 'receiver'
    | 'plan'
  result: 'ok' | 'warning' | 'failed'
  detail: string
  fix?: string
}

export const ok = (hop: HopCheck['hop'], detail: string): HopCheck => ({
  hop,
  result: 'ok',
  detail,
})
export const failed = (hop: HopCheck['hop'], detail: string, fix: string): HopCheck => ({
  hop,
  result: 'failed',
  detail,
  fix,
})
export const warning = (hop: HopCheck['hop'], detail: string, fix: string): HopCheck => ({
  ...failed(hop, detail, fix),
  result: 'warning',
})

/** The command that installs, or puts right, all that a cluster with `connect` needs. */
export function formatClusterAdd({ name }: { name: string }): string {
  return `headroom cluster add ${name} --context CONTEXT`
}
