/** The page's buttons. Resync is the only one that asks anything of a cluster. */
import type { VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import type { Rollout } from '../../../../protocol/api.ts'
import { type Outcome, resync } from '../live/resync.ts'
import { usePage } from './page.ts'
import { Clock } from './parts.tsx'

const SHOW_COPIED_FOR = 2000

export function CopyButton({ text, label = 'Copy' }: { text: string; label?: string }): VNode {
  const [outcome, setOutcome] = useState('')
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(''), SHOW_COPIED_FOR)
    return () => clearTimeout(timer)
  }, [outcome])
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text)
      setOutcome('Copied')
    } catch {
      setOutcome('Not copied')
    }
  }
  return (
    <button
      type="button"
      aria-live="polite"
      aria-label={`${outcome || label}: ${text}`}
      onClick={copy}
    >
      {outcome || label}
    </button>
  )
}

export function Command({ text }: { text: string }): VNode {
  return (
    <div class="command">
      <code>
        {text.split(/(?<= )/).map((word, index) => (
          <span key={index}>{word}</span>
        ))}
      </code>
      <CopyButton text={text} />
    </div>
  )
}

/** The button, and a line for its outcome. It is never `disabled`, which would drop the focus. */
export function Resync({ cluster, rollout }: { cluster: string; rollout?: Rollout }): VNode {
  const { poller } = usePage()
  const [isBusy, setBusy] = useState(false)
  const [outcome, setOutcome] = useState<Outcome & { at: number }>()
  const run = async (): Promise<void> => {
    if (isBusy) return
    setBusy(true)
    setOutcome(undefined)
    setOutcome({
      ...(await resync(poller, cluster, rollout)),
      at: Date.now() + poller.records.skew,
    })
    setBusy(false)
  }
  const name = rollout && [rollout.namespace, rollout.name].filter(Boolean).join('/')
  const subject = rollout ? `${rollout.kind} ${name} in ${cluster}` : `cluster ${cluster}`
  return (
    <>
      <button type="button" aria-label={`Resync ${subject}`} aria-disabled={isBusy} onClick={run}>
        Resync
      </button>
      <p class={`outcome ${outcome?.isGood === false ? 'stuck' : 'outdated'}`}>
        <span role="status">{isBusy ? 'Asking for a pass…' : outcome?.message}</span>{' '}
        {outcome && <Clock at={outcome.at} />}
      </p>
    </>
  )
}
