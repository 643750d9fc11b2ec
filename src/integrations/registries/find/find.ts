import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { expandHome } from '../../../config/paths.ts';
import { readTextFile } from '../../../config/text-file.ts';
import { LeaError } from '../../../errors.ts';
import type { HostEnvironment } from '../../../policy/environment.ts';
import { isWithin } from '../../../policy/paths.ts';
import { waypoints } from '../../../system/links.ts';
import { findCargo } from './cargo.ts';
import { type Finding, omission, type Sources } from './findings.ts';
import { findNetrc } from './netrc.ts';
import { findNpm } from './npm.ts';
import { findPip } from './pip.ts';
import { findUv } from './uv.ts';
import { findYarn } from './yarn.ts';

export interface Search {
  env: HostEnvironment;
  home: string;
  cwd: string;
  /** What sandboxes can write. A file there could send a token anywhere. */
  hostile: string[];
}

/** The registries and logins in the user's own settings. It runs no program. */
export function findRegistries({ env, home, cwd, hostile }: Search): Finding[] {
  const unread: Finding[] = [];
  const read: Sources['read'] = (named, parse) => {
    const path = resolve(cwd, expandHome(named, home));
    const source = isWithin(path, home) ? `~${path.slice(home.length)}` : path;
    try {
      const holder = hostile.find((directory) => waypoints(path).some((point) => isWithin(point, directory)));
      if (holder && existsSync(path)) unread.push(omission(`${source} is left out: a sandbox can write ${holder}`));
      const text = holder ? undefined : readTextFile(path);
      return text === undefined ? undefined : { source, content: parse(text) };
    } catch (error) {
      unread.push(omission(`${source} is left out: ${whyUnread(error)}`));
      return undefined;
    }
  };
  const sources = { env, home, read };
  const python = [...findPip(sources), ...findUv(sources)];
  const found = [
    ...findNpm(sources),
    ...findYarn(sources),
    ...python,
    ...findNetrc(sources, python),
    ...findCargo(sources),
  ];
  return [...unread, ...found];
}

/** A parser's own message quotes the line, which may hold a token. */
function whyUnread(error: unknown): string {
  if (error instanceof LeaError) return `${error.message} ${error.fix}`;
  const { line, linePos } = error as { line?: number; linePos?: { line: number }[] };
  const at = line ?? linePos?.[0]?.line;
  return `it cannot be parsed${at ? ` at line ${at}` : ''}; mend it and run lea init again`;
}
