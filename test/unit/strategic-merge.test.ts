import { expect, test } from 'vitest'
import { patchProblems, strategicMerge } from '../../src/kube/strategic-merge.ts'

const pod = (...containers) => ({ spec: { containers } })

test('merges containers by name, replaces arguments whole, and changes neither input', () => {
  const inputs = [
    pod({ name: 'a', image: 'a:1', args: ['x', 'y'], env: [{ name: 'OLD' }] }, { name: 'b' }),
    pod({ name: 'a', args: ['z'], env: [{ name: 'NEW' }] }, { name: 'b', $patch: 'delete' }),
  ]
  const copies = structuredClone(inputs)
  expect(strategicMerge(inputs[0], inputs[1])).toEqual(
    pod({ name: 'a', image: 'a:1', args: ['z'], env: [{ name: 'NEW' }, { name: 'OLD' }] }),
  )
  expect(inputs).toEqual(copies)
})

test('leaves no directive and no null in what it adds', () => {
  const added = { name: 'b', command: null, env: [{ name: 'X', $patch: 'delete' }] }
  expect(strategicMerge(pod(), pod(added))).toEqual(pod({ name: 'b', env: [] }))
})

test('treats __proto__ and constructor as ordinary keys', () => {
  const text = '{"__proto__":{"polluted":1},"constructor":{"prototype":{"polluted":1}}}'
  for (const original of [{}, { spec: {} }, { spec: JSON.parse(text) }]) {
    const patch = { spec: JSON.parse(text) }
    const merged = strategicMerge(original, patch)
    expect(patchProblems(patch, 'patch')).toEqual([])
    expect(JSON.stringify(merged.spec)).toBe(text)
    expect(merged.spec.polluted).toBeUndefined()
  }
  expect({}.polluted).toBeUndefined()
})

test('lets a label have the name of a list', () => {
  expect(patchProblems({ metadata: { labels: { env: 'prod' } } }, 'patch')).toEqual([])
})

test.for([
  [pod({ image: 'a:2' }), 'patch.spec.containers[0]: needs its merge key, name'],
  [pod(null), 'patch.spec.containers[0]: needs its merge key, name'],
  [{ spec: { containers: 'a' } }, 'patch.spec.containers: must be a list'],
  [{ spec: { $patch: 'merge' } }, 'patch.spec.$patch: must be replace or delete'],
  [{ spec: { $keep: [] } }, 'patch.spec.$keep: is not a known directive'],
  [
    { $retainKeys: ['metadata'], spec: {} },
    'patch.$retainKeys: must list spec, which the patch sets',
  ],
])('refuses %j', ([patch, problem]) => {
  expect(patchProblems(patch, 'patch')).toEqual([problem])
})
