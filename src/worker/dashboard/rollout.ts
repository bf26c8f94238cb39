/** A rollout's card: its verdict and cause, who holds it up, its way out, its gauge and its stages. */
import { html } from 'hono/html'
import type { Rollout, Stage } from '../../protocol/api.ts'
import { renderGauge } from './gauge.ts'
import { type Markup, renderResyncButton, renderTime } from './markup.ts'

/** The order of the cards. Rollouts that need a person come first. */
const URGENCY: Rollout['verdict'][] = [
  'Failed',
  'Stalled',
  'Waiting',
  'Paused',
  'Progressing',
  'Complete',
]
const MOST_HOLDERS = 5

export function renderRolloutCard(rollout: Rollout): Markup {
  const { cluster, controller, kind, namespace, name, verdict, reason, revision } = rollout
  const path = namespace === null ? name : `${namespace}/${name}`
  const scope = { cluster, controller, namespace: namespace ?? undefined }
  return html`<article class="rollout" data-verdict="${verdict}" data-order="${URGENCY.indexOf(verdict)} ${cluster} ${path} ${kind}">
  <header>
    <span class="verdict">${verdict}</span>
    <h3>${namespace !== null && html`<span>${namespace}/</span>`}${name}</h3>
    <p class="facts">${[kind, cluster, revision].filter(Boolean).join(' · ')}</p>
    ${renderResyncButton(scope, `${controller} in ${namespace ?? cluster}`)}
  </header>
  <div class="words">
    <p class="message">${reason !== verdict && html`<b>${reason}</b> `}${rollout.summary ?? rollout.message}</p>
    ${rollout.observed !== null && renderObservedNote(rollout)}
    ${renderHolders(rollout)}
    ${renderWaysOut(rollout)}
  </div>
  <div class="figures">
    ${renderGauge(rollout)}
    ${rollout.stages.length > 0 && html`<ol class="stages">${rollout.stages.map(renderStage)}</ol>`}
  </div>
</article>`
}

function renderObservedNote({ observed, moves }: Rollout): Markup {
  const unmade = `The budget allows ${moves.length === 1 ? 'a move' : `${moves.length} moves`} that Headroom will not make.`
  return html`<p class="observed"><b>Observed only</b> because ${observed}. ${moves.length > 0 && unmade}</p>`
}

function renderHolders({ holders }: Rollout): Markup | undefined {
  if (holders.length === 0) return undefined
  const more = holders.length - MOST_HOLDERS
  const items = holders
    .slice(0, MOST_HOLDERS)
    .map(
      ({ member, state, reason, until }) =>
        html`<li class="${state}"><span><code>${member}</code> ${reason}</span>${until !== null && renderTime(until)}</li>`,
    )
  return html`<ul class="holders">${items}${more > 0 && html`<li class="more">and ${more} more</li>`}</ul>`
}

function renderWaysOut({ remedies = [] }: Rollout): Markup | undefined {
  if (remedies.length === 0) return undefined
  const items = remedies.map(({ advice, command, field, costsAvailability }) => {
    const how = command ?? field
    return html`<li>${advice}${costsAvailability && ' (costs availability)'}${how && html`: <code>${how}</code>`}</li>`
  })
  return html`<div class="way-out"><b>${items.length === 1 ? 'Way out' : 'Ways out'}</b> <ul>${items}</ul></div>`
}

function renderStage({ name, state, failed, updated, total }: Stage): Markup {
  const shown = failed ? 'failed' : state
  return html`<li data-state="${shown}"><b>${name}</b> <span>${updated}/${total} · ${shown.replace('-', ' ')}</span></li>`
}
