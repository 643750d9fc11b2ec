import { type Refusal, refuse } from '../verdict.ts';
import { type Access, checkRepository, repositoryName } from './access.ts';

// Each of these can take a search beyond the repositories that it names.
const WIDENING = /[\\"()]|\b(OR|NOT)\b/;
// GitHub's older syntax ignores brackets, so there it would act on what stands beside them.
const LOOSE_OPERATOR = /^\([\s(]*OR\b|(\bOR|\bNOT|-)[\s)]*$/;
const MOST_NESTED = 6;
const SCOPE = /\b(repo|org|user|owner):/i;

/** A search gets the token only when `repo:` holds it to listed repositories. */
export function checkSearch(query: string, access: Access): Refusal | undefined {
  const unquoted = withoutGroups(query.replace(/"[^"\\]*"/g, '?'));
  const scopes = unquoted.split(' ').filter((word) => SCOPE.test(word));
  const names = scopes.flatMap((word) => (word.startsWith('repo:') && repositoryName(word.slice(5))) || []);
  if (WIDENING.test(unquoted) || names.length === 0 || names.length < scopes.length)
    return refuse('github-api', 'a search needs repo:OWNER/REPO, no other scope, and OR and NOT only in brackets');
  return names.map((name) => checkRepository(name, 'read', access)).find(Boolean);
}

/** gh brackets the keywords, and a choice of repositories. Neither can widen the search that it is a part of. */
function withoutGroups(query: string): string {
  let text = query.replace(/(?<=^| )\((repo:[^\s()]+(?: OR repo:[^\s()]+)*)\)(?= |$)/g, (_group, choice: string) =>
    choice.replaceAll(' OR ', ' '),
  );
  for (let depth = 0; depth < MOST_NESTED; depth++)
    text = text.replace(/\([^()"\\]*\)/g, (group) => (SCOPE.test(group) || LOOSE_OPERATOR.test(group) ? group : '?'));
  return text;
}
