/** Tells the refusals of admission apart by the API server's words, and gives each its ways out. */
import { quantityValue } from '../../kube/quantity.ts'
import type { Fix } from '../finding.ts'
import { inNamespace, kubectl, patch, target } from '../kubectl.ts'
import type { StockReason } from '../reasons.ts'
import { editContainers, editTemplate } from '../template-fixes.ts'
import type { Workload } from '../workload.ts'

export interface Refusal {
  reason: StockReason
  /** These change something else, so the controller has to be told to try again. */
  mends?: (Fix | undefined)[]
  /** These change the workload. */
  edits?: (Fix | undefined)[]
  /** These get around the rule instead of meeting it, so they come last. */
  loosens?: (Fix | undefined)[]
}

const BOUND = /(maximum|minimum) (\S+) usage per Container is ([^\s,]+), but (?:limit|request) is/g
/** The checks of the level `restricted` that a `securityContext` alone satisfies. */
const HARDENING =
  /^(allowPrivilegeEscalation != false|unrestricted capabilities|runAsNonRoot != true|seccompProfile)$/

export function classifyRefusal(said: string, workload: Workload): Refusal {
  const { namespace = '' } = workload.metadata
  const [, account] = /serviceaccount "([^"]+)" not found/.exec(said) ?? []
  if (account) {
    const steps = [[['kubectl', 'create', 'serviceaccount', account, ...inNamespace(namespace)]]]
    const advice = `create the ServiceAccount ${account}, which will have no rights yet`
    return {
      reason: 'MissingServiceAccount',
      mends: [{ action: 'CreateServiceAccount', advice, steps }],
    }
  }
  if (said.includes('violates PodSecurity')) return classifyPodSecurity(said, workload)
  if (/usage per (Container|Pod|PersistentVolumeClaim)|limit to request ratio/.test(said))
    return { reason: 'LimitRangeViolated', edits: [fitLimitRange(said, workload)] }

  const [, field] =
    /no (Priority)Class with name|(Runtime)Class "[^"]+" not found/.exec(said)?.filter(Boolean) ??
    []
  if (field) {
    const fix = { action: 'DropClass', advice: `do without that ${field}Class` }
    const changes = { [`${field.toLowerCase()}ClassName`]: null }
    return { reason: 'AdmissionRefused', edits: [editTemplate({ workload }, fix, changes)] }
  }
  const [, binding] =
    /ValidatingAdmissionPolicy '[^']+' with binding '([^']+)' denied/.exec(said) ?? []
  const [, webhook] = /failed calling webhook "([^"]+)"/.exec(said) ?? []
  const mends = [
    binding ? onlyWarn(binding) : undefined,
    webhook ? { action: 'CheckController', advice: `get the webhook ${webhook} going` } : undefined,
  ]
  return { reason: 'AdmissionRefused', loosens: mends }
}

function onlyWarn(name: string): Fix {
  const binding = target('validatingadmissionpolicybinding', { name })
  const steps = [patch(binding, { spec: { validationActions: ['Warn'] } })]
  return {
    action: 'RelaxPolicy',
    advice: 'have the policy only warn, for everything that it covers',
    steps,
  }
}

function classifyPodSecurity(said: string, workload: Workload): Refusal {
  const [, level, list = ''] = /violates PodSecurity "(\w+):[^"]*": (.*)/s.exec(said) ?? []
  const checks = list.split(/\), /).map((check) => check.replace(/ \(.*/s, ''))
  const isHardenable = level === 'restricted' && checks.every((check) => HARDENING.test(check))
  const securityContext = {
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'], add: null },
    runAsNonRoot: true,
    seccompProfile: { type: 'RuntimeDefault' },
  }
  const hardened = editContainers(workload.template.spec, () => ({ securityContext }))
  const harden = {
    action: 'HardenPod',
    advice: 'if its images do not run as root, restrict the pod',
  }
  const lower = isHardenable ? 'baseline' : 'privileged'
  const namespace = target('namespace', { name: workload.metadata.namespace ?? '' })
  const steps = [
    kubectl('label', namespace, `pod-security.kubernetes.io/enforce=${lower}`, '--overwrite'),
  ]
  return {
    reason: 'PodSecurityViolated',
    edits: [isHardenable && hardened ? editTemplate({ workload }, harden, hardened) : undefined],
    loosens: [
      { action: 'RelaxPolicy', advice: `lower the whole namespace to the level ${lower}`, steps },
    ],
  }
}

/** Moves each request and limit that is out of bounds to the bound. */
function fitLimitRange(said: string, workload: Workload): Fix | undefined {
  const bounds = [...said.matchAll(BOUND)]
  const changes = editContainers(workload.template.spec, ({ resources }) => {
    const [requests, limits] = [resources.requests, resources.limits].map((amounts) =>
      bounds.flatMap(([, side, name = '', bound = '']) => {
        const excess = quantityValue(amounts[name] ?? bound) - quantityValue(bound)
        return (side === 'maximum' ? excess > 0 : excess < 0) ? [[name, bound]] : []
      }),
    )
    const fitted = Object.entries({ requests, limits }).flatMap(([field, entries]) =>
      entries?.length ? [[field, Object.fromEntries(entries)]] : [],
    )
    return fitted.length > 0 && { resources: Object.fromEntries(fitted) }
  })
  const fix = { action: 'FitLimitRange', advice: 'ask for what the LimitRange allows' }
  return changes && editTemplate({ workload }, fix, changes)
}
