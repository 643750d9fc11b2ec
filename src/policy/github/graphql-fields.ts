import type { FieldNode } from 'graphql/language/index.js';
import { isObject } from '../api/json.ts';
import { type Refusal, refuse } from '../verdict.ts';
import { type Access, checkRepository, type Need, repositoryName } from './access.ts';
import { checkSearch } from './search.ts';
import type { Subject } from './subjects.ts';

/** Each with the member of its input that names what it changes. Reviews are left out: an approval can set off a merge. */
const MUTATIONS = new Map(
  Object.entries({
    createPullRequest: 'repositoryId',
    updatePullRequest: 'pullRequestId',
    closePullRequest: 'pullRequestId',
    reopenPullRequest: 'pullRequestId',
    markPullRequestReadyForReview: 'pullRequestId',
    convertPullRequestToDraft: 'pullRequestId',
    requestReviews: 'pullRequestId',
    requestReviewsByLogin: 'pullRequestId',
    addPullRequestReviewThreadReply: 'pullRequestReviewThreadId',
    createIssue: 'repositoryId',
    updateIssue: 'id',
    closeIssue: 'issueId',
    reopenIssue: 'issueId',
    addComment: 'subjectId',
    updateIssueComment: 'id',
    addLabelsToLabelable: 'labelableId',
    removeLabelsFromLabelable: 'labelableId',
    addAssigneesToAssignable: 'assignableId',
    removeAssigneesFromAssignable: 'assignableId',
    replaceActorsForAssignable: 'assignableId',
  }),
);
const ABOUT_THE_API = ['__typename', '__type', '__schema', 'rateLimit'];
const ACCOUNTS = ['viewer', 'user', 'organization', 'repositoryOwner'];
/** The other members of an input that name something which the mutation links to, or takes commits from. */
const LINKED: Record<string, Need> = { parentIssueId: 'write', duplicateIssueId: 'read', headRepositoryId: 'read' };

/** A refusal, or what must still be traced to a listed repository. */
export type FieldVerdict = Refusal | Subject[] | undefined;

export function checkMutation(name: string, { input }: Record<string, unknown>): FieldVerdict {
  const member = MUTATIONS.get(name);
  if (!member)
    return refuse('github-api', `${name} is not among the writes to pull requests and issues that get the token`);
  const given = isObject(input) ? input : {};
  const linked = Object.entries(LINKED).flatMap(([key, need]) => (given[key] ? { id: given[key], need } : []));
  return subjectsOf([{ id: given[member], need: 'write' }, ...linked]);
}

/** For a field at the top of a query. */
export function checkQuery(field: FieldNode, values: Record<string, unknown>, access: Access): FieldVerdict {
  const name = field.name.value;
  const text = (key: string) => (typeof values[key] === 'string' ? values[key] : '');
  if (isAboutTheApi(field) || (ACCOUNTS.includes(name) && isShallow(field))) return undefined;
  if (name === 'node' || name === 'nodes')
    return subjectsOf([values[name === 'node' ? 'id' : 'ids']].flat().map((id) => ({ id, need: 'read' })));
  // `repo:` does not hold a search for accounts.
  if (name === 'search' && /^(ISSUE|DISCUSSION)/.test(text('type'))) return checkSearch(text('query'), access);
  const repository = name === 'repository' && repositoryName(`${text('owner')}/${text('name')}`);
  if (repository) return checkRepository(repository, 'read', access);
  return refuse('github-api', `its field ${name} is not held to a listed repository`);
}

/** Whether a field at the top is about GitHub's API, from which no link leads to a repository. */
export function isAboutTheApi({ name }: FieldNode): boolean {
  return ABOUT_THE_API.includes(name.value);
}

function subjectsOf(named: { id: unknown; need: Need }[]): FieldVerdict {
  if (named.every((one): one is Subject => typeof one.id === 'string')) return named;
  return refuse('github-api', 'it does not give the id of what it is about');
}

function isShallow({ selectionSet }: FieldNode): boolean {
  return selectionSet?.selections.every((node) => node.kind === 'Field' && !node.selectionSet) ?? true;
}
