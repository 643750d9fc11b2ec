import { breadthWarning } from '../../config/breadth.ts';
import { type Decision, decideAllow } from '../../config/list-changes.ts';
import { LeaError } from '../../errors.ts';
import type { LogEvent } from '../../protocol/events.ts';
import { recordOf } from '../../sandbox/record.ts';
import { applyEverywhere } from '../../sandbox/refresh.ts';
import type { Caller } from '../../sandbox/target.ts';
import { saveChange } from './change.ts';
import { parseEntryOrRule, parseRemedy } from './remedy.ts';

/** The host or rule that one click or key may allow. `--write`, internal hosts, SSH and ports take a typed command. */
export function allowableEntry({ fix }: Pick<LogEvent, 'fix'>): string | undefined {
  const remedy = parseRemedy(fix);
  return remedy?.list === 'rules' || (remedy?.list === 'allow' && !remedy.write) ? remedy.entry : undefined;
}

/** `lea egress allow --here`, for the workspace of the sandbox that was refused. Gives what the user should know. */
export async function allowRefused(caller: Caller, sandbox: string, entry: string): Promise<{ warnings: string[] }> {
  const item = parseEntryOrRule(entry);
  if (!item) {
    throw new LeaError(
      `${entry} is not the name of a host, or a rule for one path.`,
      'Use lea egress allow in a terminal.',
      'usage',
    );
  }
  const { place, overrides } = recordOf(caller.paths, sandbox).record;
  const options = {
    workspace: place.workspace,
    here: true,
    ...(overrides.configFile && { config: overrides.configFile }),
  };
  const { caveats } = await saveChange(caller, decideUnlessDenied, [item], options);
  await applyEverywhere(caller.paths, `The change to ${entry}`);
  return { warnings: [...caveats, breadthWarning(entry) ?? []].flat() };
}

/** The refusal may be older than a denial, which only a typed command lifts. */
const decideUnlessDenied: Decision = (saved, items, reach) => {
  const decided = decideAllow(saved, items, reach);
  const [denial] = decided.outcomes.flatMap(({ denials, beatenBy }) => [...denials, ...beatenBy]);
  if (denial === undefined) return decided;
  throw new LeaError(
    `egress.deny has ${denial}, so nothing was allowed.`,
    'To lift that, use lea egress allow in a terminal.',
  );
};
