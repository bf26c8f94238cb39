/** Durations as Kubernetes writes them, such as `90s` and `1h30m`, and in days too. */

const UNITS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }

/** In milliseconds. Undefined if the text is no duration, as when a number lacks its unit. */
export function readDuration(text: string): number | undefined {
  if (!/^(\d{1,9}(\.\d{1,9})?[smhd]){1,4}$/.test(text)) return undefined
  return Array.from(text.matchAll(/([\d.]+)([smhd])/g)).reduce(
    (sum, [, amount, unit = '']) => sum + Number(amount) * (UNITS[unit] ?? 0),
    0,
  )
}
