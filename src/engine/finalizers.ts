/** Puts our finalizers on objects and takes them off. No controller writes one itself. */
import type { Metadata, Resource } from '../kube/object.ts'
import { patch, type Write } from '../kube/write.ts'

export function hasFinalizer({ finalizers }: Metadata, name: string): boolean {
  return finalizers?.includes(name) === true
}

/** Whether the garbage collector is deleting what the object owns, ahead of the object itself. */
export function isDeletedInForeground(metadata: Metadata): boolean {
  return Boolean(metadata.deletionTimestamp) && hasFinalizer(metadata, 'foregroundDeletion')
}

/** The whole list with ours present or absent, or undefined if it is so already. */
export function changedFinalizers(
  metadata: Metadata,
  name: string,
  isWanted: boolean,
): string[] | undefined {
  if (hasFinalizer(metadata, name) === isWanted) return undefined
  const others = metadata.finalizers?.filter((finalizer) => finalizer !== name) ?? []
  return isWanted ? [...others, name] : others
}

/** A merge patch replaces the whole list, which is safe because it is conditional on the version. */
export function setFinalizer(
  { resource, metadata }: { resource: Resource; metadata: Metadata },
  name: string,
  isWanted: boolean,
): Write[] {
  const finalizers = changedFinalizers(metadata, name, isWanted)
  return finalizers ? [patch(resource, metadata, { metadata: { finalizers } })] : []
}
