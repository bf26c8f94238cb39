import { existsSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { startProcess, until } from '../rig/processes.ts'

const isAlive = (pid) =>
  existsSync(`/proc/${pid}`) && !/^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, 'utf8'))

test.each(['SIGINT', 'SIGKILL'])(
  'the rig leaves no process or folder behind after %s',
  async (signal) => {
    const program = `
    import { startProcess, temporaryFolder } from './test/rig/processes.ts'
    const folder = temporaryFolder()
    startProcess('sh', ['-c', 'sleep 600 & echo $$ $!; wait'], { onLine: (pids) => console.log(folder, pids) })`
    const owner = startProcess(process.execPath, ['--input-type=module', '--eval', program])
    const [folder, ...pids] = await owner.until(() => owner.lines[0].split(' '))
    const left = () => [existsSync(folder), ...pids.map(isAlive)]
    expect(left()).toEqual([true, true, true])
    await owner.stop(signal)
    await until(() => expect(left()).toEqual([false, false, false]))
  },
)
