/** The pod or the refusal that is named as the cause of a workload's trouble. */
import { describe, expect, test } from 'vitest'
import { findCreateRefusal, findPodCause } from '../../src/workloads/pod-causes.ts'

const findClause = (pods) => findPodCause(pods)?.clause
const at = (minute) => new Date(Date.UTC(2026, 2, 1, 12, minute)).toISOString()
const pod = (status, metadata = {}) => ({
  metadata: { name: 'web-1', creationTimestamp: at(0), ...metadata },
  status,
})
const container = (state, lastState) => ({ name: 'app', image: 'app:2', state, lastState })
const running = (...states) => ({ phase: 'Running', containerStatuses: [container(...states)] })
const pending = (state) => ({ phase: 'Pending', containerStatuses: [container(state)] })
const waiting = (reason, message) => ({ waiting: { reason, message } })
const exited = (exitCode, reason) => ({ terminated: { exitCode, reason, finishedAt: at(1) } })
const READY = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] }
const EVICTED = { phase: 'Failed', reason: 'Evicted', message: 'low on\nmemory' }
const NO_IMAGE = pending(waiting('ErrImagePull', 'not found'))

describe("a pod's cause", () => {
  const noNode = {
    type: 'PodScheduled',
    status: 'False',
    reason: 'Unschedulable',
    message: '0/2 nodes fit. preemption: no victims',
  }
  const initializing = (...states) => ({
    ...pending(waiting('PodInitializing')),
    initContainerStatuses: [{ ...container(...states), name: 'setup' }],
  })

  // biome-ignore format: one case a line
  test.each([
    ['cannot pull its image (ImagePullBackOff: app:2)', NO_IMAGE],
    ['cannot pull its image (InvalidImageName: app:2)', pending(waiting('InvalidImageName'))],
    ['cannot start its container app (CreateContainerConfigError: no secret "db")', pending(waiting('CreateContainerConfigError', 'no secret "db"'))],
    ['keeps crashing (container app: OOMKilled, exit code 137)', running(waiting('CrashLoopBackOff'), exited(137, 'OOMKilled'))],
    ['keeps crashing (init container setup: exit code 2)', initializing(exited(2, 'Error'))],
    ['waits for its init container setup', initializing({ running: {} })],
    ['cannot be scheduled (Unschedulable: 0/2 nodes fit.)', { phase: 'Pending', conditions: [noNode] }],
    ['is running but not ready (container app)', running({ running: {} })],
    ['has not started', pending(waiting('ContainerCreating'))],
    ['was evicted (low on memory)', EVICTED],
    ['has failed (container app: exit code 3)', { ...running(exited(3, 'Error')), phase: 'Failed' }],
  ])('is that it %s', (clause, status) => {
    expect(findClause([pod(status)])).toBe(`pod web-1 ${clause}`)
  })

  test('reads the same at each point of a crash loop', () => {
    const crash = exited(1, 'Error')
    const cycle = [crash, waiting('CrashLoopBackOff', 'back-off 20s'), { running: {} }]
    expect(cycle.map((state) => findClause([pod(running(state, crash))]))).toEqual(
      Array(3).fill('pod web-1 keeps crashing (container app: exit code 1)'),
    )
  })

  test('reads the same between attempts to pull an image', () => {
    const backingOff = pending(waiting('ImagePullBackOff', 'backing off'))
    expect(findClause([pod(backingOff)])).toBe(findClause([pod(NO_IMAGE)]))
  })

  test('is not a crash from long before the pod turned unready', () => {
    const conditions = [{ type: 'Ready', status: 'False', lastTransitionTime: at(30) }]
    expect(findClause([pod({ ...running({ running: {} }, exited(1)), conditions })])).toBe(
      'pod web-1 is running but not ready (container app)',
    )
  })

  test('comes from the oldest of the most telling pods, in any order', () => {
    const pods = [
      pod(EVICTED, { name: 'evicted' }),
      pod(NO_IMAGE, { name: 'newer', creationTimestamp: at(9) }),
      pod(NO_IMAGE, { name: 'older', creationTimestamp: at(5) }),
    ]
    expect(findClause(pods)).toMatch(/^pod older /)
    expect(findClause(pods.toReversed())).toMatch(/^pod older /)
  })

  test('never comes from a pod that is ready, done, leaving or unreadable', () => {
    const leaving = pod(NO_IMAGE, { deletionTimestamp: at(2) })
    const pods = [pod(READY), pod({ phase: 'Succeeded' }), leaving, pod('broken'), null]
    expect(findClause(pods)).toBeUndefined()
  })

  test('quotes at most 400 characters', () => {
    expect(findClause([pod({ ...EVICTED, message: 'x'.repeat(5000) })])).toBe(
      `pod web-1 was evicted (${'x'.repeat(400)}…)`,
    )
  })
})

describe('a refusal to create a pod', () => {
  const refusal = (message, minute) => ({
    reason: 'FailedCreate',
    message,
    lastTimestamp: at(minute),
  })

  // biome-ignore format: one case a line
  test.each([
    ['Error creating: pods "agent-x7k2p" is forbidden: quota', 'agent-*'],
    ['(combined from similar events): Error creating: pods "agent-b9zzq" is forbidden: quota', 'agent-*'],
    ['create Pod db-0 in StatefulSet db failed error: pods "db-0" is forbidden: quota', 'db-0'],
  ])('drops what varies or repeats from: %s', (message, name) => {
    expect(findCreateRefusal([refusal(message, 0)])).toBe(
      `a pod cannot be created (FailedCreate: pods "${name}" is forbidden: quota)`,
    )
  })

  test('is the one seen last, counting repeats', () => {
    const repeated = { ...refusal('policy', 0), series: { lastObservedTime: at(9) } }
    expect(findCreateRefusal([refusal('quota', 5), repeated])).toContain('policy')
  })

  test('is not found among other events', () => {
    expect(
      findCreateRefusal([{ reason: 'SuccessfulCreate', message: 'web-1' }, null]),
    ).toBeUndefined()
  })
})
