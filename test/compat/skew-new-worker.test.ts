/** A Worker that is upgraded before its clusters does no harm: what it is refused waits, and it says so. */
import { describe, expect, test } from 'vitest'
import { cloneSetIn } from '../rig/clonesets.ts'
import { across, configMap, onClusters, rolloutOn } from '../rig/fleet.ts'
import { until } from '../rig/index.ts'
import { eventually } from './rollouts.ts'
import { testRollouts } from './skew.ts'
import { releases, today } from './versions.ts'

const ROLE = '/apis/rbac.authorization.k8s.io/v1/clusterroles/headroom-proxy'

describe.for(releases)("today's Worker, behind the CRDs, RBAC and proxy of $name", (release) => {
  const deployed = testRollouts({ worker: today, clusters: release })

  test('waits for a right that the RBAC lacks, deletes nothing, and goes on once it is granted', async () => {
    const { fleet } = deployed
    const set = cloneSetIn(fleet.hub, 'no-right')
    await set.create({ replicas: 2, updateStrategy: { maxUnavailable: 0, maxSurge: 1 } })
    await set.reaches('Complete')
    const audit = await set.audit(2, 3)

    await revoke(fleet.hub, 'create', 'pods')
    await set.release('app:v2')
    await expectRefusal(fleet.hub, set.path, 'cannot create resource "pods"')
    await fleet.sweeps()
    expect(audit).toMatchObject({ created: 0, removed: [] })

    await fleet.applyManifests(today)
    await set.reaches('Complete', { timeout: 120_000 })
    expect(await set.images()).toEqual({ 'app:v2': 2 })
    expect(await audit.finish()).toMatchObject({ violations: [], created: 2 })
  })

  test('waits for a rule that the proxy lacks, prunes nothing, and goes on once it is added', async () => {
    const { fleet } = deployed
    const rollout = rolloutOn(fleet.planes, 'no-rule')
    const find = async (plural) => {
      const path = `/api/v1/namespaces/default/${plural}/no-rule`
      return (await across([fleet.member], path, ({ metadata }) => metadata.uid)).member
    }
    await rollout.create({
      clusterSelector: onClusters('member'),
      manifests: [configMap('default', 'no-rule', { a: '1' })],
    })
    await rollout.reaches('Complete')
    const uid = await find('configmaps')

    await fleet.useProxy(release, ['--fleet-kinds=Namespace,Deployment,ConfigMap'])
    const metadata = { namespace: 'default', name: 'no-rule' }
    await rollout.edit({ manifests: [{ apiVersion: 'v1', kind: 'ServiceAccount', metadata }] })
    await expectRefusal(fleet.hub, rollout.path, 'the proxy does not allow')
    await fleet.sweeps()
    expect([await find('configmaps'), await find('serviceaccounts')]).toEqual([uid, null])

    await fleet.useProxy(today)
    await rollout.reaches('Complete')
    expect(await find('serviceaccounts')).not.toBeNull()
    await eventually(() => find('configmaps'), null)
  })
})

/** Waits until the object's status says that it is not ready, and quotes what it was refused with. */
function expectRefusal(plane, path, refusal) {
  return until(async () => {
    const { status } = await plane.api.get(path)
    const ready = status.conditions.find(({ type }) => type === 'Ready')
    expect(ready.status).toBe('False')
    expect(ready.message).toContain(refusal)
    expect(ready.message).toContain(
      'the CRDs, RBAC or proxy need an upgrade (run: headroom doctor)',
    )
  })
}

/** Takes one verb on one resource from the proxy's role, and waits until the API server knows. */
async function revoke(plane, verb, resource) {
  const { rules } = await plane.api.get(ROLE)
  for (const rule of rules.filter(({ resources }) => resources.includes(resource)))
    rule.verbs = rule.verbs.filter((granted) => granted !== verb)
  await plane.api.patch(ROLE, { rules })
  const account = '--as=system:serviceaccount:headroom-system:headroom-proxy'
  await eventually(
    async () => (await plane.tryKubectl(['auth', 'can-i', verb, resource, account])).stdout,
    'no\n',
  )
}
