import { describe, expect, test } from 'vitest'
import { allowedBy, rulesOf } from '../../src/controllers/fleet-member/allowed.ts'
import { hasDrifted } from '../../src/controllers/fleet-member/drift.ts'
import { isAllowed, parseRoute } from '../../src/proxy/route.ts'
import { applyOperation } from '../../src/release/json-patch.ts'
import { troubleWith } from '../../src/workloads/health.ts'

describe('JSON Patch', () => {
  const document = Object.freeze({ list: Object.freeze([1, 2]), 'a/b~': 3 })
  test.each([
    [{ op: 'add', path: '/list/-', value: 9 }, { list: [1, 2, 9] }],
    [{ op: 'add', path: '/list/0', value: 9 }, { list: [9, 1, 2] }],
    [{ op: 'replace', path: '/a~1b~0', value: null }, { 'a/b~': null }],
    [{ op: 'remove', path: '/list/0' }, { list: [2] }],
    [{ op: 'move', from: '/list/0', path: '/list/1' }, { list: [2, 1] }],
    [{ op: 'copy', from: '/list', path: '/twin' }, { twin: [1, 2] }],
    [{ op: 'test', path: '/list', value: [1, 2] }, {}],
  ])('applies %j', (operation, changes) => {
    expect(applyOperation(document, operation)).toEqual({ ...document, ...changes })
  })

  test.each([
    [{ op: 'replace', path: '/absent', value: 1 }, 'there is no "absent"'],
    [{ op: 'add', path: '/list/3', value: 1 }, 'there is no item "3"'],
    [{ op: 'remove', path: '/list/-' }, 'there is no item "-"'],
    [{ op: 'add', path: '/x' }, 'it has no value'],
    [{ op: 'test', path: '/list/0', value: '1' }, 'the test fails'],
    [{ op: 'move', from: '/list', path: '/list/0' }, 'into itself'],
    [{ op: 'add', path: '/__proto__/polluted', value: 1 }, 'there is no "__proto__"'],
    [{ op: 'copy', from: '/constructor', path: '/x' }, 'there is no "constructor"'],
  ])('refuses %j', (operation, message) => {
    expect(() => applyOperation(document, operation)).toThrow(message)
  })

  test('stores __proto__ as a plain key', () => {
    const result = applyOperation({}, { op: 'add', path: '/__proto__', value: { polluted: 1 } })
    expect([Object.keys(result), result.polluted]).toEqual([['__proto__'], undefined])
  })

  test('stops copies that double the document', () => {
    const copies = Array.from({ length: 60 }, (_, n) => ({ op: 'copy', from: '', path: `/${n}` }))
    expect(() => copies.reduce(applyOperation, document)).toThrow('too large')
  })
})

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
    expect(troubleWith({ group, kind }, object)?.state).toBe(state)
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
    return isAllowed(rulesOf(allowedBy(fleet)), route, route.name)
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
