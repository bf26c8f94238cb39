/** The parts of the rig that most tests need. docs/development.md describes it. */

export { isReady, startAuditor } from './auditor.ts'
export { startControlPlane, writeKubeconfig } from './control-plane.ts'
export { CLI, headroom, install, startHeadroom } from './headroom.ts'
export { startKubelet } from './kubelet.ts'
export { borrowControlPlane } from './pool.ts'
export { freePort, runProcess, startProcess, temporaryFolder, until } from './processes.ts'
