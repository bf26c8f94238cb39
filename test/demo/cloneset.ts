/** The CloneSet scene: maxSurge is raised in mid-rollout, and then a whole rollout runs. */
import assert from 'node:assert/strict'
import { cloneSetIn } from '../rig/clonesets.ts'

const RELEASE =
  '[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"nginx:1.28"}]'

export async function play(stage) {
  await raiseMaxSurge(stage)
  await rollOut(stage)
}

async function raiseMaxSurge({ plane, title, say, kubectl, follow }) {
  const set = cloneSetIn(plane, 'soaking', { namespace: 'default' })
  const soaks = (total) => (rollout) => rollout.reason === 'Soaking' && rollout.total === total
  title('Raising maxSurge in the middle of a rollout')
  await kubectl('apply', '-f', 'examples/cloneset/soaking.yaml')
  await follow('CloneSet', 'soaking', soaks(4))
  const audit = await set.audit(4, 8)

  say('A release with maxSurge 50% starts two new pods.')
  await kubectl('patch', 'cloneset/soaking', '--type=json', '-p', RELEASE)
  await follow('CloneSet', 'soaking', soaks(6))
  say('Raising it to 100% starts two more, and takes no old one down.')
  await kubectl(
    'patch',
    'cloneset/soaking',
    '--type=merge',
    '-p',
    '{"spec":{"updateStrategy":{"maxSurge":"100%"}}}',
  )
  await follow('CloneSet', 'soaking', soaks(8))
  assert.deepEqual(await set.images(), { 'nginx:1.27': 4, 'nginx:1.28': 4 })
  assert.deepEqual((await audit.finish()).removed, [])
}

async function rollOut({ plane, title, say, kubectl, follow }) {
  const set = cloneSetIn(plane, 'web', { namespace: 'default' })
  const isComplete = (rollout) => rollout.verdict === 'Complete'
  title('A whole rollout')
  await kubectl('apply', '-f', 'examples/cloneset/web.yaml')
  await follow('CloneSet', 'web', isComplete)
  const audit = await set.audit(8, 12)

  await kubectl('patch', 'cloneset/web', '--type=json', '-p', RELEASE)
  await follow('CloneSet', 'web', isComplete)
  assert.deepEqual(await set.images(), { 'nginx:1.28': 10 })
  assert.deepEqual((await audit.finish()).violations, [])
  say(
    `The API server's watch stream shows at least ${audit.trough} pods ready, and at most ${audit.peak} in all.`,
  )
}
