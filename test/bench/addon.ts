/** Times the install of prometheus-operator by Headroom and by kubectl, in turn, on one cluster. */
import { loadavg } from 'node:os'
import { join } from 'node:path'
import { findAddons } from '../rig/addon-samples.ts'
import { ANY_ADDON, applyWithKubectl, readCopy } from '../rig/addons.ts'
import { startControlPlane } from '../rig/control-plane.ts'
import { rolloutOn } from '../rig/fleet.ts'
import { headroom, startHeadroom, startKubelet, until } from '../rig/index.ts'
import { underPrintedRbac } from '../rig/proxy.ts'
import { median, record, spread, takeTurns } from './measure.ts'

const ROUNDS = 3
const TARGET = 1.5

async function time(work) {
  const start = performance.now()
  await work()
  return performance.now() - start
}

export async function run() {
  const path = join(findAddons(), 'prometheus-operator')
  const plane = await startControlPlane({ name: 'hub' })
  const account = await underPrintedRbac(plane, ANY_ADDON)
  const kubelet = await startKubelet(plane)
  const worker = await startHeadroom(account, ['--hub', 'hub', ...ANY_ADDON], { interval: 60 })

  const objects = await applyWithKubectl(plane, path)
  const isDefinition = ({ kind }) => kind === 'CustomResourceDefinition'
  // A custom resource can only come after its CRD, so these are the last to arrive.
  const others = objects.filter((object) => !isDefinition(object))
  const arrival = async () => {
    for (const object of others) await until(async () => !!(await readCopy(plane, object)))
  }
  const removeAll = async () => {
    const items = [...others, ...objects.filter(isDefinition)].map(
      ({ apiVersion, kind, metadata: { namespace, name } }) => ({
        apiVersion,
        kind,
        metadata: { namespace, name },
      }),
    )
    const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items })
    await plane.kubectl(['delete', '--ignore-not-found', '-f', '-'], list)
  }
  await removeAll()

  const [firstRuns, wraps] = [[], []]
  const times = await takeTurns(
    {
      async kubectl() {
        const apply = async () =>
          (await plane.tryKubectl(['apply', '--server-side', '-f', path])).code === 0
        const total = await time(async () => {
          const start = performance.now()
          const isDone = await apply()
          firstRuns.push(performance.now() - start)
          if (!isDone) await until(apply)
        })
        await removeAll()
        return total
      },
      async headroom() {
        const name = `operator-${wraps.length}`
        const start = performance.now()
        const { code, stdout, stderr } = await headroom(['wrap', name, '-f', path])
        if (code !== 0) throw new Error(stderr)
        wraps.push(performance.now() - start)
        const total = await time(async () => {
          await plane.kubectl(['apply', '--server-side', '-f', '-'], stdout)
          await arrival()
        })
        await rolloutOn([plane], name).reaches('Complete', /./, 300_000)
        await plane.kubectl(['delete', 'fleetrollout', name])
        await removeAll()
        await plane.kubectl(['delete', 'configmaps', '--all', '-n', 'headroom-releases'])
        return total
      },
    },
    ROUNDS,
  )

  const withWrap = times.headroom.map((one, index) => one + wraps[index])
  const compare = (own, theirs) => median(own) / median(theirs)
  const describe = (own) =>
    `${spread(own)}, ${compare(own, firstRuns).toFixed(2)} times one run and ${compare(own, times.kubectl).toFixed(2)} times all`
  const what = process.env.HEADROOM_TEST_ADDONS ? 'prometheus-operator' : 'a sample operator'
  record(`One run of kubectl apply --server-side on ${what}`, spread(firstRuns))
  record('With further runs, if that failed on the custom resource', spread(times.kubectl))
  record(
    'Headroom, from applying the wrapped release until every object is there',
    describe(times.headroom),
    compare(times.headroom, firstRuns) <= TARGET,
  )
  record('The same with headroom wrap', describe(withWrap), compare(withWrap, firstRuns) <= TARGET)
  record('Load average over the last minute', loadavg()[0].toFixed(1))
  kubelet.stop()
  await worker.stop()
  await plane.stop()
}
