/** The dashboard's style sheet. A state sets `--tone`, and whatever shows that state uses it. */
export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f5f6f8, #0e1116);
  --card: light-dark(#fff, #171b22);
  --line: light-dark(#e1e4ea, #2a303a);
  --text: light-dark(#171c26, #e8ebf0);
  --muted: light-dark(#5d6677, #98a2b3);
  --green: light-dark(#0b8563, #35c79a);
  --blue: light-dark(#2563d9, #6ba5ff);
  --amber: light-dark(#a86400, #efb041);
  --red: light-dark(#cf2f3c, #ff7079);
  --violet: light-dark(#7c4ddb, #b397ff);
  --slate: light-dark(#9ba6b8, #59657a);
  --tone: var(--muted);
  font: 14px/1.5 Inter, system-ui, sans-serif;
}
.updated, .complete, [data-verdict=Complete], [data-health=ok], [data-state=passed] { --tone: var(--green) }
.starting, .moving, [data-verdict=Progressing], [data-state=rolling] { --tone: var(--blue) }
.soaking, .waiting, .silent, [data-verdict=Waiting], [data-health=silent], [data-health=partial],
[data-state=soaking], [data-state=awaiting-approval] { --tone: var(--amber) }
.down, .failed, .stuck, .unreachable, [data-verdict=Stalled], [data-verdict=Failed], [data-state=failed],
[data-health=unreachable] { --tone: var(--red) }
.unknown, .paused, [data-verdict=Paused] { --tone: var(--violet) }
.outdated, .available, .absent, [data-state=pending] { --tone: var(--slate) }
.unwanted, .leaving { --tone: color-mix(in srgb, var(--slate) 55%, var(--card)) }
.gauge .soaking, .holders .soaking { --tone: light-dark(#e9a93a, #efb041) }
.gauge .down, .holders .down { --tone: light-dark(#f0656f, #ff9299) }
.gauge .failed, .holders .failed { --tone: light-dark(#a51d2b, #d9434f) }

* { box-sizing: border-box; margin: 0; padding: 0; min-width: 0 }
[hidden] { display: none !important }
body { background: var(--page); color: var(--text); overflow-wrap: anywhere }
a { color: inherit; text-decoration: none }
h3 a:hover { text-decoration: underline }
b { font-weight: 600 }
code { font: 0.9em ui-monospace, monospace; color: var(--text) }
time { font-variant-numeric: tabular-nums; white-space: nowrap }
:focus-visible { outline: 2px solid var(--blue); outline-offset: 2px }
button, input { font: inherit; color: inherit; background: var(--card); border: 1px solid var(--line); border-radius: 7px }
button { flex: none; margin-left: auto; width: 68px; padding: 3px 0; font-size: 12px; font-weight: 500; color: var(--muted); cursor: pointer }
button:hover { color: var(--text); border-color: var(--slate) }

.top, main { padding-inline: max(16px, 50% - 580px) }
.top { display: flex; flex-wrap: wrap; align-items: center; gap: 10px 28px; padding-block: 12px; background: var(--card); border-bottom: 1px solid var(--line) }
h1 a { display: flex; align-items: center; gap: 9px; font-size: 18px; font-weight: 650; letter-spacing: -0.02em }
h1 svg { width: 21px }
#summary { flex: 1; display: flex; flex-wrap: wrap; gap: 2px 18px; font-weight: 500 }
#filter { width: 210px; padding: 5px 10px; background: var(--page) }
main { padding-bottom: 40px }
h2 { margin: 22px 0 8px; font-size: 13px; font-weight: 600; color: var(--muted) }
h2 small { font-size: inherit; font-weight: 400 }
h3 { font-size: 15px; font-weight: 600 }
h3 span { color: var(--muted); font-weight: 400 }
article { padding: 12px 16px; background: var(--card); border: 1px solid var(--line); border-radius: 10px }
article header { display: flex; align-items: center; gap: 2px 10px }
.facts, .problem { font-size: 12px; color: var(--muted) }
.empty { padding: 40px; text-align: center; color: var(--muted); border: 1px dashed var(--line); border-radius: 10px }
#summary span::before, .health::before, figcaption span::before, .holders li:not(.more)::before {
  content: ''; display: inline-block; flex: none; width: 8px; height: 8px; margin-right: 7px; border-radius: 50%; background: var(--tone)
}

#clusters { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(250px, 100%), 1fr)); gap: 10px }
.health { margin: 2px 0; font-size: 13px }
.cluster:not([data-health=ok]) .health { color: var(--tone); font-weight: 500 }
.cluster[data-health=unreachable] { border-color: color-mix(in srgb, var(--red) 45%, var(--card)) }
.problem { color: var(--text) }

#rollouts { display: grid; gap: 10px }
.rollout { display: grid; grid-template-columns: 6fr 5fr; gap: 6px 40px; box-shadow: inset 3px 0 var(--tone); padding-left: 19px }
.rollout header { grid-column: 1 / -1 }
.verdict { flex: none; padding: 1px 9px; border-radius: 99px; font-size: 12px; font-weight: 600; color: var(--tone); background: color-mix(in srgb, var(--tone) 12%, var(--card)) }
.stale { opacity: 0.6; --tone: var(--muted) }
.stale .verdict::before { content: 'Last seen: ' }
.words, .figures { display: grid; align-content: start; gap: 8px; font-size: 13px }
.words { padding-top: 4px }
.message, .observed { color: var(--muted) }
.message b, .observed b { color: var(--text) }
.message b { margin-right: 4px }
.way-out b { color: var(--tone) }
.way-out ul { padding-left: 18px }
.way-out code { user-select: all }
.holders { list-style: none; border: 1px solid var(--line); border-radius: 7px; color: var(--muted) }
.holders li { display: flex; align-items: baseline; padding: 4px 10px }
.holders li + li { border-top: 1px solid var(--line) }
.holders time { flex: none; margin-left: auto; padding-left: 14px; color: var(--text); font-weight: 500 }

.gauge svg { display: block; overflow: visible }
.gauge rect { fill: var(--tone); stroke: var(--card); stroke-width: 3 }
.gauge rect.free { fill: color-mix(in srgb, var(--line) 55%, var(--card)) }
.gauge line { stroke: var(--text); stroke-width: 1.5 }
.gauge text { fill: var(--text); font-size: 11px; font-weight: 500 }
figcaption { display: flex; flex-wrap: wrap; gap: 0 14px; font-size: 12px; color: var(--muted) }
figcaption b { color: var(--text) }
figcaption span::before { border-radius: 2px; margin-right: 5px }
.stages { display: flex; flex-wrap: wrap; gap: 6px; margin-top: 4px; list-style: none; font-size: 12px }
.stages li { flex: 1 0 90px; padding-top: 4px; border-top: 3px solid var(--tone) }
.stages span { display: block; color: var(--muted) }
[data-verdict=Complete] figcaption { display: none }

@media (max-width: 760px) {
  .top { gap: 8px 16px }
  #clusters { grid-template-columns: 1fr 1fr }
  .cluster { padding: 10px 12px }
  #filter { flex: 1; font-size: 16px }
  #summary { order: 1; flex-basis: 100%; font-size: 13px }
  button { padding: 7px 0 }
  .rollout { grid-template-columns: 1fr }
  .rollout header { display: grid; grid-template-columns: auto 1fr auto }
  .words { order: 1 }
  .rollout .facts { grid-area: 2 / 1 / 3 / -1 }
}
`
