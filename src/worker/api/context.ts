/** What a handler finds on its request's context. */
import type { Env, Secrets } from '../env.ts'

export type AppEnv = { Bindings: Env; Variables: { secrets: Secrets } }
