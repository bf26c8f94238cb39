/** What a cluster accepts from its hub: the proxy's rules, and the RBAC and flags that `manifests` prints. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { buildRbac, warnOfRbac } from '../../src/cli/install/rbac.ts'
import { CONTROLLERS } from '../../src/controllers/index.ts'
import { rulesFor } from '../../src/engine/index.ts'
import { allowedBy, allowedRules, findResource, isRemovable } from '../../src/fleet/allowed.ts'
import { isAllowed, parseRoute } from '../../src/proxy/route.ts'
import { headroom, temporaryFolder } from '../rig/index.ts'

const ALL = { kinds: ['all'] }
const ROLES = '/apis/rbac.authorization.k8s.io/v1/clusterroles'

describe("the proxy's rules", () => {
  const allows = (fleet, request) => {
    const [method, path] = request.split(' ')
    const route = parseRoute(method, path, new URLSearchParams())
    return route !== undefined && isAllowed(allowedRules(allowedBy(fleet)), route, route.name)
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
    [{}, 'PATCH /api/v1/namespaces/headroom-releases/configmaps/web', false],
    [{}, 'GET /api/v1/namespaces/shop/pods', true],
    [{}, 'GET /api/v1/namespaces/shop/events', true],
    [{}, 'GET /apis/storage.k8s.io/v1/storageclasses', true],
    [{}, 'GET /api/v1/namespaces/kube-system/pods', false],
    [{}, 'DELETE /api/v1/namespaces/shop/pods/web', false],
    [{ kinds: ['none'] }, 'GET /api/v1/namespaces/shop/pods', false],
    [ALL, 'DELETE /apis/example.io/v1/namespaces/shop/gears/a', true],
    [ALL, 'DELETE /apis/example.io/v1/gears/a', true],
    [ALL, 'DELETE /apis/example.io/v1/persistentvolumes/a', true],
    [ALL, 'PATCH /apis/example.io/v1/namespaces/kube-system/gears/a', false],
    [ALL, 'PATCH /apis/example.io/v1/namespaces/shop/gears/a/status', false],
    [ALL, 'GET /apis/example.io/v1/namespaces/shop/gears/a', false],
    [ALL, 'POST /api/v1/namespaces/shop/pods/web/exec', false],
    [ALL, 'PATCH /api/v1/proxy/nodes', false],
    [ALL, 'GET /api/v1/namespaces/shop/status', false],
    [ALL, 'PATCH /api/v1/namespaces/shop', true],
    [ALL, 'PATCH /api/v1/namespaces/kube-system', false],
    [ALL, 'DELETE /api/v1/namespaces/shop', false],
    [ALL, 'DELETE /api/v1/persistentvolumes/data', false],
    [ALL, 'DELETE /api/v1/namespaces/shop/persistentvolumeclaims/data', false],
    [ALL, 'DELETE /apis/apiextensions.k8s.io/v1beta1/customresourcedefinitions/a', false],
  ])('with %j answer %s with %s', (fleet, request, expected) => {
    expect(allows(fleet, request)).toBe(expected)
  })

  test('cannot be made from a kind that is unknown', () => {
    expect(() => allowedBy({ kinds: ['Certificate'] })).toThrow('PLURAL.VERSION.GROUP:Kind')
  })

  test.each(['a@b.c', 'system:a', 'a b+c', '-a', '...', 'a?b#c', 'a\\b', 'rôle'])(
    'keep the role name %s as one segment',
    (name) => {
      const route = parseRoute(
        'PATCH',
        `${ROLES}/${encodeURIComponent(name)}`,
        new URLSearchParams(),
      )
      const { pathname } = new URL(route.path, 'http://api.invalid')
      expect([route.name, decodeURIComponent(pathname)]).toEqual([name, `${ROLES}/${name}`])
    },
  )

  test.each(['.', '..', '%2e%2E', 'a%2Fb', 'a%252Fb', 'a%25', '%', '%c0%ae', 'a%0d%0a', '\ud800'])(
    'refuse the role name %j',
    (name) => expect(allows(ALL, `PATCH ${ROLES}/${name}`)).toBe(false),
  )

  test('watch nothing that is only read, and under all few kinds', () => {
    const watched = (fleet) =>
      allowedRules(allowedBy(fleet))
        .filter(({ verbs }) => verbs.includes('watch'))
        .map(({ resource }) => resource.kind)
    expect(watched({ kinds: ['Service'] })).toEqual(['Service'])
    expect(watched(ALL)).toEqual([...watched({}), 'Secret', 'CustomResourceDefinition'])
    expect(watched({ kinds: ['all', 'gears.v1.example.io:Gear'] })).toContain('Gear')
  })
})

test('all knows the built-in kinds, and leaves CloneSet to discovery', () => {
  const allowed = allowedBy(ALL)
  expect([allowed.anyKind, allowedBy({}).anyKind]).toEqual([true, false])
  expect(allowed.namespaces).toEqual(allowedBy({}).namespaces)
  expect(findResource(allowed, 'networking.k8s.io/v1', 'IngressClass')?.namespaced).toBe(false)
  expect(findResource(allowed, 'apps.kruise.io/v1alpha1', 'CloneSet')).toBeUndefined()
})

test("another group's kind of the same name as a protected one can be removed", () => {
  const kinds = ['Namespace', 'namespaces.v1.servicebus.example.io:Namespace']
  expect(allowedBy({ kinds }).resources.map(isRemovable)).toEqual([false, true])
})

describe('the RBAC', () => {
  const rulesWith = (fleet, observe = false) =>
    rulesFor(CONTROLLERS, { manage: [], observe, fleet })
  const listGrants = (...settings) =>
    buildRbac(rulesWith(...settings)).flatMap(({ metadata, rules = [] }) =>
      rules.flatMap(({ resources, verbs }) =>
        verbs.map((verb) => `${verb} ${resources} in ${metadata.namespace ?? 'all'}`),
      ),
    )

  test('opens by default only the Secrets of releases, and warns of nothing', () => {
    expect(listGrants({}).filter((grant) => /secrets|escalate|^bind|\*/.test(grant))).toEqual(
      ['create', 'delete', 'list', 'patch', 'watch'].map(
        (verb) => `${verb} secrets in headroom-releases`,
      ),
    )
    expect(warnOfRbac(rulesWith({}))).toBeUndefined()
  })

  test.each([
    ['Role', ['escalate roles in shop']],
    ['RoleBinding', ['bind roles in shop', 'bind clusterroles in shop']],
    ['ClusterRole', ['escalate clusterroles in all']],
    ['ClusterRoleBinding', ['bind clusterroles in all']],
  ])('for %s has %j, and a warning', (kind, expected) => {
    const fleet = { kinds: [kind], namespaces: ['shop'] }
    expect(listGrants(fleet).filter((grant) => /^(escalate|bind)/.test(grant))).toEqual(expected)
    expect(warnOfRbac(rulesWith(fleet))).toContain(`to place ${kind}, `)
  })

  test.each([ALL, { kinds: ['Role', 'ClusterRoleBinding'] }])(
    'for %j has no write when only observing',
    (fleet) => {
      expect(listGrants(fleet, true).filter((grant) => !/^(get|list|watch) /.test(grant))).toEqual(
        [],
      )
    },
  )
})

describe('manifests --config', () => {
  const file = join(temporaryFolder(), 'headroom.json')
  const eu = { name: 'eu', manage: ['cloneset'], fleet: { kinds: ['Role'], namespaces: ['a-*'] } }
  writeFileSync(file, JSON.stringify({ clusters: [eu, { name: 'us', fleet: { kinds: [] } }] }))
  const print = (line) =>
    headroom(['manifests', '--rbac', '--proxy', ...line.replace('FILE', file).split(' ')])

  test('prints what the same flags would, and takes a flag that agrees', async () => {
    const flags = '--cluster eu --manage cloneset --fleet-kinds Role --fleet-namespaces a-*'
    const configured = await print('--config FILE --cluster eu --fleet-kinds roles')
    expect(configured).toMatchObject({ code: 0, stdout: (await print(flags)).stdout })
  })

  test('does not turn an empty list of kinds into the default', async () => {
    const { stdout } = await print('--config FILE --cluster us')
    const objects = parseAllDocuments(stdout).map((document) => document.toJS())
    const { spec } = objects.find(({ kind }) => kind === 'Deployment')
    expect(spec.template.spec.containers[0].args).toContain('--fleet-kinds=')
  })

  test.each([
    ['', 'needs --cluster, with one of: eu, us'],
    [' --cluster asia', 'lists no cluster named "asia"; it has: eu, us'],
    [' --cluster eu --fleet-kinds all', 'which gives cluster eu --fleet-kinds=Role'],
    [' --cluster us --observe', '--observe contradicts'],
  ])('refuses "%s"', async (rest, message) => {
    expect(await print(`--config FILE${rest}`)).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    })
  })
})
