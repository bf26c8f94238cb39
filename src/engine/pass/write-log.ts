/** Sends one object's writes in one pass, and remembers those that fail. */
import { describeWrite } from '../../kube/write.ts'
import type { FailedWrite } from '../contract/writes.ts'
import type { Outcome, OutgoingWrite } from '../writer.ts'
import type { PassContext } from './context.ts'

export class WriteLog {
  readonly failed = new Map<string, FailedWrite>()
  hasLeaseFailed = false
  landed = 0
  readonly #pass: PassContext
  #sent = 0

  constructor(pass: PassContext) {
    this.#pass = pass
  }

  async send(write: OutgoingWrite): Promise<Outcome> {
    const outcome = await this.#pass.writer.send(write)
    this.#sent++
    if (outcome.result === 'landed') this.landed++
    if (outcome.result === 'refused') {
      this.failed.set(describeWrite(write), { write, failure: outcome.failure })
      this.#pass.log(describeWrite(write), outcome.message)
    }
    return outcome
  }

  async sendLease(write: OutgoingWrite): Promise<Outcome> {
    const outcome = await this.send(write)
    this.hasLeaseFailed ||= outcome.result === 'refused'
    return outcome
  }

  mark(): { sent: number; failed: number } {
    return { sent: this.#sent, failed: this.failed.size }
  }

  haveAllFailedSince({ sent, failed }: { sent: number; failed: number }): boolean {
    return this.#sent > sent && this.#sent - sent === this.failed.size - failed
  }
}
