/** `headroom signing-secret`: prints the key with which a receiver verifies its notifications. */
import { deriveSigningSecret, strongSecret } from '../../protocol/token.ts'
import { defineCommand } from '../command.ts'
import { CONFIG_FILE, localConfigSchema, readConfigAs } from '../config-file.ts'
import { readSecrets, SECRETS_FILE } from '../install/secrets-file.ts'
import { check, UsageError } from '../usage.ts'

export const signingSecret = defineCommand({
  summary: `Print the key that signs a receiver's JSON, derived from HEADROOM_SECRET in the environment or ${SECRETS_FILE}`,
  argument: '<URL_SECRET>',
  options: {
    config: {
      type: 'string',
      value: 'FILE',
      default: CONFIG_FILE,
      help: "The Worker's configuration",
    },
  },
  examples: ['headroom signing-secret DEPLOY_HOOK_URL'],
  async run(flags, name) {
    const { notify = [] } = await readConfigAs(localConfigSchema, flags.config)
    const signed = notify.filter(({ format }) => format === 'json')
    const receiver = signed.find(({ urlSecret }) => urlSecret === name)
    // The argument is not quoted, since it may be the URL itself.
    if (!receiver)
      throw new UsageError(
        `give the urlSecret of a json receiver; ${flags.config} has: ${signed.map(({ urlSecret }) => urlSecret).join(', ') || '(none)'}`,
      )
    if (receiver.signingSecret)
      throw new UsageError(`${name} is signed with your own secret ${receiver.signingSecret}`)
    const root = check('HEADROOM_SECRET', strongSecret, readSecrets(flags.config).HEADROOM_SECRET)
    console.log(await deriveSigningSecret(root, receiver.urlSecret))
    return 0
  },
})
