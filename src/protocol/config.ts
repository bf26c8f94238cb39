/** The schema of `headroom.json`: the list of clusters, and the settings that hold for all of them. */
import * as z from 'zod'
import { controllerName, dnsLabel } from './names.ts'
import { NOTIFY_EVENTS } from './notification.ts'

const secretName = z
  .string()
  .regex(/^[A-Z][A-Z0-9_]*$/, 'must be the name of a Worker secret, not its value')

/** What a cluster accepts from its hub. Absent lists mean the defaults. */
export const fleetAccessSchema = z.strictObject({
  kinds: z.array(z.string().min(1)).optional(),
  namespaces: z
    .array(
      z
        .string()
        .regex(/^!?[-a-z0-9]*\*?$/, 'must be a namespace, perhaps ending in *')
        .min(1),
    )
    .optional(),
})
export type FleetAccess = z.infer<typeof fleetAccessSchema>

export const addressSchema = z
  .url({ protocol: /^https?$/, error: 'must be an http or https address' })
  .refine((url) => !/[?#@]/.test(url), 'must have no credentials, query or fragment')
  .refine(
    (url) => !url.includes('.SUBDOMAIN.'),
    "must have your account's subdomain in place of SUBDOMAIN",
  )
  .transform((url) => url.replace(/\/+$/, ''))

export const clusterSchema = z.strictObject({
  name: dnsLabel,
  /** Its proxy dials the Worker, so the cluster needs no `url`. */
  connect: z.boolean().optional(),
  /** With `connect`: the uid of its `kube-system` namespace. No other cluster may then take its name. */
  uid: z.string().min(1).max(128).optional(),
  /** Where the cluster's Kubernetes paths are served: `https://host/clusters/NAME` on our proxy. */
  url: addressSchema.optional(),
  labels: z.record(z.string(), z.string()).default({}),
  /** What a release with `substitute` gets for `${cluster.vars.KEY}`. */
  vars: z
    .record(
      z.string().regex(/^[-\w.]+$/, 'must be letters, digits, _, - and .'),
      z.string().max(4096),
    )
    .optional(),
  /** The controllers that may write to upstream projects' kinds here. The others only observe. */
  manage: z.array(controllerName).default([]),
  /** The one cluster whose FleetRollouts this one accepts. */
  hub: dnsLabel.optional(),
  fleet: fleetAccessSchema.default({}),
  /** Raise it to revoke this cluster's token. */
  epoch: z.int().min(0).default(0),
  /** For someone else's proxy: the secret that holds its bearer token. */
  bearerTokenSecret: secretName.optional(),
  /** For a proxy behind Cloudflare Access: the secrets that hold a service token. */
  access: z.strictObject({ clientIdSecret: secretName, clientSecretSecret: secretName }).optional(),
})
export type Cluster = z.infer<typeof clusterSchema>

/** A name or an address, and perhaps a port. */
export const REGISTRY_HOST = /^(?:[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?|\[[0-9a-f:]+\])(?::\d{1,5})?$/

const registrySchema = z.strictObject({
  host: z
    .string()
    .toLowerCase()
    .refine(
      (host) => REGISTRY_HOST.test(host) && URL.canParse(`https://${host}`),
      'must be a host and perhaps a port, as in registry.example.com, with no scheme or path',
    ),
  /** The secret that holds its login, as `user:password`. */
  credentialsSecret: secretName.optional(),
})
export type Registry = z.infer<typeof registrySchema>

/** Somebody who is told of rollouts. It is known by the name of its URL's secret. */
const receiverSchema = z
  .strictObject({
    urlSecret: secretName,
    format: z.enum(['slack', 'json']),
    on: z
      .array(z.enum(NOTIFY_EVENTS))
      .min(1)
      .default([...NOTIFY_EVENTS]),
    /** The secret that holds a `whsec_` key. Default: a key that is derived from the Worker's secret. */
    signingSecret: secretName.optional(),
  })
  .refine(({ format, signingSecret }) => format === 'json' || !signingSecret, {
    path: ['signingSecret'],
    error: 'has no use with the format "slack"',
  })
export type Receiver = z.infer<typeof receiverSchema>

const receiversSchema = z
  .array(receiverSchema)
  .max(10)
  .superRefine((receivers, context) => {
    receivers.forEach(({ urlSecret }, index) => {
      if (receivers.findIndex((other) => other.urlSecret === urlSecret) === index) return
      const message = `${urlSecret} is listed twice; give one entry all its events`
      context.addIssue({ code: 'custom', path: [index, 'urlSecret'], message })
    })
  })

const MAX_CLUSTERS = 5000
const FOR_AN_ADDRESS = ['url', 'bearerTokenSecret', 'access'] as const

/** The settings that hold for every cluster. */
export const settingsSchema = z.strictObject({
  /** The Worker's public address, which proxies dial and `doctor` asks. The Worker does not read it. */
  workerUrl: addressSchema.optional(),
  /** Write nothing at all, to any cluster. */
  observe: z.boolean().default(false),
  /** The time between ticks. It must agree with the cron trigger. */
  intervalSeconds: z.number().min(0.1).max(86_400).default(60),
  /** Requests that one invocation may make: 50 on the Free plan, 10,000 on the Paid. */
  subrequests: z.int().min(50).default(10_000),
  /** No template can protect a sandbox from a drain for longer than this. */
  maxDrainDelaySeconds: z.int().min(0).optional(),
  /** The only registries that a FleetRollout's OCI source may name. */
  registries: z
    .array(registrySchema)
    .refine(
      (listed) => new Set(listed.map(({ host }) => host)).size === listed.length,
      'must list each host once',
    )
    .optional(),
  notify: receiversSchema.optional(),
})

export const configSchema = settingsSchema
  .extend({ clusters: z.array(clusterSchema).max(MAX_CLUSTERS) })
  .superRefine(({ clusters }, context) => {
    const names = clusters.map(({ name }) => name)
    clusters.forEach((cluster, index) => {
      const { name, hub, connect } = cluster
      const report = (field: string, message: string): void =>
        context.addIssue({ code: 'custom', path: ['clusters', index, field], message })
      if (names.indexOf(name) < index) report('name', `"${name}" is listed twice`)
      if (hub !== undefined && !names.includes(hub)) report('hub', `no cluster is named "${hub}"`)
      if (!connect && !cluster.url) report('url', 'is needed, unless "connect" is true')
      for (const field of connect ? FOR_AN_ADDRESS : [])
        if (cluster[field]) report(field, 'has no use with "connect": leave one of them out')
    })
  })
export type Config = z.infer<typeof configSchema>

type ClusterInput = z.input<typeof clusterSchema> & ({ url: string } | { connect: boolean })
export type ConfigInput = z.input<typeof settingsSchema> & { clusters: ClusterInput[] }
