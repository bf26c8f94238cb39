/** The `--kubeconfig` and `--context` flags: finds the contexts, and gives each a cluster's name. */

import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { rejected } from '../../kube/errors.ts'
import { dnsLabel } from '../../protocol/names.ts'
import { KubeConfig } from '../../proxy/kube-config.ts'
import { createUpstream, type Upstream } from '../../proxy/upstream.ts'
import type { FlagTable } from '../command.ts'
import { UsageError } from '../usage.ts'

export const KUBECONFIG_OPTIONS = {
  kubeconfig: { type: 'string', value: 'FILE', help: 'Default: $KUBECONFIG, then ~/.kube/config' },
  context: {
    type: 'string',
    multiple: true,
    value: '[NAME=]CONTEXT',
    help: 'A context to use, as cluster NAME. Repeatable. Default: the current one',
  },
} as const satisfies FlagTable

export interface KubeContext {
  /** The cluster's name in Headroom. */
  name: string
  /** The namespace that kubectl would use in this context when given none. */
  namespace: string
  upstream: Upstream
}

/** Opens the contexts that the flags name. Nothing is contacted yet. */
export function openContexts(flags: { kubeconfig?: string; context?: string[] }): KubeContext[] {
  const loaded = load(flags.kubeconfig)
  const known = loaded.getContexts().map(({ name }) => name)
  const contexts = (flags.context ?? [loaded.getCurrentContext()]).map((argument = '') => {
    const [, alias, context = argument] =
      (known.includes(argument) ? undefined : /^([^=]+)=(.*)$/.exec(argument)) ?? []
    const chosen = context || loaded.getCurrentContext()
    if (!known.includes(chosen)) {
      const problem = chosen
        ? `the kubeconfig has no context "${chosen}"`
        : 'the kubeconfig has no current context'
      throw new UsageError(`${problem}; use --context with one of: ${known.join(', ') || '(none)'}`)
    }
    const name = alias ?? toClusterName(chosen)
    if (!dnsLabel.safeParse(name).success) {
      throw new UsageError(
        `"${name}" cannot name a cluster; use --context NAME=${chosen} with lower-case letters, digits and hyphens`,
      )
    }
    const own = new KubeConfig()
    own.loadFromOptions({
      clusters: loaded.clusters,
      users: loaded.users,
      contexts: loaded.contexts,
      currentContext: chosen,
    })
    const namespace = loaded.getContextObject(chosen)?.namespace || 'default'
    return { name, namespace, upstream: createUpstream(own) }
  })
  const twice = contexts.find(
    ({ name }, index) => contexts.findIndex((other) => other.name === name) < index,
  )
  if (twice)
    throw new UsageError(
      `two contexts would be named "${twice.name}"; name them with --context NAME=CONTEXT`,
    )
  return contexts
}

/** `arn:aws:eks:eu-west-1:1:cluster/Prod` becomes `prod`, and `admin@lab` becomes `admin-lab`. */
function toClusterName(context: string): string {
  return context
    .slice(context.lastIndexOf('/') + 1)
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 63)
    .replace(/^-|-$/g, '')
}

function load(file: string | undefined): KubeConfig {
  const kubeconfig = new KubeConfig()
  const isFindable =
    process.env.KUBECONFIG ||
    process.env.KUBERNETES_SERVICE_HOST ||
    existsSync(join(homedir(), '.kube', 'config'))
  // Left to itself, the library would try localhost:8080.
  if (!file && !isFindable)
    throw new UsageError('no kubeconfig was found; give one with --kubeconfig FILE')
  try {
    if (file) kubeconfig.loadFromFile(file)
    else kubeconfig.loadFromDefault()
  } catch (error) {
    // A YAML error quotes the lines around it, which may hold a key.
    const cause = error instanceof Error ? error.message.split('\n')[0] : ''
    throw rejected(`cannot read the kubeconfig ${file ?? process.env.KUBECONFIG ?? ''}: ${cause}`)
  }
  return kubeconfig
}
