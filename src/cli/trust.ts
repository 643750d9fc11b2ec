import { breadthWarning } from '../config/breadth.ts';
import { presetHosts } from '../config/entries.ts';
import { PROJECT_FILE } from '../config/trusted.ts';
import { plainText } from '../policy/text.ts';
import type { Caller, SandboxTarget } from '../sandbox/target.ts';
import { saveTrust, type TrustReview } from '../sandbox/trust/review.ts';
import { print, printPatch, printTable } from './output.ts';
import { confirm } from './prompt.ts';

/* What `lea trust` and `lea init` share. */

const EFFECTS: Record<string, (value: string) => string> = {
  'egress.allow': (value) => (presetHosts(value) ? 'may be read' : 'may be sent anything, your code too'),
  'egress.rules': (value) => (/^(read|get|head) /i.test(value) ? 'may be read' : 'may be sent anything there'),
  'egress.deny': () => 'is closed',
  'image.toolchains': () => 'is installed, under Docker',
  'image.packages': () => 'is installed, under Docker',
  'workspace.hide': () => 'is hidden',
  'workspace.hold': () => 'is held',
  publish: () => "opens on this machine's loopback",
};

/** Shows the files, and what they come to, since YAML can say one thing and look like another. */
export async function askToTrust(caller: Caller, target: SandboxTarget, review: TrustReview, yes: boolean) {
  const { changes, entries } = review;
  for (const { path, status, patch } of changes) {
    print(`${status.padEnd(9)} ${plainText(path)}`);
    printPatch(patch.replaceAll('\r\n', '\n'));
    print('');
  }
  const rows = entries.map(({ setting, value, change }) => [
    setting,
    value,
    change === 'add' ? (EFFECTS[setting]?.(value) ?? '') : 'no longer counts',
  ]);
  if (rows.length > 0) printTable(['SETTING', 'ENTRY', 'EFFECT'], rows);
  const opened = entries.filter(({ setting, change }) => setting === 'egress.allow' && change === 'add');
  for (const warning of opened.flatMap(({ value }) => breadthWarning(value) ?? [])) caller.report.warn(warning);
  if (changes.some(({ path }) => path !== PROJECT_FILE)) {
    print("An image is built from these files outside the sandbox, with the engine's network and no allowlist.");
  }
  if (!yes)
    await confirm('trust', 'Nothing new was trusted', 'To hear no more of it, and use none of it: lea trust --revoke');
  await saveTrust(caller, target, review);
  print('Trusted. Hosts apply at once, and the rest from the next launch.');
}
