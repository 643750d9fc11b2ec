import { relative } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { plainText, some } from '../../policy/text.ts';
import type { Layout } from '../../workspace/git/layout.ts';
import type { HeldChange } from '../../workspace/held/store.ts';
import { isSame } from '../../workspace/held/trees.ts';
import type { Findings } from './checkout.ts';
import type { CheckoutRules } from './rules.ts';

/** The checkout as a run finds it. */
export interface Guarded extends Findings {
  rules: CheckoutRules;
  layout: Layout;
}

/** Where the checkout is not as a user would expect inside. */
export function checkoutShortfalls({ rules, layout, exposed, oversized, changes }: Guarded): string[] {
  const { workspace, git, substitutes } = rules;
  const tracked = exposed.filter(({ why }) => why === 'tracked').map(({ name }) => name);
  const directories = exposed.filter(({ why }) => why === 'directory');
  const why = substitutes ? 'there is no git on the host to carry commits' : 'this backend cannot show a copy';
  const lines = [
    tracked.length > 0 && `${some(tracked)} is not hidden, since git tracks it`,
    exposed.some(({ why }) => why === 'unlisted') &&
      '.env is not hidden, since your workspace.hide leaves it out. To keep the defaults, write hide: { add: [...] }; if you mean it, add "!.env"',
    ...directories.map(
      ({ name }) => `${name} is not hidden, since only a link to it is listed; put ${name} in workspace.hide`,
    ),
    oversized.length > 0 && `${some(oversized)} is read-only inside, since it is too large to hold`,
    layout.repositories.length > 0 && !(git && substitutes) && `git cannot commit inside, since ${why}`,
    ...layout.refused.map(({ path, why }) => `git cannot use ${shown(workspace, path)} inside: ${why}`),
    changes.length > 0 && `waiting for lea accept: ${namesOf(workspace, changes)}`,
  ];
  return lines.flatMap((line) => (line ? plainText(line) : []));
}

export function newChanges(before: Pick<Findings, 'changes'>, now: Findings): HeldChange[] {
  const earlier = new Map(before.changes.map((change) => [change.path, change]));
  return now.changes.filter(({ path, after }) => !earlier.has(path) || !isSame(earlier.get(path)?.after, after));
}

/** What has been hidden and held since `before`. */
export function heldLines(workspace: string, before: Pick<Findings, 'hidden' | 'changes'>, now: Findings): string[] {
  const hidden = now.hidden.filter((name) => !before.hidden.includes(name));
  const held = newChanges(before, now);
  return [
    ...(hidden.length > 0
      ? [`${some(hidden)} appeared during this run, so lea hid that from it; see workspace.hide`]
      : []),
    ...now.overfull.map((name) => `the sandbox's ${plainText(name)} is too large to compare, so it cannot be accepted`),
    ...(held.length > 0
      ? [
          `held, since your git, editor or agents would act on it: ${namesOf(workspace, held)}\nTo see it and take it: lea accept`,
        ]
      : []),
  ];
}

export function behindLines(workspace: string, behind: HeldChange[]): string[] {
  const line = `git has moved on, but your ${namesOf(workspace, behind)} has not; until you accept, git commit -a would undo that`;
  return behind.length > 0 ? [line] : [];
}

export function shown(workspace: string, path: string): string {
  return isWithin(path, workspace) ? relative(workspace, path) : path;
}

function namesOf(workspace: string, changes: HeldChange[]): string {
  return some(changes.map(({ path }) => shown(workspace, path)));
}
