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
const ELSEWHERE =
  /^(\w*[rR]epositories\w*|watching|forks|gists?|gistComments|pinn(ed|able)Items|itemShowcase|contributionsCollection|tempCloneToken)$/;

/** A refusal, or what must still be traced to a listed repository. */
export type FieldVerdict = Refusal | Subject[] | undefined;

export function checkMutation(name: string, { input }: Record<string, unknown>): FieldVerdict {
  const member = MUTATIONS.get(name);
  if (member) return subjectsOf([isObject(input) ? input[member] : undefined], 'write');
  return refuse('github-api', `${name} is not among the writes to pull requests and issues that get the token`);
}

/** For a field at the top of a query. */
export function checkQuery(field: FieldNode, values: Record<string, unknown>, access: Access): FieldVerdict {
  const name = field.name.value;
  const text = (key: string) => (typeof values[key] === 'string' ? values[key] : '');
  if (ABOUT_THE_API.includes(name) || (ACCOUNTS.includes(name) && isShallow(field))) return undefined;
  if (name === 'node' || name === 'nodes') return subjectsOf([values[name === 'node' ? 'id' : 'ids']].flat(), 'read');
  if (name === 'search') return checkSearch(text('query'), access);
  const repository = name === 'repository' && repositoryName(`${text('owner')}/${text('name')}`);
  if (repository) return checkRepository(repository, 'read', access);
  return refuse('github-api', `its field ${name} is not held to a listed repository`);
}

/** The direct ways from a repository or its owner to others, at any depth. An owner's `repository` takes only a name. */
export function leadsElsewhere({ name, arguments: given = [] }: FieldNode): boolean {
  if (name.value !== 'repository') return ELSEWHERE.test(name.value);
  return given.length > 0 && !given.some((argument) => argument.name.value === 'owner');
}

function subjectsOf(ids: unknown[], need: Need): FieldVerdict {
  if (ids.every((id) => typeof id === 'string')) return ids.map((id) => ({ id, need }));
  return refuse('github-api', 'it does not give the id of what it is about');
}

function isShallow({ selectionSet }: FieldNode): boolean {
  return selectionSet?.selections.every((node) => node.kind === 'Field' && !node.selectionSet) ?? true;
}
