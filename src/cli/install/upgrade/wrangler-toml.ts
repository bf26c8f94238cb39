/**
 * Puts the Durable Objects in place of the two queues in a `wrangler.toml`. The edit is made on the
 * text, which keeps comments and layout. wrangler then reads the result, to show that nothing else changed.
 */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { experimental_readRawConfig } from 'wrangler'
import * as z from 'zod'
import { describeIssues, errorMessage, rejected } from '../../../kube/errors.ts'
import { sortedJson } from '../../../kube/json.ts'
import { OBJECTS_TOML, VERSION_TOML } from '../project.ts'

const QUEUE_BINDINGS = ['SWEEPS', 'CUES']
const QUEUES_COMMENT = /^# No message waits for a batch to fill.*\n/m
/** A table's header and the lines up to its last setting. A comment after that belongs to what follows. */
const QUEUE_TABLE =
  /^[ \t]*\[\[queues\.(?:producers|consumers)\]\].*\n(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*\w+[ \t]*=.*\n)*(?:[ \t]*\n)*/gm

const settingsSchema = z.looseObject({
  name: z.string(),
  main: z.string(),
  queues: z
    .looseObject({
      producers: z.array(z.looseObject({ binding: z.string(), queue: z.string() })).default([]),
      consumers: z.array(z.looseObject({ queue: z.string() })).default([]),
    })
    .prefault({}),
  durable_objects: z
    .looseObject({
      bindings: z.array(z.looseObject({ name: z.string(), class_name: z.string() })).default([]),
    })
    .prefault({}),
  migrations: z.array(z.looseObject({})).default([]),
})
type Settings = z.infer<typeof settingsSchema>

export interface UpgradedToml {
  text: string
  worker: string
  main: string
  /** The queues that it no longer lists. */
  queues: string[]
}

/** Throws, with the steps to take by hand, if the file is beyond this. `text` has Unix line ends. */
export function upgradeToml(text: string): UpgradedToml {
  const before = parse(text)
  const { name: worker, main, durable_objects: objects } = before
  const isBound = objects.bindings.some(
    ({ name, class_name }) => name === 'CLUSTERS' && class_name === 'ClusterObject',
  )
  if (isBound) return { text, worker, main, queues: [] }
  if (before.env) throw refuse('it has environments, and each needs a binding of its own')
  if (before.exports) throw refuse('it declares its classes with exports, and not with migrations')
  if (JSON.stringify(before).includes('"CLUSTERS"'))
    throw refuse('it uses the name CLUSTERS for something else, which needs another')

  const { producers, consumers } = before.queues
  const queues = producers.flatMap((one) => (QUEUE_BINDINGS.includes(one.binding) ? one.queue : []))
  const isOurs = (table: string): boolean =>
    queues.includes(/^[ \t]*queue[ \t]*=[ \t]*["'](.*?)["']/m.exec(table)?.[1] ?? '')
  const rest = `${text}\n`
    .replace(QUEUES_COMMENT, '')
    .replace(QUEUE_TABLE, (table) => (isOurs(table) ? '' : table))
  const addition = before.version_metadata ? OBJECTS_TOML : `${VERSION_TOML}\n${OBJECTS_TOML}`
  const upgraded = `${rest.trimEnd()}\n\n${addition}`

  const added = parse(`name = ""\nmain = ""\n${addition}`)
  const isKept = ({ queue }: { queue: string }): boolean => !queues.includes(queue)
  const wanted: Settings = {
    ...before,
    version_metadata: before.version_metadata ?? added.version_metadata,
    queues: { producers: producers.filter(isKept), consumers: consumers.filter(isKept) },
    durable_objects: { bindings: [...objects.bindings, ...added.durable_objects.bindings] },
    migrations: [...before.migrations, ...added.migrations],
  }
  if (sortedJson(read(upgraded).data) !== sortedJson(wanted))
    throw refuse('its queues, Durable Objects or migrations are not written as plain [[tables]]')
  return { text: upgraded, worker, main, queues }
}

function refuse(why: string): Error {
  return rejected(
    `${why}. Take out the queues SWEEPS and CUES yourself, add this, and run the command again:\n\n${OBJECTS_TOML}`,
  )
}

function parse(text: string): Settings {
  const { data, problem } = read(text)
  if (!data) throw rejected(`${problem}`)
  return data
}

/** wrangler's parser is the one that counts, and it takes only a file. */
function read(text: string): { data?: Settings; problem?: string } {
  const scratch = mkdtempSync(join(tmpdir(), 'headroom-toml-'))
  try {
    const config = join(scratch, 'wrangler.toml')
    writeFileSync(config, text)
    const { data, error } = settingsSchema.safeParse(
      experimental_readRawConfig({ config }).rawConfig,
    )
    return { data, problem: error && describeIssues(error) }
  } catch (error) {
    return { problem: errorMessage(error) }
  } finally {
    rmSync(scratch, { recursive: true })
  }
}
