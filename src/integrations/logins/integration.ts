import { existsSync } from 'node:fs';
import type { Account } from '../../policy/requests/vendors.ts';
import { isYes } from '../../policy/text.ts';
import { workspaceHome } from '../../sandbox/identity.ts';
import type { Caller } from '../../sandbox/target.ts';
import { auditOrWarn, policyChange } from '../../supervision/audit/record.ts';
import type { Integration } from '../integrations.ts';
import { adoptLogins, confirmedFor, saveAnswer, unanswered } from './accounts.ts';

export const logins: Integration = {
  /** Asks, once for an account and only on a terminal, about the logins that have been made inside. */
  async prepare(caller, { files, place }) {
    // Before it is copied: in a copy, a run may have planted a login by then.
    const home = workspaceHome(caller.paths, place);
    if (place.task === undefined || existsSync(home.home)) adoptLogins(home);
    for (const account of unanswered(caller.paths, [files], [home])) {
      const reply = await caller.ask?.(questionAbout(account));
      if (reply !== undefined) await answerFor(caller, account, isYes(reply));
    }
    return undefined;
  },

  policy: (policy, { paths, place }) => ({
    ...policy,
    isTask: place.task !== undefined,
    accounts: confirmedFor(paths, workspaceHome(paths, place)).map(({ vendor, id }) => ({ vendor, id })),
  }),
};

export function questionAbout(account: Account): string {
  return `a sandbox has logged in to ${describeAccount(account)}. Its owner would see your code. Is it yours? [y/N] `;
}

/** A stranger may have chosen the address, so a letter that only looks like another is spelt out. */
export function describeAccount({ vendor, name }: Account): string {
  return `${vendor} as ${name.replace(/[^!-~]/gu, (letter) => `\\u{${letter.codePointAt(0)?.toString(16)}}`)}`;
}

export async function answerFor(caller: Caller, account: Account, confirmed: boolean): Promise<void> {
  await saveAnswer(caller.paths, account, confirmed);
  await auditOrWarn(caller, policyChange(`${confirmed ? 'confirm' : 'refuse'} ${describeAccount(account)}`, 'logins'));
}
