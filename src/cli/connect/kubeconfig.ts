/** The `--kubeconfig` and `--context` flags: finds the contexts, and gives each a cluster's name. */

import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { delimiter, join } from 'node:path'
import { rejected, toFailure } from '../../kube/errors.ts'
import { dnsLabel } from '../../protocol/names.ts'
import { KubeConfig } from '../../proxy/kube-config.ts'
import { createUpstream, type Upstream } from '../../proxy/upstream.ts'
import type { FlagTable } from '../command.ts'
import { UsageError } from '../usage.ts'
import { type Kubeconfig, readKubeconfigFiles, selectContext } from './kubeconfig-files.ts'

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
  /** Its name in the kubeconfig. */
  context: string
  /** The namespace that kubectl would use in this context when given none. */
  namespace: string
  upstream: Upstream
}

/** Opens the contexts that the flags name. Nothing is contacted yet. */
export function openContexts(flags: { kubeconfig?: string; context?: string[] }): KubeContext[] {
  const loaded = load(flags.kubeconfig)
  const known = loaded.contexts.map(({ name }) => name)
  const contexts = (flags.context ?? [loaded.currentContext]).map((argument = '') => {
    const [, alias, context = argument] =
      (known.includes(argument) ? undefined : /^([^=]+)=(.*)$/.exec(argument)) ?? []
    const chosen = context || loaded.currentContext || ''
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
    const own = selectContext(loaded, chosen)
    const namespace = own.getContextObject(chosen)?.namespace || 'default'
    return { name, context: chosen, namespace, upstream: createUpstream(own) }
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

function load(file: string | undefined): Kubeconfig {
  const files = file ? [file] : findKubeconfigFiles()
  if (files.length === 0 && !process.env.KUBECONFIG && process.env.KUBERNETES_SERVICE_HOST) {
    const inPod = new KubeConfig()
    // By Telepresence's convention, a pod's files are under this folder when it is run elsewhere.
    inPod.loadFromCluster(process.env.TELEPRESENCE_ROOT)
    return inPod
  }
  if (files.length === 0)
    throw new UsageError('no kubeconfig was found; give one with --kubeconfig FILE')
  try {
    return readKubeconfigFiles(files)
  } catch (error) {
    // A YAML error quotes the lines around it, which may hold a key.
    const [cause] = toFailure(error).message.split('\n')
    throw rejected(`cannot read the kubeconfig ${files.join(delimiter)}: ${cause}`)
  }
}

/** As with kubectl, a file of `$KUBECONFIG` that does not exist is skipped. */
function findKubeconfigFiles(): string[] {
  const listed = process.env.KUBECONFIG || join(homedir(), '.kube', 'config')
  return listed.split(delimiter).filter((file) => existsSync(file))
}
