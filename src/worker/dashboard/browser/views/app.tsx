/** The frame of every page: the header with its counts and filter, and word of the Worker's own trouble. */
import type { VNode } from 'preact'
import { useEffect, useErrorBoundary } from 'preact/hooks'
import { linkTo, navigate, readAddress } from '../live/address.ts'
import type { Poller } from '../live/poller.ts'
import { formatTitle, summarize } from '../model/summary.ts'
import { judgeWorld, type World } from '../model/world.ts'
import { Overview } from './overview.tsx'
import { Page, usePage } from './page.ts'
import { RolloutPage } from './rollout-page.tsx'

/** A page that fails to draw must not go on showing the last thing that it drew. */
export function App({ poller }: { poller: Poller }): VNode {
  const [error] = useErrorBoundary(() => {
    document.title = '(Page failed) Headroom'
  })
  if (!error) return <Judged poller={poller} />
  return (
    <main class="refusal">
      <h1>This page has failed</h1>
      <p>
        Reload it, since the Worker may have been upgraded. <code>headroom status</code> shows the
        same.
      </p>
      <p class="muted">{String(error)}</p>
    </main>
  )
}

function Judged({ poller }: { poller: Poller }): VNode {
  const world = judgeWorld(poller.records, Date.now())
  return (
    <Page value={{ world, address: readAddress(), poller }}>
      <Frame />
    </Page>
  )
}

function Frame(): VNode {
  const { world, address } = usePage()
  const { cluster, rollout } = address
  const entry = world.entries.find(({ path }) => path === `/dashboard/${cluster}/${rollout}`)
  const title = formatTitle(world, entry?.rollout.name ?? cluster)
  useEffect(() => {
    document.title = title
  }, [title])
  return (
    <>
      <Header />
      <main tabIndex={-1}>
        {world.fault && <WorkerTrouble fault={world.fault} />}
        {rollout ? <RolloutPage key={entry?.path} entry={entry} /> : <Overview />}
      </main>
    </>
  )
}

function Header(): VNode {
  const { world, address } = usePage()
  const label = address.rollout ? 'Filter its clusters' : 'Filter by name or state'
  const filter = (query: string): void => navigate(linkTo(location.pathname, query), 'replaceState')
  return (
    <header class="top">
      <a class="brand" href={linkTo('/')}>
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <path d="M1 2h22v2.5H1zM2 14h5v8H2zM9.5 11h5v11h-5zM17 8h5v14h-5z" />
        </svg>
        Headroom
      </a>
      <div class="counts">
        <p id="summary" role="status">
          {summarize(world).map(({ tone, text, query }) => (
            <a key={query} class={`mark ${tone}`} href={linkTo('/', query)}>
              {text}
            </a>
          ))}
        </p>
        <p id="coverage">{describeCoverage(world)}</p>
      </div>
      <input
        type="search"
        aria-label={label}
        placeholder={address.rollout ? 'Cluster or state' : 'Name or state'}
        hidden={address.rollout?.startsWith('fleetrollout/') === false}
        value={address.query}
        onInput={({ currentTarget }) => filter(currentTarget.value)}
      />
    </header>
  )
}

/** Says so for as long as the counts beside it are of less than the whole fleet. */
function describeCoverage({ clusters, configured, fault }: World): string {
  if (fault) return ''
  if (configured === undefined) return 'Asking the Worker…'
  const read = [...clusters.values()].filter(({ health }) => health !== 'reading').length
  if (read < clusters.size) return `Read ${read} of ${clusters.size} clusters so far…`
  return read < configured ? `Only ${read} of ${configured} clusters` : ''
}

function WorkerTrouble({ fault }: { fault: NonNullable<World['fault']> }): VNode {
  const { message, isSignedOut } = fault
  return (
    <div class="banner stuck" role="alert">
      <div>
        <strong>{message}.</strong>
        <p>
          This says nothing of the clusters. Whatever is shown below is what was last seen. The page
          keeps trying, and <code>headroom status</code> reads a cluster without the Worker.
        </p>
      </div>
      {isSignedOut && (
        <button type="button" onClick={() => location.assign(linkTo(location.pathname))}>
          Sign in again
        </button>
      )}
    </div>
  )
}
