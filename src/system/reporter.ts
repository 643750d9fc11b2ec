/** How the layers below the command line speak to the user. */
export interface Reporter {
  /** Worth knowing; `--quiet` drops it. */
  note(text: string): void;
  warn(text: string): void;
}

/** A spread would call the getters, and the one for a caller's directory throws once that is gone. */
export function withReporter<T extends { report: Reporter }>(caller: T, report: Reporter): T {
  return Object.assign(Object.defineProperties({} as T, Object.getOwnPropertyDescriptors(caller)), { report });
}
