/** The flags that `wrap` and `release` share, and the reading of the files that they name. */
import * as z from 'zod'
import { ROLLOUTS } from '../../fleet/schema.ts'
import { rejected } from '../../kube/errors.ts'
import type { JsonObject } from '../../kube/json.ts'
import { dnsLabel } from '../../protocol/names.ts'
import type { FlagTable, FlagValues } from '../command.ts'
import { type FileObject, readDocuments, readManifests } from '../documents.ts'
import { printProblems } from '../output/terminal.ts'
import { check, UsageError } from '../usage.ts'
import { type Wrapped, wrapManifests } from './wrap.ts'

/** Room for comments and indentation around the most that a release can hold. */
const MAX_INPUT_MIB = 64
const MAX_BASE_MIB = 4
/** It is copied to each revision, and shown in lists. */
const messageSchema = z.string().max(1000, 'must be at most 1000 characters').optional()

export const WRAP_OPTIONS = {
  filename: {
    type: 'string',
    short: 'f',
    multiple: true,
    value: 'FILE',
    help: 'Manifests as YAML or JSON, a folder of them, or - for standard input. Repeatable',
  },
  base: {
    type: 'string',
    value: 'FILE',
    help: 'A FleetRollout to take all but the name and manifests from. Default: none, so every cluster',
  },
  namespace: {
    type: 'string',
    short: 'n',
    value: 'NAMESPACE',
    help: "For the objects that name none. Default: that of --base, then 'default'",
  },
  'create-namespace': { type: 'boolean', help: 'Add that Namespace to the release' },
  message: {
    type: 'string',
    value: 'TEXT',
    help: 'What the release is for. Its revision keeps it',
  },
  'allow-secrets': { type: 'boolean', help: "Let Secrets' data be stored on the hub, in Secrets" },
  config: {
    type: 'string',
    value: 'FILE',
    help: "The Worker's configuration. Lists all that a selected cluster would refuse",
  },
} as const satisfies FlagTable

/** Reads and wraps what the flags name, and warns of the hooks that are left out. */
export async function wrapFiles(
  name: string,
  flags: FlagValues<typeof WRAP_OPTIONS>,
): Promise<Wrapped> {
  const { filename: files = [] } = flags
  if (files.length === 0) throw new UsageError('give the manifests with -f FILE, or -f -')
  if ([...files, flags.base, flags.config].filter((file) => file === '-').length > 1)
    throw new UsageError('standard input can be read only once')
  const settings = {
    namespace: check('--namespace', dnsLabel.optional(), flags.namespace),
    message: check('--message', messageSchema, flags.message),
    createNamespace: flags['create-namespace'],
    allowSecrets: flags['allow-secrets'],
    base: await readBase(flags.base),
  }
  const documents: FileObject[][] = []
  for (const file of files) documents.push(await readManifests(file, MAX_INPUT_MIB))
  const wrapped = await wrapManifests(name, documents.flat(), settings)
  printProblems(
    wrapped.leftOut.map(
      (hook) => `warning: the Helm hook ${hook} is left out; only install and upgrade hooks run`,
    ),
  )
  return wrapped
}

async function readBase(file: string | undefined): Promise<JsonObject> {
  if (file === undefined) return {}
  const [first, ...others] = await readDocuments(file, MAX_BASE_MIB)
  if (first?.value.kind === ROLLOUTS.kind && others.length === 0) return first.value
  throw rejected(`--base: ${file} must hold one FleetRollout and nothing else`)
}
