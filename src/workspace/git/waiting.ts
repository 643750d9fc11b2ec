import { some } from '../../policy/text.ts';
import type { Objection } from './gate.ts';
import type { Round } from './round.ts';

export const THE_INDEX = 'the index';
const MAX_NAMED = 3;

/** Notes what waits for `lea accept`. */
export function withhold(round: Round, what: string, objections: Objection[]): void {
  for (const { absolute, path, mode, id, before } of objections) {
    round.base.waiting.push({ what, path: absolute, name: path, mode, id, before });
  }
}

export function namePaths(workspace: string, paths: string[]): string {
  const names = [...new Set(paths)].map((path) => path.slice(workspace.length + 1));
  return some(names, MAX_NAMED);
}
