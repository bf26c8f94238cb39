/** Sums of what pods ask for, and amounts as a person would write them. */
import { quantityValue } from '../kube/quantity.ts'
import type { Container, PodSpec } from './schema/index.ts'

const MEBI = 2 ** 20

/** Its containers run together, and its init containers one at a time. A limit is the default request. */
export function sumResource(spec: PodSpec, name: string, of: 'requests' | 'limits'): number {
  const read = ({ resources }: Container): number =>
    quantityValue(resources[of][name] ?? resources.limits[name] ?? 0)
  const together = spec.containers.reduce((sum, container) => sum + read(container), 0)
  return Math.max(together, ...spec.initContainers.map(read))
}

/** Processors go in thousandths, bytes in mebibytes, and anything else in ones. */
export function formatQuantity(resource: string, value: number, round = Math.ceil): string {
  // Sums of tenths are a little off in binary.
  const whole = (amount: number): number => round(Number(amount.toFixed(6)))
  if (resource.endsWith('cpu')) {
    const millis = whole(value * 1000)
    return millis % 1000 === 0 ? String(millis / 1000) : `${millis}m`
  }
  if (!/memory$|storage$|hugepages-/.test(resource)) return String(whole(value))
  const mebibytes = whole(value / MEBI)
  return mebibytes % 1024 === 0 ? `${mebibytes / 1024}Gi` : `${mebibytes}Mi`
}
