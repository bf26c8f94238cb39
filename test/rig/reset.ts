/**
 * Puts a running API server back as it was, by rewriting its etcd. Unlike deletion through the API,
 * this needs no list of kinds and waits for no finalizer. The API server's caches watch etcd, so
 * they follow.
 */
import { setTimeout as sleep } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { until } from './processes.ts'

/** The API server creates these shortly after it is ready, so they are waited for. */
const BUILT_IN = [
  '/api/v1/namespaces/kube-system',
  '/api/v1/namespaces/kube-public',
  '/api/v1/namespaces/kube-node-lease',
  '/api/v1/namespaces/default/services/kubernetes',
]
const ADMISSION_POLICY = /^\/registry\/\w+admissionpolic/
/** The API server recompiles its admission policies once a second, and does not say when it has. */
const POLICY_RELOAD_MS = 2000
/** The most operations that etcd takes in one transaction. */
const TRANSACTION_SIZE = 128

/** Records what a new API server holds, and returns a function that restores exactly that. */
export async function recordCleanState(api, etcdUrl) {
  const listGroups = async () => (await api.get('/apis')).groups.map(({ name }) => name).sort()
  for (const path of BUILT_IN) await until(() => api.get(path))
  const [clean, cleanGroups] = [await readEtcd(etcdUrl), await listGroups()]

  return async function reset() {
    // What was added goes before any value is read, since etcd's JSON API returns at most 4 MiB.
    const keys = (await readEtcd(etcdUrl, { keysOnly: true })).keys()
    const added = [...keys].filter((key) => !clean.has(key))
    await writeEtcd(
      etcdUrl,
      added.map((key) => ({ requestDeleteRange: { key } })),
    )
    const found = await readEtcd(etcdUrl)
    const changed = [...clean].filter(([key, value]) => found.get(key) !== value)
    await writeEtcd(
      etcdUrl,
      changed.map(([key, value]) => ({ requestPut: { key, value } })),
    )
    if (added.some((key) => ADMISSION_POLICY.test(atob(key)))) await sleep(POLICY_RELOAD_MS)
    await until(async () => isDeepStrictEqual(await listGroups(), cleanGroups))
  }
}

/** Every stored object by its key. Keys and values stay in base64, as etcd's JSON API has them. */
async function readEtcd(url, options = {}) {
  const { kvs } = await callEtcd(url, 'range', {
    key: btoa('/registry/'),
    rangeEnd: btoa('/registry0'),
    ...options,
  })
  return new Map(kvs.map(({ key, value }) => [key, value]))
}

async function writeEtcd(url, operations) {
  for (let from = 0; from < operations.length; from += TRANSACTION_SIZE)
    await callEtcd(url, 'txn', { success: operations.slice(from, from + TRANSACTION_SIZE) })
}

async function callEtcd(url, method, body) {
  const reply = await fetch(`${url}/v3/kv/${method}`, {
    method: 'POST',
    body: JSON.stringify(body),
  })
  if (!reply.ok) throw new Error(`etcd refused a ${method}: ${await reply.text()}`)
  return reply.json()
}
