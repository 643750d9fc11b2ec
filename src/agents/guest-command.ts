import { INSIDE } from '../policy/inside.ts';
import { shellWord } from '../policy/text.ts';
import { SYSTEM_PATH } from '../system/programs.ts';

/** Shell words that start a program of the guest, with no environment: the project can set PATH and NODE_OPTIONS. */
export function guestCommand(node: string, program: string): string {
  return `/usr/bin/env -i PATH=${SYSTEM_PATH} ${shellWord(node)} ${INSIDE.guest}/${program}`;
}
