/** How the layers below the command line speak to the user. */
export interface Reporter {
  /** Worth knowing; `--quiet` drops it. */
  note(text: string): void;
  warn(text: string): void;
}
