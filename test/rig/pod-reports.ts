/**
 * What a kubelet reports of a pod that cannot start or does not stay up: its status and its events,
 * in the kubelet's own words. No container runs, so a word in an image's name says what it does:
 *
 * | `absent` | is not in the registry | `crash` | exits with 1 | `hungry` | needs 128Mi |
 * | `unready` | fails its readiness probe | `hung` | fails its liveness probe | `endless` | never exits |
 * | `root` | runs as root | `flaky` | fails in the first Job of its name | `unkillable` | never stops |
 */

const waiting = (reason, message = undefined) => ({ waiting: { reason, message } })
const warning = (reason, message, fieldPath = undefined) => ({ reason, message, fieldPath })

/** `find(type, name)` resolves to the data of a `secret` or a `configmap`, if there is one. */
async function findMountError({ spec }, find) {
  for (const { name: volume, secret, configMap } of spec.volumes ?? []) {
    const { name, secretName = name, items = [], optional } = secret ?? configMap ?? {}
    if (!secretName || optional) continue
    const data = await find(secret ? 'secret' : 'configmap', secretName)
    const key = items.find((item) => !(item.key in (data ?? {})))?.key
    const lack = secret
      ? 'references non-existent secret'
      : 'configmap references non-existent config'
    const error = data
      ? key && `${lack} key: ${key}`
      : `${secret ? 'secret' : 'configmap'} "${secretName}" not found`
    if (error) return `MountVolume.SetUp failed for volume "${volume}" : ${error}`
  }
}

async function findConfigError({ metadata }, container, find) {
  const sources = [
    ...(container.envFrom ?? []),
    ...(container.env ?? []).map((one) => one.valueFrom ?? {}),
  ]
  for (const source of sources) {
    const secret = source.secretRef ?? source.secretKeyRef
    const { name, key, optional } = secret ?? source.configMapRef ?? source.configMapKeyRef ?? {}
    if (!name || optional) continue
    const kind = secret ? 'Secret' : 'ConfigMap'
    const data = await find(kind.toLowerCase(), name)
    if (!data) return `${kind.toLowerCase()} "${name}" not found`
    if (key && !(key in data))
      return `couldn't find key ${key} in ${kind} ${metadata.namespace}/${name}`
  }
  if (container.image.includes('root') && container.securityContext?.runAsNonRoot)
    return `container has runAsNonRoot and image will run as root (pod: "${metadata.name}_${metadata.namespace}(${metadata.uid})", container: ${container.name})`
}

function findExit({ image, resources }, isFirstRun) {
  if (image.includes('hungry') && Number.parseInt(resources.limits.memory, 10) < 128)
    return { exitCode: 137, reason: 'OOMKilled' }
  if (image.includes('hung:')) return { exitCode: 137, reason: 'Error' }
  if (image.includes('crash') || (image.includes('flaky') && isFirstRun))
    return { exitCode: 1, reason: 'Error' }
}

async function runContainer(pod, container, { find, at, isFirstRun, isInit }) {
  const { name, image } = container
  const path = `spec.${isInit ? 'initContainers' : 'containers'}{${name}}`
  if (image.includes('absent')) {
    const error = `rpc error: code = NotFound desc = failed to pull and unpack image "${image}": failed to resolve reference "${image}": ${image}: not found`
    const event = warning('Failed', `Failed to pull image "${image}": ${error}`, path)
    return { state: waiting('ImagePullBackOff', `Back-off pulling image "${image}"`), event }
  }
  const error = await findConfigError(pod, container, find)
  if (error)
    return {
      state: waiting('CreateContainerConfigError', error),
      event: warning('Failed', `Error: ${error}`, path),
    }

  const exit = findExit(container, isFirstRun)
  const terminated = { exitCode: 0, reason: 'Completed', ...exit, startedAt: at, finishedAt: at }
  if (exit && pod.spec.restartPolicy !== 'Never') {
    const message = `back-off 20s restarting failed container=${name} pod=${pod.metadata.name}_${pod.metadata.namespace}(${pod.metadata.uid})`
    const event = image.includes('hung:')
      ? warning('Unhealthy', 'Liveness probe failed: HTTP probe failed with statuscode: 500', path)
      : warning('BackOff', `Back-off restarting failed container ${name}`, path)
    return {
      state: waiting('CrashLoopBackOff', message),
      lastState: { terminated },
      restartCount: 2,
      event,
    }
  }
  if ((isInit || pod.spec.restartPolicy !== 'Always') && !image.includes('endless'))
    return { state: { terminated }, ready: isInit && !exit }
  const event =
    image.includes('unready') &&
    warning('Unhealthy', 'Readiness probe failed: HTTP probe failed with statuscode: 503', path)
  return { state: { running: { startedAt: at } }, ready: !event && !isInit, started: true, event }
}

/** Resolves to `{ status, events }`. The status has no times of transition: the caller keeps those. */
export async function reportPod(pod, context) {
  const { initContainers = [], containers, readinessGates = [] } = pod.spec
  const mountError = await findMountError(pod, context.find)
  const events = mountError ? [warning('FailedMount', mountError)] : []
  const idle = waiting(initContainers.length > 0 ? 'PodInitializing' : 'ContainerCreating')
  let isBlocked = Boolean(mountError)
  const run = async (list, isInit) => {
    const statuses = []
    for (const container of list) {
      const { name, image } = container
      const { event, ...result } = isBlocked
        ? { state: idle }
        : await runContainer(pod, container, { ...context, isInit })
      if (event) events.push(event)
      isBlocked ||= isInit && !result.ready
      statuses.push({
        name,
        image,
        imageID: '',
        ready: false,
        started: false,
        restartCount: 0,
        lastState: {},
        ...result,
      })
    }
    return statuses
  }
  const initContainerStatuses = await run(initContainers, true)
  const containerStatuses = await run(containers, false)

  const exits = containerStatuses.map(({ state }) => state.terminated?.exitCode)
  const hasBegun = containerStatuses.every(
    ({ state, lastState }) => !state.waiting || lastState.terminated,
  )
  const ending = exits.some(Boolean) ? 'Failed' : 'Succeeded'
  const phase = exits.includes(undefined) ? (hasBegun ? 'Running' : 'Pending') : ending
  const areReady = containerStatuses.every(({ ready }) => ready)
  const isOpen = ({ conditionType }) =>
    pod.status.conditions?.some(({ type, status }) => type === conditionType && status === 'True')
  const conditions = Object.entries({
    PodReadyToStartContainers: !mountError && phase !== ending,
    Initialized: initContainerStatuses.every(({ ready }) => ready),
    ContainersReady: areReady,
    Ready: areReady && readinessGates.every(isOpen),
  }).map(([type, isTrue]) => ({ type, status: isTrue ? 'True' : 'False' }))
  return { status: { phase, conditions, initContainerStatuses, containerStatuses }, events }
}
