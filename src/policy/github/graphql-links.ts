import type { FieldNode } from 'graphql/language/index.js';

/*
 * How far a query may go from a listed repository. The proxy has no schema, so this goes by names: a field that has a
 * selection must be named here. Before adding one to WITHIN, look it up on every type that WITHIN already reaches.
 */

/** Where a selection stands: within the repository, or beyond a link, where only these fields can be had. */
export type Reach = 'within' | ReadonlySet<string>;

const words = (text: string) => text.trim().split(/\s+/);

const PAGES = 'nodes edges node pageInfo';

/** What these lead to belongs to the same repository, or to none. */
const WITHIN = new Set(
  words(`${PAGES}
    issue issues issueOrPullRequest pullRequest pullRequests pinnedIssues subIssuesSummary issueDependenciesSummary
    comment comments commentEdge issueComment replies replyTo answer discussion discussions discussionCategories category
    reviews latestReviews latestOpinionatedReviews reviewThreads reviewRequests pullRequestReview autoMergeRequest files
    label labels milestone milestones reactions reactionGroups
    commit commits originalCommit mergeCommit potentialMergeCommit parents history
    ref refs baseRef defaultBranchRef branchProtectionRule target object tree entries file blame ranges
    statusCheckRollup status contexts checkRunCountsByState statusContextCountsByState
    checkSuite checkSuites checkRuns annotations steps workflowRun workflow
    release releases latestRelease releaseAssets tagCommit
    codeOfConduct contactLinks fundingLinks issueTemplates pullRequestTemplates licenseInfo languages primaryLanguage
    repositoryTopics`),
);

/** What names a thing, and the steps to what it belongs to. No list of an account's or a repository's is among them. */
const NAMES = `${PAGES} totalCount cursor hasNextPage hasPreviousPage startCursor endCursor __typename
  id databaseId login name nameWithOwner slug number state url resourcePath owner organization repository user`;

/** The links that can leave the repository, by what can be had beyond them beside NAMES. */
const LINKS = new Map(
  Object.entries({
    [`author authors committer editor actor user users owner mergedBy enabledBy resolvedBy answerChosenBy app creator
      assignees assignedActors assignableUsers mentionableUsers suggestedActors participants collaborators watchers
      requestedReviewer suggestedReviewerActors headRepositoryOwner`]: 'email date avatarUrl reviewer isAuthor',
    // No title: by writing "Closes OWNER/REPO#1", a run could link to any issue.
    'closingIssuesReferences closedByPullRequestsReferences associatedPullRequests': '',
    'repository baseRepository headRepository templateRepository topic': '',
    'headRef linkedBranches': 'ref target oid',
    compare: 'aheadBy behindBy status',
    'subIssues blockedBy blocking': 'title',
    // An issue's, or a fork's, of which gh must know whether it takes a pull request.
    parent: `title description sshUrl isPrivate hasIssuesEnabled hasWikiEnabled viewerPermission defaultBranchRef
      mergeCommitAllowed rebaseMergeAllowed squashMergeAllowed`,
    // The rest are an organization's.
    'issueType issueTypes': 'description color',
    'projects projectsV2 projectCards projectItems': 'title body closed project column fieldValueByName optionId',
    rulesets: 'target enforcement source rules',
  }).flatMap(([links, more]) => {
    const reach = new Set(words(`${NAMES} ${more}`));
    return words(links).map((link) => [link, reach] as const);
  }),
);

const TAKING_ARGUMENTS = ['avatarUrl', 'fieldValueByName', 'rules'];

/** One is a credential, and GitHub writes into the others the titles of what a text refers to. */
const TELLING = /^tempCloneToken$|HTML$/;

/** The reach of a field's own selection, or undefined if the field may not be asked for. */
export function follow({ name: { value: name }, selectionSet, arguments: given }: FieldNode, from: Reach) {
  // With an argument, an owner's `repository` or `project` is any that it has.
  const looksUp = given?.length && !TAKING_ARGUMENTS.includes(name);
  if (from !== 'within') return from.has(name) && !looksUp ? from : undefined;
  if (!selectionSet) return TELLING.test(name) ? undefined : from;
  return WITHIN.has(name) ? from : LINKS.get(name);
}
