/** Workloads that their own controller holds: pauses, partitions, old pods, Jobs, and pods that never go. */
import { until } from '../../rig/index.ts'

const image = (name) => ({ app: { image: `example.com/${name}:v2` } })
const HOLD = { metadata: { finalizers: ['example.com/backup'] } }

const releasingTo = (kind, changes, first = undefined) => ({
  object: `${kind}/web`,
  async break(here) {
    await here.run(kind, first)
    await here.release(kind, changes)
  },
})
const job = (options) => ({ object: 'Job/web', break: (here) => here.start('Job', options) })

/** Its pods are on the first of two nodes, which then dies. */
export const onDeadNode =
  (kind, options = undefined) =>
  async (here) => {
    await here.addNodes(1)
    await here.run(kind, options)
    await here.addNodes(1)
    here.nodes.switchOff(`${here.namespace}-1`)
  }

export const SLOW_CASES = {
  'a dead node under a StatefulSet': {
    object: 'StatefulSet/web',
    break: onDeadNode('StatefulSet'),
    reason: 'NodeDown',
    says: /each of web-0, web-1 is lost: its node \S+-1 has stopped reporting/,
    follow: 'once the pod is sure to have stopped',
  },
  'a dead node whose pods have been evicted': {
    async break(here) {
      const tolerations = [
        {
          key: 'node.kubernetes.io/unreachable',
          operator: 'Exists',
          effect: 'NoExecute',
          tolerationSeconds: 1,
        },
      ]
      await onDeadNode('Deployment', { pod: { tolerations }, strategy: { type: 'Recreate' } })(here)
      await until(
        async () =>
          (await here.pods()).filter(({ metadata }) => metadata.deletionTimestamp).length === 2,
        { timeout: 120_000, every: 1000 },
      )
    },
    reason: 'NodeDown',
    says: /does not finish terminating: its node \S+-1 has stopped reporting/,
    follow: 'once the pod is sure to have stopped',
  },
  'a dead node under a DaemonSet': {
    object: 'DaemonSet/web',
    break: onDeadNode('DaemonSet'),
    reason: 'NodeDown',
    says: /web-\S+ is lost: its node \S+-1 has stopped reporting/,
    follow: 'if the machine is gone for good, delete the node',
  },
  'a finalizer on a pod': {
    object: 'StatefulSet/web',
    async break(here) {
      await here.run('StatefulSet')
      await here.patch('Pod', 'web-1', HOLD)
      await here.release('StatefulSet', image('app'))
    },
    reason: 'StuckTerminating',
    says: /web-1 does not finish terminating: it waits for the finalizer example.com\/backup/,
    follow: 'if the controller of that finalizer is gone for good',
  },
}

export const CONTROLLER_CASES = {
  'a pause': {
    ...releasingTo('Deployment', { ...image('app'), paused: true }),
    verdict: 'Paused',
    reason: 'Paused',
    says: /0 of 2 pods updated.*deployment\/web is paused, with 2 pods/s,
    follow: 'resume the rollout',
  },
  'a partition': {
    ...releasingTo('StatefulSet', {
      ...image('app'),
      updateStrategy: { rollingUpdate: { partition: 1 } },
    }),
    verdict: 'Paused',
    reason: 'PartitionReached',
    says: /has a partition of 1, which keeps 1 pod on an old revision/,
    follow: 'update the rest',
  },
  'a StatefulSet with OnDelete': {
    ...releasingTo('StatefulSet', image('app'), { updateStrategy: { type: 'OnDelete' } }),
    verdict: 'Paused',
    reason: 'OnDelete',
    says: /leaves 2 old pods/,
    follow: 'let it roll by itself',
  },
  'a DaemonSet with OnDelete': {
    ...releasingTo('DaemonSet', image('app'), { updateStrategy: { type: 'OnDelete' } }),
    verdict: 'Paused',
    reason: 'OnDelete',
    says: /leaves 3 old pods/,
    follow: 'let it roll by itself',
  },
  'a DaemonSet that crashes': {
    ...releasingTo('DaemonSet', image('crash')),
    reason: 'CrashLoop',
    says: /1 of 3 pods updated, 2 available \(floor 2, ceiling 3\)/,
    follow: 'return to revision 1',
  },
  'a StatefulSet that crashes, where an undo alone would leave the pod': {
    ...releasingTo('StatefulSet', image('crash')),
    reason: 'CrashLoop',
    says: /web-1 keeps crashing/,
    follow: 'return to revision 1',
  },
  'a StatefulSet whose only pod has grown too large': {
    ...releasingTo(
      'StatefulSet',
      { app: { resources: { requests: { cpu: '100' } } } },
      { replicas: 1 },
    ),
    atFirst: /Insufficient cpu/,
    reason: 'Unschedulable',
    says: /web-0 cannot be scheduled/,
    follow: 'return to revision 1',
  },
  'a StatefulSet that waits on an old pod whose claim does not exist': {
    object: 'StatefulSet/web',
    async break(here) {
      await here.start('StatefulSet', {
        pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'typo' } }] },
      })
      await here.reaches('StatefulSet/web', { reason: 'UnboundClaim' })
      await here.release('StatefulSet', { pod: { volumes: null } })
    },
    atFirst: /^0 of 2 pods updated.*waits for its claim typo/,
    reason: 'BrokenOldPod',
    says: /typo.*on an old revision/,
    follow: 'delete the old pod',
  },
  'a StatefulSet that waits on a broken old pod': {
    object: 'StatefulSet/web',
    async break(here) {
      await here.start('StatefulSet', {
        ...image('absent'),
        updateStrategy: { type: 'RollingUpdate' },
      })
      await here.reaches('StatefulSet/web', { reason: 'ImagePullFailed' })
      await here.release('StatefulSet', image('app'))
    },
    reason: 'BrokenOldPod',
    says: /web-0 cannot pull its image.*on an old revision, and the StatefulSet does not replace it/,
    follow: 'delete the old pod',
  },
  'an old pod that does not stop, under Recreate': {
    ...releasingTo('Deployment', image('app'), {
      ...image('unkillable'),
      strategy: { type: 'Recreate' },
    }),
    atFirst: /is terminating.*is terminating/,
    reason: 'StuckTerminating',
    says: /no new pod starts until every old one has gone.*has not confirmed that it stopped/s,
    follow: 'once the pod is sure to have stopped',
  },
  'a Job past its backoff limit': {
    ...job({ ...image('flaky'), backoffLimit: 0 }),
    verdict: 'Failed',
    reason: 'BackoffLimitExceeded',
    says: /its pod web-\S+ failed \(container app: exit code 1\)/,
    follow: 'once the cause is mended, run it again',
  },
  'a Job that runs out of memory': {
    ...job({
      app: { image: 'example.com/hungry:v1', resources: { limits: { memory: '64Mi' } } },
      backoffLimit: 0,
    }),
    verdict: 'Failed',
    reason: 'BackoffLimitExceeded',
    says: /OOMKilled/,
    follow: 'double its memory limit, to 128Mi, and run the Job again',
  },
  'a Job past its deadline': {
    object: 'Job/web',
    async break(here) {
      await here.start('Job', {
        activeDeadlineSeconds: 8,
        app: { envFrom: [{ configMapRef: { name: 'input' } }] },
      })
      await here.reaches('Job/web', { reason: 'DeadlineExceeded' })
      await here.create('ConfigMap', 'input')
    },
    verdict: 'Failed',
    reason: 'DeadlineExceeded',
    says: /was active longer than specified deadline/,
    follow: 'run it again from the start, with 16 s',
  },
  'a suspended Job': {
    ...job({ suspend: true }),
    verdict: 'Paused',
    reason: 'Suspended',
    says: /job\/web is suspended/,
    follow: 'let it run',
  },
}
