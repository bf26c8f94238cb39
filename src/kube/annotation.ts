/** The one way in which Headroom keeps JSON in an annotation. */
import * as z from 'zod'
import { describeIssues, Failure, rejected } from './errors.ts'
import { canonicalJson, parseJson } from './json.ts'
import type { Metadata } from './object.ts'

/** The newest format that this release reads. A value that names none is in format 1. */
const FORMAT = 1
const versionedSchema = z.object({ format: z.int().default(1) })

type Annotated = Pick<Metadata, 'annotations'>

export class AnnotationCodec<Schema extends z.ZodType> {
  readonly key: string
  readonly #schema: Schema

  constructor(key: string, schema: Schema) {
    this.key = key
    this.#schema = schema
  }

  /** Undefined if the annotation is absent, and a failure if it is not one that we can have written. */
  read({ annotations }: Annotated): z.output<Schema> | Failure | undefined {
    const text = annotations?.[this.key]
    if (text === undefined) return undefined
    const value = parseJson(text)
    const format = versionedSchema.safeParse(value).data?.format
    if (format === undefined) return rejected(`annotation ${this.key}: is not a JSON object`)
    if (format > FORMAT)
      return rejected(`annotation ${this.key}: is in format ${format}, of a newer Headroom`)
    const { data, error } = this.#schema.safeParse(value)
    return error ? rejected(`annotation ${this.key}: ${describeIssues(error)}`) : data
  }

  /** For a note that is written afresh whenever it is missing, so that losing it does no harm. */
  readOrDiscard(metadata: Annotated): z.output<Schema> | undefined {
    const value = this.read(metadata)
    return value instanceof Failure ? undefined : value
  }

  /** Equal values give equal text, so an annotation that would not change is not written again. */
  encode(value: z.input<Schema>): string {
    return canonicalJson(value)
  }
}
