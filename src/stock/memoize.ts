/** Spares work that each of thousands of pods would otherwise repeat for its workload or its budget. */

/** Works once for each first argument. An object belongs to one reading, so the others must follow from it. */
export function memoize<Key extends object, Rest extends unknown[], Result>(
  work: (key: Key, ...rest: Rest) => Result,
): (key: Key, ...rest: Rest) => Result {
  const results = new WeakMap<Key, Result>()
  return (key, ...rest) => {
    if (!results.has(key)) results.set(key, work(key, ...rest))
    return results.get(key) as Result
  }
}
