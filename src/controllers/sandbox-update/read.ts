import {
  type Group,
  perNamespace,
  type Selection,
  type Sources,
  type Subject,
} from '../../engine/contract/controller.ts'
import { objectSchema } from '../../kube/object.ts'
import { listServed, type Query, type Reader } from '../../kube/reader.ts'
import { hasFinalizer, isFinished, type Op, parseOp, queueOf } from './op.ts'
import { parseSandbox, type Sandbox } from './sandbox.ts'
import { OUR_OPS, SANDBOXES, UPSTREAM_FINALIZER, UPSTREAM_OPS } from './schema.ts'

export interface OpSubject extends Subject {
  op: Op
  /** The unfinished ops of its namespace, in the order that they run. */
  queue: Op[]
  /** Every sandbox of its namespace. Undefined if the cluster does not serve the kind. */
  sandboxes: Sandbox[] | undefined
}

const keep = ['metadata', 'spec', 'status']

/** A selection's name is not used, since an op cannot be judged without the others of its namespace. */
export async function read(
  { cluster }: Sources,
  selection: Selection,
): Promise<Group<OpSubject>[]> {
  return perNamespace(await listOps(cluster, selection.namespace), async (namespace, ops) => {
    const queue = queueOf(ops)
    const hasWork = (op: Op): boolean =>
      op.metadata.deletionTimestamp ? hasFinalizer(op) : !isFinished(op)
    const sandboxes = ops.some(hasWork) ? await listSandboxes(cluster, { namespace }) : []
    const versions = new Map(
      sandboxes?.map(({ metadata }) => [metadata.name, metadata.resourceVersion]),
    )
    return ops.map((op) => ({
      kind: op.resource.kind,
      namespace,
      name: op.metadata.name,
      owner: { resource: op.resource, metadata: op.metadata, status: op.status },
      ours: op.resource === OUR_OPS,
      rival: op.metadata.finalizers?.includes(UPSTREAM_FINALIZER)
        ? "it carries the finalizer of upstream's controller"
        : undefined,
      versions,
      op,
      queue,
      sandboxes,
    }))
  })
}

export async function listOps(cluster: Reader, namespace?: string): Promise<Op[]> {
  const lists = await Promise.all(
    [OUR_OPS, UPSTREAM_OPS].map((resource) =>
      listServed(cluster, [resource], { namespace, keep }, (item) =>
        parseOp(resource, objectSchema.parse(item)),
      ),
    ),
  )
  return lists.flatMap((list) => list?.items ?? [])
}

export async function listSandboxes(cluster: Reader, query: Query): Promise<Sandbox[] | undefined> {
  return (await listServed(cluster, [SANDBOXES], { ...query, keep }, parseSandbox))?.items
}
