/** The limits of the proxy's watches. The simulation has their races. */
import { expect, test } from 'vitest'
import { findTarget } from '../../src/proxy/rest/target.ts'
import { MOST_WATCHES, WatchSet } from '../../src/proxy/rest/watch-set.ts'
import { parseRoute } from '../../src/proxy/route.ts'

const toTarget = (name, query, scope) =>
  findTarget(
    parseRoute('GET', `/api/v1/namespaces/a/pods${name}`, new URLSearchParams(query)),
    scope,
  )

test.for([
  ['a=b', 'a'],
  ['a=,example.com/b in (x,y),c', 'a,example.com/b,c'],
  ['a notin (x,y),!b,c!=d', 'a notin (x,y),!b,c!=d'],
])('members that ask for %s share a watch of %s', ([labelSelector, relaxed]) => {
  expect(toTarget('', { labelSelector }, 'members').labelSelector).toBe(relaxed)
  expect(toTarget('', { labelSelector }, 'own').labelSelector).toBe(labelSelector)
})

test('a read past the cap opens no watch and gets no token, and the others keep theirs', () => {
  const listeners = []
  const open = (_, listener) => {
    listeners.push(listener)
    return () => {}
  }
  const set = new WatchSet('id', open, () => 0)
  const readAll = () =>
    Array.from({ length: 2 * MOST_WATCHES }, (_, index) =>
      set.beginRead(toTarget(`/p${index}`, {}, 'own'), false)(200),
    )
  readAll()
  for (const listener of listeners) listener.onQuiet()
  // One is the watch on the CRDs.
  expect(readAll().filter(Boolean)).toHaveLength(MOST_WATCHES - 1)
  expect(listeners).toHaveLength(MOST_WATCHES)
})
