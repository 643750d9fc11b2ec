import { isWithin } from '../../policy/paths.ts';
import { isGit } from './coverage.ts';

const MAX_LINKS = 40;

/**
 * Whether a link would lead out of the workspace, or into a git directory. `targetOf` gives the links that are to be
 * there. Going up after going down is refused too, since a later link could change where that ends.
 */
export function leadsOut(workspace: string, link: string, targetOf: (path: string) => string | undefined): boolean {
  if (/(^|\/)(?!\.\.?\/)[^/]+\/+(\.\/+)*\.\.(\/|$)/.test(targetOf(link) ?? '')) return true;
  const reached: string[] = [];
  const remaining = link.split('/');
  for (let links = 0, name = remaining.shift(); name !== undefined; name = remaining.shift()) {
    if (name === '' || name === '.') continue;
    if (isGit(name) || (name === '..' && reached.pop() === undefined)) return true;
    if (name === '..') continue;
    const target = targetOf([...reached, name].join('/'));
    if (target === undefined) {
      reached.push(name);
      continue;
    }
    const isAbsolute = target.startsWith('/');
    if (++links > MAX_LINKS || (isAbsolute && !isWithin(target, workspace))) return true;
    if (isAbsolute) reached.length = 0;
    remaining.unshift(...target.slice(isAbsolute ? workspace.length : 0).split('/'));
  }
  return false;
}
