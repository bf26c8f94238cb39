/** Prints text that came from a cluster or a file without letting it control the terminal. */

/** Replaces control characters, such as the start of an escape sequence, with spaces. Newlines stay. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, ' ')
}

export function printProblems(problems: string[]): void {
  for (const problem of problems) console.error(`headroom: ${printable(problem)}`)
}
