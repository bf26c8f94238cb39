/** What approving a release would change. The Worker has masked every Secret's values. */
import type { VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import type { Details, Diff, Rollout } from '../../../../protocol/api.ts'
import { request } from '../live/request.ts'
import type { Tone } from '../model/condition.ts'
import { identify } from '../model/records.ts'
import { ClusterLinks, Section, useFirst } from './parts.tsx'

type Approval = NonNullable<Details['approvals']>[number]
type Group = Diff['groups'][number]

const EFFECTS: Record<Group['effect'], string> = {
  add: 'Installed in',
  remove: 'Removed from',
  update: 'Changes in',
  none: 'No changes in',
}
const ACTIONS: Record<Group['objects'][number]['action'], Tone> = {
  create: 'complete',
  update: 'moving',
  run: 'waiting',
  delete: 'stuck',
  keep: 'outdated',
}
const LINES: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'hunk' }
/** With more objects than this, each is closed until it is asked for. */
const MOST_OPEN = 5

export function PendingChanges({
  rollout,
  approval,
}: {
  rollout: Rollout
  approval: Approval
}): VNode {
  const { cluster, revision, generation, clusters = [] } = rollout
  const query = approval.stage === undefined ? '' : `?stage=${approval.stage}`
  const path = `/api/v1/clusters/${cluster}/rollouts/${identify(rollout)}/diff${query}`
  const [attempt, setAttempt] = useState(0)
  const [answer, setAnswer] = useState<{ about: string; diff?: Diff; error?: string }>()
  // A diff is costly, so it is read again only when something that it compares has changed.
  const compared = clusters.filter(({ stage }) => !approval.stage || stage === approval.stage)
  const about = JSON.stringify([
    path,
    revision,
    generation,
    attempt,
    compared.map((one) => [one.name, one.revision]),
  ])
  useEffect(() => {
    let isWanted = true
    request<Diff>(path).then(
      (diff) => isWanted && setAnswer({ about, diff }),
      (error) => isWanted && setAnswer({ about, error: error.message }),
    )
    return () => {
      isWanted = false
    }
  }, [path, about])

  const { diff, error } = answer?.about === about ? answer : {}
  const isOvertaken = diff !== undefined && diff.revision !== revision
  const problem = isOvertaken ? 'The release changed while it was being compared' : error
  const [groups, more] = useFirst(diff && !problem ? diff.groups : [], 5, 'groups of changes', 20)
  return (
    <Section title="Awaiting approval" note={<p class="note">{approval.message}</p>}>
      {!diff && !error && <p class="empty">Comparing…</p>}
      {problem && (
        <div class="banner warning" role="alert">
          <p>
            <strong>The changes cannot be shown.</strong> {problem}.
          </p>
          <button type="button" onClick={() => setAttempt(attempt + 1)}>
            Compare again
          </button>
        </div>
      )}
      {diff?.isCut && (
        <p class="banner warning">
          This is too large to show in full. <code>headroom diff {rollout.name}</code> shows all of
          it.
        </p>
      )}
      {diff?.notes.map((note) => (
        <p key={note} class="muted">
          {note}
        </p>
      ))}
      {groups.map((group) => (
        <Changes key={group.clusters[0]} {...group} />
      ))}
      {more}
    </Section>
  )
}

function Changes({ effect, clusters, problems, objects }: Group): VNode {
  const [shown, more] = useFirst(objects, 30, `objects in ${clusters[0]}`)
  return (
    <div class="sheet changes">
      <div class="padded">
        <b>{EFFECTS[effect]}</b>{' '}
        <ClusterLinks names={clusters} what={`clusters that change like ${clusters[0]}`} />
        {problems.map((problem) => (
          <p key={problem} class="mark state stuck">
            {problem}
          </p>
        ))}
      </div>
      {shown.map(({ action, object, note, patch }) => (
        <details key={object} open={objects.length <= MOST_OPEN}>
          <summary>
            <span class={`state ${ACTIONS[action]}`}>{action}</span> <code>{object}</code>{' '}
            <span class="muted">{note}</span>
          </summary>
          <pre>
            {(patch ?? 'No lines to show.')
              .trimEnd()
              .split('\n')
              .map((line, index) => (
                <span key={index} class={LINES[line.charAt(0)]}>
                  {`${line}\n`}
                </span>
              ))}
          </pre>
        </details>
      ))}
      {more && <p class="padded">{more}</p>}
    </div>
  )
}
