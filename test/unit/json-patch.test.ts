import { describe, expect, test } from 'vitest'
import { applyOperation } from '../../src/release/json-patch.ts'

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

  test('finds the target of a move after the value has been taken out', () => {
    const move = { op: 'move', from: '/0', path: '/1/moved' }
    expect(applyOperation([7, { n: 1 }, { n: 2 }], move)).toEqual([{ n: 1 }, { n: 2, moved: 7 }])
  })

  test('follows a key named prototype like any other', () => {
    const remove = { op: 'remove', path: '/prototype/x' }
    expect(applyOperation({ prototype: { x: 1 }, x: 2 }, remove)).toEqual({ prototype: {}, x: 2 })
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
