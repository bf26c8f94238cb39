/** The small pieces that every page uses. */
import type { ComponentChildren, VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Rollout } from '../../../../protocol/api.ts'
import { linkTo } from '../live/address.ts'
import type { Condition } from '../model/condition.ts'
import { formatDuration } from '../model/words.ts'
import { usePage } from './page.ts'

export function Badge({ tone, label }: Condition): VNode {
  return <span class={`badge mark ${tone}`}>{label}</span>
}

export function Section(props: {
  title: string
  note?: ComponentChildren
  children: ComponentChildren
}): VNode {
  return (
    <section aria-label={props.title}>
      <header class="heading">
        <h2>{props.title}</h2>
        {props.note}
      </header>
      {props.children}
    </section>
  )
}

/** "2m 5s ago", or for a deadline, "4m 10s left". Both go by the Worker's clock. */
export function Clock({ at, isDeadline }: { at: string | number; isDeadline?: boolean }): VNode {
  const date = new Date(at)
  const left = date.getTime() - usePage().world.now
  const ahead = left > 0 ? `${formatDuration(left)} left` : 'due'
  return (
    <time dateTime={date.toJSON()} title={date.toLocaleString()}>
      {isDeadline ? ahead : `${formatDuration(-left)} ago`}
    </time>
  )
}

export function RolloutName({ rollout: { namespace, name } }: { rollout: Rollout }): VNode {
  return (
    <>
      {namespace !== null && <span class="namespace">{namespace}/</span>}
      <wbr />
      {name}
    </>
  )
}

export function ClusterLink({ name }: { name: string }): VNode {
  return <a href={linkTo(`/dashboard/${name}`)}>{name}</a>
}

/** The first `most` items, and a button that shows more. It stays when all are shown, and so keeps the focus. */
export function useFirst<T>(
  items: T[],
  most: number,
  what: string,
  step = 100,
): [T[], VNode | undefined] {
  const [limit, setLimit] = useState(most)
  const left = items.length - limit
  const text =
    left <= 0 ? 'Show fewer' : left > step ? `Show ${step} of ${left} more` : `Show ${left} more`
  const button = (
    <button
      type="button"
      class="more"
      aria-label={`${text}: ${what}`}
      onClick={() => setLimit(left > 0 ? limit + step : most)}
    >
      {text}
    </button>
  )
  return [items.slice(0, limit), items.length > most ? button : undefined]
}

/** Names in a row. `what` says what they are, for the button that shows the rest. */
export function Names(props: { names: VNode[]; what: string; most?: number }): VNode {
  const [shown, more] = useFirst(props.names, props.most ?? 6, props.what)
  return (
    <span class="names">
      {shown}
      {more}
    </span>
  )
}

export function ClusterLinks({
  names,
  ...rest
}: {
  names: string[]
  what: string
  most?: number
}): VNode {
  return <Names {...rest} names={names.map((name) => <ClusterLink key={name} name={name} />)} />
}
