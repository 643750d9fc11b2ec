import { isRead } from '../request-rules.ts';
import { spellPath } from '../url-paths.ts';
import { type Refusal, refuse } from '../verdict.ts';
import { type Access, checkRepository, checkSignedIn, repositoryName } from './access.ts';
import { checkSearch } from './search.ts';

const ACCOUNT_READS = ['/', '/user', '/rate_limit', '/meta'];

/** Below /repos/OWNER/REPO. Reviews are left out, since an approval can set off a merge. */
const WRITES = [
  /^POST \/(pulls|issues)$/,
  /^PATCH \/(pulls|issues)\/(comments\/)?\d+$/,
  /^POST \/pulls\/\d+\/(comments|comments\/\d+\/replies|requested_reviewers)$/,
  /^POST \/issues\/\d+\/(comments|labels|assignees)$/,
  /^DELETE \/pulls\/\d+\/requested_reviewers$/,
  /^DELETE \/issues\/\d+\/(labels\/[^/]+|assignees)$/,
];

/** These reads answer with whole issues of other repositories, or with those repositories. */
const LINKS = /^\/(forks|commits\/.+\/pulls|issues\/[^/]+\/(timeline|parent|sub_issues|dependencies))\b/i;

/** Why the token may not be added to a call of the REST API. */
export function checkRest(method: string, url: string, access: Access): Refusal | undefined {
  const [, path = '', query = ''] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
  if (!isPlain(path)) return refuse('github-api', 'its path could be read in more than one way');
  const [, written = '', rest = ''] = /^\/repos\/([^/]+\/[^/]+)(.*)$/.exec(path) ?? [];
  const repository = repositoryName(written);

  if (!isRead(method)) {
    // A label is the one name in these paths, and an encoded slash in it could lead to another.
    const isListed = !/%(25)*2f/i.test(rest) && WRITES.some((write) => write.test(`${method} ${rest}`));
    if (repository && isListed) return checkRepository(repository, 'write', access);
    return refuse('github-api', 'the token is added only to reads, and to some writes to pull requests and issues');
  }
  if (LINKS.test(spellPath(rest))) return refuse('github-api', 'its answer could lead beyond the listed repositories');
  if (repository) return checkRepository(repository, 'read', access);
  if (ACCOUNT_READS.includes(path)) return checkSignedIn(access);
  if (/^\/search\/(issues|code|commits)$/.test(path)) return checkSearch(searchOf(query), access);
  return refuse('github-api', 'its path names no repository as /repos/OWNER/REPO');
}

/** No dot segment, however often it is encoded, and nothing that a server might take for a separator. */
function isPlain(path: string): boolean {
  const decoded = path.replace(/%(25)*2e/gi, '.').replace(/%(25)*(2f|5c)/gi, '/');
  return /^\/[!-~]*$/.test(path) && !/[\\#;]|\/\/|\/\.\.?(\/|$)|%(25)*[01]/.test(decoded);
}

/** Servers differ on which of two values counts, and on whether `;` divides them. */
function searchOf(query: string): string {
  const values = [...new URLSearchParams(query)].filter(([name]) => /^\W*q\b/.test(name));
  return values.length === 1 && !/[;#]/.test(query) ? (values[0]?.[1] ?? '') : '';
}
