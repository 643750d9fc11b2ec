import { hasImage } from '../../config/names.ts';
import type { Environment } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import { programChoices } from '../../policy/programs.ts';
import { FALLBACK_TERMINAL, isCommonTerminal, isTerminalName } from '../../policy/terminfo.ts';
import { everWritable } from '../../sandbox/record.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { digest } from '../../system/digest.ts';
import type { Integration } from '../integrations.ts';
import { findTerminfo } from './terminfo.ts';
import { zoneName } from './time-zone.ts';

/** What programs at the user's terminal look up: its description, the time zone, an editor and a pager. */
export const terminal: Integration = {
  variables: (caller, launch, _policy, admitted) => ({
    ...(!admitted.TERMINFO && describeTerminal(caller, launch, admitted.TERM)),
    ...(admitted.TZ === undefined && timeZone(caller, launch)),
    LEA_PROGRAMS: programChoices(caller.env).join('\n'),
  }),
};

/** The run's supervisor writes `LEA_TERMINFO` to a file under `TERMINFO`. */
function describeTerminal({ env, paths }: Caller, launch: Launch, chosen: string | undefined): Environment {
  const name = chosen ?? env.TERM;
  if (!name) return {};
  const host = { env, home: paths.home, hostile: () => everWritable(paths, launch) };
  const entry = isTerminalName(name) ? findTerminfo(name, host) : undefined;
  if (entry) return { TERMINFO: `${INSIDE.run}/terminfo/${digest(entry)}`, LEA_TERMINFO: entry.toString('hex') };
  return chosen || isCommonTerminal(name) ? {} : { TERM: FALLBACK_TERMINAL };
}

function timeZone({ env }: Caller, { choice }: Launch): Environment {
  // Without an image, /etc/localtime is the host's.
  if (env.TZ === undefined && !hasImage(choice.name)) return {};
  const name = zoneName(env.TZ);
  return name === undefined ? {} : { TZ: name };
}
