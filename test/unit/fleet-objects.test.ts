import { describe, expect, test } from 'vitest'
import { allowedBy, allowedRules } from '../../src/controllers/fleet-member/allowed.ts'
import { hasDrifted } from '../../src/controllers/fleet-member/drift.ts'
import { isAllowed, parseRoute } from '../../src/proxy/route.ts'
import { findTrouble } from '../../src/workloads/health.ts'

describe('health', () => {
  const counts = (replicas, updatedReplicas, availableReplicas) => ({
    observedGeneration: 2,
    replicas,
    updatedReplicas,
    availableReplicas,
  })
  const saying = (type, status, reason = undefined) => ({ conditions: [{ type, status, reason }] })
  const overdue = saying('Progressing', 'False', 'ProgressDeadlineExceeded')
  const daemons = { observedGeneration: 2, desiredNumberScheduled: 2, numberAvailable: 2 }
  const partitioned = { updateStrategy: { rollingUpdate: { partition: 1 } } }
  test.each([
    ['apps/Deployment', {}, counts(2, 2, 2), undefined],
    ['apps/Deployment', {}, undefined, 'Progressing'],
    ['apps/Deployment', {}, { ...counts(2, 2, 2), observedGeneration: 1 }, 'Progressing'],
    ['apps/Deployment', {}, counts(4, 2, 2), 'Progressing'],
    ['apps/Deployment', {}, counts(2, 2, 1), 'Progressing'],
    ['apps/Deployment', {}, counts(2, 2, 0), 'Down'],
    ['apps/Deployment', {}, { ...counts(3, 1, 2), ...overdue }, 'Failed'],
    ['apps/Deployment', { replicas: 0 }, { observedGeneration: 2 }, undefined],
    ['apps/StatefulSet', {}, counts(2, 1, 2), 'Progressing'],
    ['apps/StatefulSet', partitioned, counts(2, 1, 2), undefined],
    ['apps/DaemonSet', {}, { ...daemons, updatedNumberScheduled: 1 }, 'Progressing'],
    ['apps/DaemonSet', {}, { ...daemons, updatedNumberScheduled: 2 }, undefined],
    ['apps.kruise.io/CloneSet', {}, counts(2, 1, 2), 'Progressing'],
    ['apps.kruise.io/CloneSet', {}, { ...counts(2, 1, 2), expectedUpdatedReplicas: 1 }, undefined],
    ['batch/Job', {}, {}, 'Progressing'],
    ['batch/Job', {}, saying('Complete', 'True'), undefined],
    ['batch/Job', {}, saying('Failed', 'True'), 'Failed'],
    ['/Service', { type: 'ClusterIP' }, {}, undefined],
    ['/Service', { type: 'LoadBalancer' }, { loadBalancer: {} }, 'Progressing'],
    ['example.com/Thing', {}, undefined, undefined],
    ['example.com/Thing', {}, saying('Ready', 'False'), 'Progressing'],
    ['example.com/Thing', {}, saying('Stalled', 'True'), 'Failed'],
    ['example.com/Thing', {}, { ...saying('Ready', 'True'), observedGeneration: 1 }, 'Progressing'],
  ])('of %s with %j and %j is %s', (type, spec, status, state) => {
    const [group, kind] = type.split('/')
    const object = { metadata: { generation: 2 }, spec: { replicas: 2, ...spec }, status }
    expect(findTrouble({ group, kind }, object)?.state).toBe(state)
  })
})

describe('drift', () => {
  const manifest = { ports: [{ port: 80, cpu: '0.5' }], args: ['a'], debug: false }
  const stored = { ports: [{ port: 80, protocol: 'TCP', cpu: '500m' }], args: ['a'] }
  const owning = (port) => ({
    'f:ports': { 'k:{"port":80,"protocol":"TCP"}': { '.': {}, 'f:port': {}, ...port } },
    'f:args': {},
  })

  test('is not what the API server rewrites, nor what others add', () => {
    const live = { ...stored, ports: [{ port: 9 }, ...stored.ports], replicas: 5 }
    expect(hasDrifted(manifest, live, owning({ 'f:cpu': {} }))).toBe(false)
  })

  test('is a field that somebody else has changed or removed', () => {
    const owned = owning({ 'f:cpu': {} })
    expect(hasDrifted(manifest, { ...stored, ports: [{ port: 80, cpu: '2' }] }, owning())).toBe(
      true,
    )
    expect(hasDrifted(manifest, { ...stored, debug: true }, owned)).toBe(true)
    expect(hasDrifted(manifest, { ...stored, args: [] }, { ...owned, 'f:args': undefined })).toBe(
      true,
    )
  })
})

describe("the proxy's rules", () => {
  const allows = (fleet, request) => {
    const [method, path] = request.split(' ')
    const route = parseRoute(method, path, new URLSearchParams())
    return isAllowed(allowedRules(allowedBy(fleet)), route, route.name)
  }
  const certificates = { kinds: ['default', 'certificates.v1.cert-manager.io:Certificate'] }
  test.each([
    [{}, 'PATCH /apis/apps/v1/namespaces/shop/deployments/web', true],
    [{}, 'PATCH /apis/apps/v1/namespaces/kube-system/deployments/web', false],
    [{}, 'PATCH /apis/apps/v1/namespaces/headroom-system/deployments/web', false],
    [{}, 'GET /api/v1/namespaces/shop/secrets', false],
    [{}, 'GET /api/v1/configmaps', false],
    [{}, 'PATCH /apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles/web', false],
    [{}, 'PATCH /api/v1/namespaces/kube-system', false],
    [{}, 'DELETE /api/v1/namespaces/shop', false],
    [{}, 'DELETE /api/v1/namespaces/shop/persistentvolumeclaims/data', false],
    [{ kinds: ['secrets'] }, 'PATCH /api/v1/namespaces/shop/secrets/key', true],
    [{ kinds: ['none'] }, 'PATCH /api/v1/namespaces/shop/configmaps/web', false],
    [certificates, 'PATCH /apis/cert-manager.io/v1/namespaces/shop/certificates/web', true],
    [{ namespaces: ['team-*'] }, 'PATCH /api/v1/namespaces/shop/configmaps/web', false],
    [{ namespaces: ['!vault'] }, 'PATCH /api/v1/namespaces/shop/configmaps/web', true],
  ])('with %j answer %s with %s', (fleet, request, expected) => {
    expect(allows(fleet, request)).toBe(expected)
  })

  test('cannot be made from a kind that is unknown', () => {
    expect(() => allowedBy({ kinds: ['Certificate'] })).toThrow('PLURAL.VERSION.GROUP:Kind')
  })
})
