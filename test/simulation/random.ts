/** Every choice in a schedule comes from one of these, so its seed is all that a replay needs. */
export function createRandom(seed) {
  let state = Math.imul(seed ^ (seed >>> 16), 0x45d9f3b)
  const next = () => {
    state = (state + 0x9e3779b9) | 0
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad)
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97)
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32
  }
  /** Both ends are included. */
  const between = (least, most) => least + Math.floor(next() * (most - least + 1))
  const pick = (items) => items[between(0, items.length - 1)]
  return {
    between,
    pick,
    chance: (probability) => next() < probability,
    /** Half the time one of the two ends, since that is where a bound is wrong. */
    toExtremes: (least, most) => (next() < 0.5 ? pick([least, most]) : between(least, most)),
  }
}
