/** The `KubeConfig` class of `@kubernetes/client-node`, loaded without the rest of that library. */
import { registerHooks } from 'node:module'
import type * as client from '@kubernetes/client-node'

/**
 * The library's config module takes two helpers from the index of its generated API, and so loads
 * every Kubernetes type: most of a second at each start, and 30 MB that an idle proxy keeps. We use none of
 * that, so the import is pointed at the two helpers' own files. The version is pinned for this reason.
 */
const hooks = registerHooks({
  resolve(specifier, context, next) {
    const { parentURL = '' } = context
    if (specifier !== './gen/index.js' || !parentURL.endsWith('/client-node/dist/config.js'))
      return next(specifier, context)
    const source = ['configuration', 'servers'].map(
      (name) => `export * from ${JSON.stringify(new URL(`gen/${name}.js`, parentURL))}`,
    )
    return {
      url: `data:text/javascript,${encodeURIComponent(source.join('\n'))}`,
      shortCircuit: true,
    }
  },
})

export const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js')
export type KubeConfig = client.KubeConfig

hooks.deregister()
