import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { V1ALPHA1 } from '../../src/controllers/cloneset/schema.ts'
import { OUR_OPS, SANDBOXES } from '../../src/controllers/sandbox-update/schema.ts'
import { BINDINGS, ROLLOUTS } from '../../src/fleet/schema.ts'
import { patchProblems, strategicMerge } from '../../src/kube/strategic-merge.ts'
import { applyOperation } from '../../src/release/json-patch.ts'
import { createClusters } from '../fake/cluster.ts'
import { templateOf } from '../rig/clonesets.ts'
import { OURS, opOf, sandboxOf, withImage } from '../rig/sandbox-updates.ts'

const holds = (property, numRuns = 2000) => fc.assert(property, { seed: 11, numRuns })

const INHERITED = ['__proto__', 'constructor', 'toString', 'valueOf']

/** JSON whose keys are these, and those that every object inherits. */
function jsonWith(keys) {
  const key = fc.constantFrom(...keys, ...INHERITED)
  return fc.letrec((tie) => ({
    object: fc.array(fc.tuple(key, tie('value')), { maxLength: 3 }).map(Object.fromEntries),
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 0, 1, '', 'agent', 'delete', 'replace', '1e999', true),
      fc.array(tie('value'), { maxLength: 2 }),
      tie('object'),
      tie('object'),
    ),
  }))
}

const POD_KEYS = ['name', 'image', 'containers', 'initContainers', 'env', 'finalizers', 'labels']
const DIRECTIVES = ['$patch', '$retainKeys', '$setElementOrder/env', '$deleteFromPrimitiveList/env']
const withPlainProto = (value) => JSON.stringify(value)?.replaceAll('__proto__', 'plain')
const renamed = (value) => JSON.parse(withPlainProto(value))

test('a strategic merge of any patch that passes leaves no directive, and __proto__ is a plain key', async () => {
  const [original, patch] = [jsonWith(POD_KEYS), jsonWith([...POD_KEYS, ...DIRECTIVES])]
  await holds(
    fc.property(original.object, patch.object, (original, patch) => {
      fc.pre(patchProblems(patch, 'patch').length === 0)
      const before = JSON.stringify([original, patch])
      const merged = strategicMerge(original, patch)
      expect(withPlainProto(merged)).toBe(
        JSON.stringify(strategicMerge(renamed(original), renamed(patch))),
      )
      expect(JSON.stringify(merged)).not.toContain('"$')
      expect(JSON.stringify([original, patch])).toBe(before)
    }),
  )
})

test('a JSON Patch operation applies or says why not, and __proto__ is a plain key', async () => {
  const { object, value } = jsonWith(['a', '0'])
  const pointer = fc
    .array(fc.constantFrom('a', '0', '1', '-', '00', 'length', ...INHERITED), { maxLength: 3 })
    .map((steps) => steps.map((step) => `/${step}`).join(''))
  const operation = fc.oneof(
    fc.record({ op: fc.constantFrom('add', 'replace', 'remove', 'test'), path: pointer, value }),
    fc.record({ op: fc.constantFrom('move', 'copy'), path: pointer, from: pointer }),
  )
  const outcome = (document, operation) => {
    try {
      return applyOperation(document, operation)
    } catch (error) {
      expect(error).toMatchObject({ name: 'Failure', kind: 'rejected' })
      return error.message
    }
  }
  await holds(
    fc.property(object, operation, (document, operation) => {
      const before = JSON.stringify(document)
      expect(withPlainProto(outcome(document, operation))).toBe(
        JSON.stringify(outcome(renamed(document), renamed(operation))),
      )
      expect(JSON.stringify(document)).toBe(before)
    }),
  )
})

describe('whatever is stored where a CRD checks nothing, every rollout has a ledger and its writes', () => {
  const { object } = jsonWith([...POD_KEYS, 'resources', 'limits', 'sizeLimit', 'volumes', 'ports'])
  const resources = [V1ALPHA1, OUR_OPS, SANDBOXES, ROLLOUTS, BINDINGS]
  const setOf = (name, template = templateOf(name, 'v1')) => ({
    apiVersion: 'apps.kruise.io/v1alpha1',
    kind: 'CloneSet',
    metadata: { name },
    spec: { selector: { matchLabels: { app: name } }, template },
  })
  const running = (sandbox) => ({ ...sandbox, status: { phase: 'Running' } })
  const spoilt = (template, junk) => ({ ...template, spec: { ...template.spec, ...junk } })

  test.for([
    ["a CloneSet's template", (junk) => [setOf('odd', spoilt(templateOf('odd', 'v1'), junk))]],
    [
      "a revision's data",
      (junk) => [
        setOf('odd'),
        {
          apiVersion: 'apps/v1',
          kind: 'ControllerRevision',
          metadata: { name: 'odd-1', labels: { app: 'odd' } },
          data: { spec: { template: spoilt(templateOf('odd', 'v1'), junk) } },
        },
      ],
    ],
    [
      "an op's patch",
      (junk) => [opOf(OURS, 'odd', { patch: { spec: junk } }), running(sandboxOf('box'))],
    ],
    [
      "a sandbox's template",
      (junk) => {
        const containers = [...withImage('v1').spec.containers, junk]
        const spec = { template: spoilt({ spec: { containers } }, junk) }
        return [opOf(OURS, 'odd'), running(sandboxOf('box', { spec }))]
      },
    ],
    [
      "a FleetRollout's manifest",
      (junk) => [
        {
          apiVersion: `${OURS}/v1alpha1`,
          kind: 'FleetRollout',
          metadata: { name: 'odd' },
          spec: {
            manifests: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, ...junk }],
          },
        },
      ],
    ],
  ])('%s', async ([, objectsWith]) => {
    const property = fc.asyncProperty(object, async (junk) => {
      const { hub } = createClusters({ resources, clusters: [{ name: 'hub', hub: 'hub' }] })
      hub.add(...objectsWith(junk), setOf('fine'))
      expect((await hub.pass()).log.problems).toEqual([])
      const rollouts = await hub.ledgers()
      expect(rollouts.map(({ name }) => name).sort()).toEqual(['fine', 'odd'])
    })
    await holds(property, 500)
  })
})
