import { INSIDE } from '../policy/inside.ts';
import { HOOK_REFUSES, HOOK_SECONDS } from '../protocol/hook.ts';
import { guestCommand } from './guest-command.ts';

/** As both agents' managed settings take it: before every tool. */
export const HOOK = { type: 'command', command: `/bin/sh ${INSIDE.hook}`, timeout: HOOK_SECONDS.agent };

/** An agent goes ahead unless its hook exits with 2, and Codex wants a reason as well, so every failure ends that way. */
export function hookScript(node: string): string {
  return `${guestCommand(node, 'guest.cjs')} hook "$LEA_RUN_ID" && exit 0
[ $? = ${HOOK_REFUSES} ] || echo 'lea refused this call. Its hook failed.' >&2
exit 2
`;
}
