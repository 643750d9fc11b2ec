import { quoted } from '../../workspace/git/config-text.ts';
import type { Setting } from './gather.ts';

/** In the format of git's own files, and in the order given, since a later setting beats an earlier one. */
export function formatSettings(settings: Setting[]): string {
  return settings
    .map(({ key, value }) => {
      const [first, last] = [key.indexOf('.'), key.lastIndexOf('.')];
      const subsection = first === last ? '' : ` ${quoted(key.slice(first + 1, last))}`;
      const assignment = value === undefined ? '' : ` = ${quoted(value)}`;
      return `[${key.slice(0, first)}${subsection}]\n\t${key.slice(last + 1)}${assignment}\n`;
    })
    .join('');
}
