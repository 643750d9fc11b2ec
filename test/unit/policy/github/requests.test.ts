import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseGitRequest, repositoryOfRemote } from '../../../../src/policy/github/git.ts';
import { decideGraphql } from '../../../../src/policy/github/graphql.ts';
import { checkRest } from '../../../../src/policy/github/rest.ts';
import { checkSubjects } from '../../../../src/policy/github/subjects.ts';

const SHOP = { name: 'acme/shop', writable: true };
const DOCS = { name: 'acme/docs', writable: false };
const ACCESS = { signedIn: true, repositories: [SHOP, DOCS], protectedBranches: [] };

test.each([
  ['POST /Acme/Shop.GIT/git-receive-pack', '/acme/shop.git/git-receive-pack'],
  ['GET /acme/shop/info/refs?service=git-upload-pack', '/acme/shop.git/info/refs?service=git-upload-pack'],
  ['GET /acme/shop/info/refs?service=git-upload-pack&service=git-receive-pack', undefined],
  ['POST /acme/shop/../secret/git-upload-pack', undefined],
  ['POST /acme/../git-upload-pack', undefined],
  ['POST /acme/sh%6fp/git-upload-pack', undefined],
  ['POST /acme/shop.git.git/git-upload-pack', undefined],
  ['POST /acme/shop/git-receive-pack/', undefined],
  ['GET /acme/shop/settings', undefined],
])('git: %s', (line, url) => {
  expect(parseGitRequest(...line.split(' '))?.url).toBe(url);
});

test.each([
  ['https://github.com/Acme/Shop.git/', 'acme/shop'],
  ['git@github.com:acme/shop.git', 'acme/shop'],
  ['ssh://git@github.com:22/acme/shop', 'acme/shop'],
  ['https://github.com.example/acme/shop', undefined],
  ['https://github.com/acme/\x1b[2Kshop', undefined],
])('remote: %j', (url, name) => {
  expect(repositoryOfRemote(url)).toBe(name);
});

test.each([
  ['GET /repos/Acme/Shop/branches/release%2F1', 'token'],
  ['GET /repos/acme/shop/compare/main...topic', 'token'],
  ['GET /repos/acme/docs', 'token'],
  ['GET /user', 'token'],
  ['GET /search/issues?q=repo:acme/shop+label:%22a+b%22', 'token'],
  ['POST /repos/acme/shop/pulls', 'token'],
  ['PATCH /repos/acme/shop/issues/1', 'token'],
  ['GET /repos/acme/shop-2', 'not in github.repositories'],
  ['GET /user/repos', 'names no repository'],
  ['GET /repositories/1/contents', 'names no repository'],
  ['GET /repos/acme/%73ecret', 'names no repository'],
  ['GET /repos/acme/shop/../secret', 'more than one way'],
  ['GET /repos/acme/shop/%2E%2e%2fsecret', 'more than one way'],
  ['GET /repos/acme/shop/%252e%252e/secret', 'more than one way'],
  ['GET /repos/acme/shop/..\\secret', 'more than one way'],
  ['GET /search/issues?q=(+slow+OR+(a+NOT+b)+)+repo:acme/shop+type:issue', 'token'],
  ['GET /search/issues?q=(+slow+)+(repo:acme/shop+OR+repo:acme/docs)', 'token'],
  ['GET /search/issues?q=(repo:acme/shop+OR+repo:acme/secret)', 'not in github.repositories'],
  ['GET /search/issues?q=(repo:acme/shop+OR+password)', 'a search needs'],
  ['GET /search/issues?q=(+a+)+OR+(+b+)+repo:acme/shop', 'a search needs'],
  ['GET /search/issues?q=(+a+NOT+)+repo:acme/shop', 'a search needs'],
  ['GET /search/issues?q=-(repo:acme/shop)', 'a search needs'],
  ['GET /search/code?q=password', 'a search needs'],
  ['GET /search/code?q=repo:acme/shop&q=password', 'a search needs'],
  ['GET /search/code?q=repo:acme/shop+OR+password', 'a search needs'],
  ['GET /search/code?q=repo:acme/shop+org:acme', 'a search needs'],
  ['GET /search/code?q=%22a+repo:acme/shop+b%22', 'a search needs'],
  ['GET /search/code?q=-repo:acme/shop', 'a search needs'],
  ['GET /search/code?q=repo:acme/shop+repo:acme/secret', 'not in github.repositories'],
  ['GET /repos/acme/shop/issues/1/comments', 'token'],
  ['GET /repos/acme/shop/contents/forks', 'token'],
  ['GET /repos/acme/shop/forks', 'lead beyond'],
  ['GET /repos/acme/shop/commits/fix/login/pulls', 'lead beyond'],
  ['GET /repos/acme/shop/issues/1/%74imeline', 'lead beyond'],
  ['GET /repos/acme/shop/issues/1/parent', 'lead beyond'],
  ['GET /repos/acme/shop/issues/1/sub_issues', 'lead beyond'],
  ['GET /repos/acme/shop/issues/1/dependencies/blocked_by', 'lead beyond'],
  ['POST /repos/acme/docs/issues', 'read-only'],
  ['PUT /repos/acme/shop/pulls/1/merge', 'only to reads'],
  ['POST /repos/acme/shop/pulls/1/reviews', 'only to reads'],
  ['POST /repos/acme/shop/merges', 'only to reads'],
  ['PATCH /repos/acme/shop/git/refs/heads/main', 'only to reads'],
  ['PUT /repos/acme/shop/contents/a', 'only to reads'],
  ['POST /graphql?query=x', 'only to reads'],
])('REST: %s', (line, outcome) => {
  expect(checkRest(...line.split(' '), ACCESS)?.reason ?? 'token').toContain(outcome);
});

const BY_VARIABLE = 'query($n: String = "secret") { repository(owner: "acme", name: $n) { id } }';

test.each([
  ['{ repository(owner: "Acme", name: "Shop") { issues { nodes { repository { name } } } } }', {}, 'passes'],
  ['{ viewer { login } __type(name: "Issue") { name } }', {}, 'passes'],
  ['{ search(type: ISSUE, query: "repo:acme/docs is:pr") { issueCount } }', {}, 'passes'],
  ['mutation { mergePullRequest: addComment(input: { subjectId: "1" }) { clientMutationId } }', {}, 'passes'],
  ['{ ...A } fragment A on Query { ...A __typename }', {}, 'passes'],
  [BY_VARIABLE, { n: 'shop' }, 'passes'],
  [BY_VARIABLE, {}, 'acme/secret is not in'],
  [BY_VARIABLE, '{"n":"shop"}', 'can read'],
  ['{ viewer: repository(owner: "acme", name: "secret") { id } }', {}, 'acme/secret is not in'],
  ['{ repository(owner: "acme", name: "secret", name: "shop") { id } }', {}, 'can read'],
  ['{ viewer { issues { totalCount } } }', {}, 'viewer is not held'],
  ['{ resource(url: "/acme/secret") { url } }', {}, 'resource is not held'],
  ['{ search(type: ISSUE, query: "password") { issueCount } }', {}, 'a search needs'],
  ['{ search(type: USER, query: "repo:acme/shop ann") { userCount } }', {}, 'search is not held'],
  ['mutation { addComment(input: { subjectId: "1" }) { subject { id } } }', {}, 'addComment.subject could lead'],
  ['{ node(id: "1") { ...A } } fragment A on User { repositories { totalCount } }', {}, 'lead beyond'],
  ['{ repository(owner: "acme", name: "shop") { tempCloneToken } }', {}, 'lead beyond'],
  ['mutation { addComment: mergePullRequest { id } }', {}, 'mergePullRequest is not among'],
  ['mutation { ... { enablePullRequestAutoMerge { id } } }', {}, 'AutoMerge is not among'],
  ['mutation { ...A } fragment A on Mutation { enqueuePullRequest { id } }', {}, 'enqueuePullRequest is not'],
  ['query A { __typename } mutation B { createCommitOnBranch { id } }', {}, 'createCommitOnBranch is not'],
  ['mutation { addComment(input: { subjectId: "1" }) { id } updateRef { id } }', {}, 'updateRef is not'],
  ['mutation { addComment(input: { body: "x" }) { id } }', {}, 'does not give the id'],
  ['mutation { addComment(input: { subjectId: "1", subjectId: "2" }) { id } }', {}, 'can read'],
  ['subscription { x }', {}, 'subscriptions'],
  ['{ a'.repeat(9000), {}, 'can read'],
])('GraphQL %#', (query, variables, outcome) => {
  expect(decideGraphql(JSON.stringify({ query, variables }), ACCESS).reason ?? 'passes').toContain(outcome);
});

const inShop = (selection: string, fragments = '') => {
  const query = `{ repository(owner: "acme", name: "shop") { ${selection} } } ${fragments}`;
  return decideGraphql(JSON.stringify({ query }), ACCESS).reason ?? 'passes';
};

test.each([
  ['issue { author { login ... on User { name } } }', 'passes'],
  ['parent { name owner { login } }', 'passes'],
  ['pullRequest { reviewThreads { nodes { isResolved comments { nodes { body author { login } } } } } }', 'passes'],
  ['object(expression: "main:a") { ... on Blob { text } }', 'passes'],
  ['issue { author { ... on User { issues { nodes { body } } } } }', 'author.issues'],
  ['issue { author { ... on User { login: pullRequests { totalCount } } } }', 'author.pullRequests'],
  ['parent { object(expression: "main:a") { id } }', 'parent.object'],
  ['parent { defaultBranchRef { target { id } } }', 'defaultBranchRef.target'],
  ['owner { repository(name: "secret") { id } }', 'owner.repository'],
  ['projectsV2 { nodes { items { totalCount } } }', 'nodes.items'],
  ['projectsV2 { nodes { owner { ... on User { project(number: 1) { name } } } } }', 'owner.project'],
  ['pullRequest { headRepository { issues { totalCount } } }', 'headRepository.issues'],
  ['pullRequest { headRef { target { ... on Commit { message } } } }', 'target.message'],
  ['pullRequest { closingIssuesReferences { nodes { title } } }', 'nodes.title'],
  ['issue { subIssues { nodes { body } } }', 'nodes.body'],
  ['issue { linkedBranches { nodes { ref { target { ... on Commit { tree { id } } } } } } }', 'target.tree'],
  ['issue { issueType { issues(repositoryId: "R") { totalCount } } }', 'issueType.issues'],
  ['issue { timelineItems { totalCount } }', 'issue.timelineItems'],
  ['issue { bodyHTML }', 'issue.bodyHTML'],
  ['addedNextYear { id }', 'repository.addedNextYear'],
])('from a listed repository: %s', (selection, outcome) => {
  expect(inShop(selection)).toContain(outcome);
});

test('a fragment that passes within a repository is judged again beyond a link', () => {
  const fragments = 'fragment A on Repository { ...B } fragment B on Repository { issues { totalCount } ...A }';
  expect(inShop('...A', fragments)).toBe('passes');
  expect(inShop('...A parent { ...A }', fragments)).toContain('parent.issues');
});

// What gh 2.102.0 sent to a server that ran GitHub's schema, each query under the first command that made it.
const GH = JSON.parse(readFileSync(new URL('gh-queries.json', import.meta.url), 'utf8'));

test.each(Object.keys(GH))('gh %s gets the token', (command) => {
  const reasons = GH[command].map((request) => decideGraphql(JSON.stringify(request), ACCESS).reason);
  expect(new Set(reasons)).toEqual(new Set([undefined]));
});

test.each([
  ['createIssue', { repositoryId: 'R', parentIssueId: 'X' }, 'write'],
  ['closeIssue', { issueId: 'I', duplicateIssueId: 'X' }, 'read'],
  ['createPullRequest', { repositoryId: 'R', headRepositoryId: 'X' }, 'read'],
])('what %s links to is held to a listed repository too', (name, input, need) => {
  const query = `mutation($input: I) { ${name}(input: $input) { clientMutationId } }`;
  const { subjects } = decideGraphql(JSON.stringify({ query, variables: { input } }), ACCESS);
  expect(subjects).toContainEqual({ id: 'X', need });
});

const COMMENT = 'mutation($in: I) { addComment(input: $in) { id } }';

test.each([
  [COMMENT, { repository: { nameWithOwner: 'Acme/Shop' } }, 'passes'],
  [COMMENT, { repository: { nameWithOwner: 'acme/docs' } }, 'acme/docs is read-only'],
  [COMMENT, null, 'did not say'],
  ['{ nodes(ids: ["X"]) { id } }', { nameWithOwner: 'acme/docs' }, 'passes'],
  ['{ node(id: "X") { id } }', { nameWithOwner: 'acme/secret' }, 'acme/secret is not in'],
  ['{ node(id: "X") { id } }', {}, 'did not say'],
])('an id in %s is held to the repository that GitHub names: %j', (query, node, outcome) => {
  const { subjects } = decideGraphql(JSON.stringify({ query, variables: { in: { subjectId: 'X' } } }), ACCESS);
  expect(subjects).toMatchObject([{ id: 'X' }]);
  expect(checkSubjects(subjects, { data: { nodes: [node] } }, ACCESS)?.reason ?? 'passes').toContain(outcome);
});

test('GitHub gets only the query that was judged', () => {
  const { body } = decideGraphql('{"query":"mutation{deleteRef{id}}","query":"{__typename}#x","id":"1"}', ACCESS);
  expect(JSON.parse(body)).toEqual({ query: '{\n  __typename\n}' });
});
