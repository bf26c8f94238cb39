/** The rules that let a rollout's pods come from the proxy's cache. */
const CACHE = 'proxy/cache/list-cache.ts'
const RESERVATION = 'engine/reservation/reservation.ts'

export const CACHE_MUTATIONS = [
  {
    rule: "A cache answers only once it has reached the reservation's version",
    edits: [[CACHE, 'this.#version >= floor', 'true']],
    race: 'a cache lacks a move that has been released',
    check: 'ceiling',
  },
  {
    rule: 'A cache answers only if it has lately been shown to be current',
    edits: [[CACHE, 'now - this.#provenAt > OLDEST', 'false']],
    race: 'a cache lacks a crash from a while ago',
    check: 'floor',
  },
  {
    rule: 'After an edit the members are read live',
    edits: [['engine/pass/snapshots.ts', 'isEdited ? undefined :', '']],
    race: 'a cache lacks what a user did just before an edit',
    check: 'deletion',
  },
  {
    rule: "A reservation has no version while another pass's move is listed",
    edits: [[RESERVATION, 'stored.moves.length === 0', 'true']],
    race: 'the first pass to release made the earlier move',
    check: 'ceiling',
  },
  {
    rule: 'A release that has met a conflict records no version',
    edits: [
      [
        RESERVATION,
        'this.stored = unreleased(await this.#read(object))',
        'this.stored = { ...unreleased(await this.#read(object)), settled: this.stored.settled }',
      ],
    ],
    race: 'the last pass to release made the earlier move',
    check: 'ceiling',
  },
  {
    rule: 'Reserving a move takes the version away, so that a move that lapses is followed by a live read',
    edits: [
      [RESERVATION, '{ moves, backoffs }))', '{ moves, backoffs, settled: this.stored.settled }))'],
    ],
    race: 'a move that was never answered lands just before it lapses',
    check: 'ceiling',
  },
]
