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
  ['{ search(query: "repo:acme/docs is:pr") { issueCount } }', {}, 'passes'],
  ['mutation { mergePullRequest: addComment(input: { subjectId: "1" }) { clientMutationId } }', {}, 'passes'],
  ['{ ...A } fragment A on Query { ...A __typename }', {}, 'passes'],
  [BY_VARIABLE, { n: 'shop' }, 'passes'],
  [BY_VARIABLE, {}, 'acme/secret is not in'],
  [BY_VARIABLE, '{"n":"shop"}', 'can read'],
  ['{ viewer: repository(owner: "acme", name: "secret") { id } }', {}, 'acme/secret is not in'],
  ['{ repository(owner: "acme", name: "secret", name: "shop") { id } }', {}, 'can read'],
  ['{ viewer { issues { totalCount } } }', {}, 'viewer is not held'],
  ['{ resource(url: "/acme/secret") { url } }', {}, 'resource is not held'],
  ['{ search(query: "password") { issueCount } }', {}, 'a search needs'],
  ['{ node(id: "1") { ... on User { repository(name: "secret") { id } } } }', {}, 'leads beyond'],
  ['{ node(id: "1") { ...A } } fragment A on User { repositories { totalCount } }', {}, 'leads beyond'],
  ['{ repository(owner: "acme", name: "shop") { tempCloneToken } }', {}, 'leads beyond'],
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
