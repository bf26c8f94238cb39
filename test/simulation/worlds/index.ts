import { cloneSetWorld } from './cloneset.ts'

export const WORLDS = {
  cloneset: cloneSetWorld,
}
