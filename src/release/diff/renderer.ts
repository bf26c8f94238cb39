/**
 * Renders releases for many clusters. Each release is read once, an object that no override or
 * variable touches is rendered once, and equal objects are held once, as text.
 */
import { listDefinedKinds } from '../../fleet/acceptance.ts'
import { isMarkedToKeep } from '../../fleet/allowed.ts'
import type { Manifest, ReleaseContent } from '../../fleet/schema.ts'
import { Failure } from '../../kube/errors.ts'
import { parseExactJson, sortedJson } from '../../kube/json.ts'
import type { Resource } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { type Hook, readHook } from '../hooks.ts'
import { findAimedAt } from '../overrides.ts'
import { type Rendering, render } from '../render.ts'
import { openSource, readSource } from '../source.ts'
import { findVariables } from '../variables.ts'

/** A rendered manifest, less its namespace. Two that are equal are the same `Body`. */
export interface Body {
  id: number
  apiVersion: string
  kind: string
  name: string
  json: string
  hook?: Hook
  isMarkedToKeep: boolean
  /** The kinds that it makes, if it is a CRD. */
  defines: Resource[]
}

export interface Rendered {
  body: Body
  /** As the manifest gives it, if it does. */
  namespace?: string
}

export interface LoadedRelease {
  /** Without the manifests. */
  settings: ReleaseContent
  /** The variables that a cluster with these overrides needs. */
  listVariables(overrides: readonly number[]): string[]
  /** Throws if an override does not fit, or a variable has no value. */
  render(rendering: Rendering): Rendered[]
}

const NOTHING: Rendering = { overrides: [], values: {} }

export class Renderer {
  readonly #hub: Reader
  readonly #bodies = new Map<string, Body>()
  #room: number

  /** It throws once it would hold more than `maxBytes` of JSON. */
  constructor(hub: Reader, maxBytes: number) {
    this.#hub = hub
    this.#room = maxBytes
  }

  async load(content: ReleaseContent): Promise<LoadedRelease> {
    const settings = { ...content, manifests: undefined }
    const listUsed = (value: unknown): string[] => (content.substitute ? findVariables(value) : [])
    const variables = new Set<string>()
    const items: ((rendering: Rendering) => Rendered[])[] = []
    for await (const { manifest, bytes } of readSource(await openSource(this.#hub, content))) {
      const used = listUsed(manifest)
      for (const variable of used) variables.add(variable)
      if (used.length > 0 || findAimedAt(manifest, content).length > 0) {
        this.take(bytes)
        items.push(this.#vary(manifest, settings))
      } else {
        const same = this.#render(manifest, settings, NOTHING)
        items.push(() => same)
      }
    }
    return {
      settings,
      listVariables: (overrides) => [
        ...new Set([
          ...variables,
          ...listUsed(overrides.map((at) => settings.overrides?.[at] ?? {})),
        ]),
      ],
      render: (rendering) => items.flatMap((item) => item(rendering)),
    }
  }

  hold(manifest: Manifest): Rendered {
    const { apiVersion, kind, metadata } = manifest
    const json = sortedJson({ ...manifest, metadata: { ...metadata, namespace: undefined } })
    let body = this.#bodies.get(json)
    if (!body) {
      this.take(json.length)
      body = {
        id: this.#bodies.size,
        apiVersion,
        kind,
        name: metadata.name,
        json,
        hook: readHook(metadata),
        isMarkedToKeep: isMarkedToKeep(metadata),
        defines: listDefinedKinds(manifest),
      }
      this.#bodies.set(json, body)
    }
    return { body, namespace: metadata.namespace || undefined }
  }

  #vary(manifest: Manifest, settings: ReleaseContent): (rendering: Rendering) => Rendered[] {
    const aimed = findAimedAt(manifest, settings)
    const used = findVariables([manifest, aimed.map((at) => settings.overrides?.[at])])
    const known = new Map<string, Rendered[]>()
    return (rendering) => {
      const { overrides, values } = rendering
      const key = sortedJson([
        aimed.filter((at) => overrides.includes(at)),
        [...new Set(used)].map((variable) => values[variable]),
      ])
      const rendered = known.get(key) ?? this.#render(manifest, settings, rendering)
      known.set(key, rendered)
      return rendered
    }
  }

  #render(manifest: Manifest, settings: ReleaseContent, rendering: Rendering): Rendered[] {
    const rendered = render(manifest, settings, rendering)
    return rendered ? [this.hold(rendered)] : []
  }

  /** Counts memory that the comparison holds. Throws if that is too much. */
  take(bytes: number): void {
    this.#room -= bytes
    if (this.#room >= 0) return
    const message = 'the releases are too large to compare here; use headroom diff'
    throw new Failure('rejected', message, { code: 'TooCostly' })
  }
}

export function toManifest({ body, namespace }: Rendered): Manifest {
  const manifest = parseExactJson(body.json) as Manifest
  return { ...manifest, metadata: { ...manifest.metadata, namespace } }
}
