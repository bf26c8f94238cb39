import { describe, expect, test } from 'vitest'
import { hasDrifted } from '../../src/controllers/fleet-member/drift.ts'
import { allowedBy, allowedRules } from '../../src/fleet/allowed.ts'
import { isAllowed, parseRoute } from '../../src/proxy/route.ts'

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
