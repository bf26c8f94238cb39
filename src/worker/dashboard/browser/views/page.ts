/** What every view may draw on. */
import { createContext } from 'preact'
import { useContext } from 'preact/hooks'
import type { Address } from '../live/address.ts'
import type { Poller } from '../live/poller.ts'
import type { World } from '../model/world.ts'

interface PageState {
  world: World
  address: Address
  poller: Poller
}

export const Page = createContext(undefined as unknown as PageState)

export function usePage(): PageState {
  return useContext(Page)
}
