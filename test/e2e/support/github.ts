import { execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { sendJson, startInternet } from './internet.ts';

export const TOKEN = 'ghp_madeUpForTheTests0123456789abcdefghij';
const LOGINS = [`Bearer ${TOKEN}`, `Basic ${btoa(`x-access-token:${TOKEN}`)}`];
const PUBLIC = 'other/public';
export const STORAGE = 'bucket.storage.example';
const GIT_ENV = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null' };

const SHOP = {
  id: 'R_1',
  name: 'shop',
  owner: { login: 'acme' },
  viewerPermission: 'WRITE',
  defaultBranchRef: { name: 'main' },
};
const PULL = { id: 'PR_1', number: 7, state: 'OPEN', url: 'https://github.com/acme/shop/pull/7' };
/** By the name that gh gives the operation. */
const GRAPHQL = {
  RepositoryInfo: { repository: SHOP },
  RepositoryNetwork: { viewer: { login: 'ada' }, repo_000: SHOP },
  PullRequestForBranch: { repository: { pullRequests: { nodes: [] }, defaultBranchRef: { name: 'main' } } },
  PullRequestCreate: { createPullRequest: { pullRequest: PULL } },
  IssueByNumber: {
    repository: { hasIssuesEnabled: true, issue: { __typename: 'Issue', number: 8, title: 'An issue' } },
  },
  IssueSearch: { repository: { hasIssuesEnabled: true }, search: { nodes: [{ number: 9 }] } },
  PullRequestByNumber: { repository: { pullRequest: { ...PULL, mergeStateStatus: 'CLEAN' } } },
};

/** GitHub on the far side: the real `git http-backend` and a scripted API, where the token opens every repository. */
export async function startGitHub() {
  const root = mkdtempSync('/var/tmp/lea-github-');
  const git = (repository: string, ...args: string[]) =>
    execFileSync('git', ['--git-dir', join(root, `${repository}.git`), ...args], { env: GIT_ENV, input: '' })
      .toString()
      .trim();
  for (const name of ['acme/shop', 'acme/secret', PUBLIC]) {
    execFileSync('git', ['init', '-q', '--bare', '-b', 'main', join(root, `${name}.git`)], { env: GIT_ENV });
    const author = ['-c', 'user.name=Owner', '-c', 'user.email=owner@example.com'];
    const commit = (...args: string[]) => git(name, ...author, 'commit-tree', git(name, 'mktree'), ...args);
    git(name, 'update-ref', 'refs/heads/main', commit('-m', 'second', '-p', commit('-m', 'first')));
  }

  const stored = new Map();
  const { seen, config } = await startInternet((call, response) => {
    const { host, url, bytes } = call;
    const { authorization } = call.headers;
    const isKnown = LOGINS.includes(authorization);
    if (host === 'api.github.com') return answerApi(call, response, bytes, isKnown);
    if (host === STORAGE) return response.end(call.method === 'PUT' ? void stored.set(url, bytes) : stored.get(url));
    if (host !== 'github.com') return response.end(`a download from ${host}\n`);
    if (isKnown && url.includes('/info/lfs/')) return sendJson(response, lfsAnswer(JSON.parse(call.body)));
    if (isKnown || (url.startsWith(`/${PUBLIC}`) && !authorization)) return runBackend(root, call, response, bytes);
    response.writeHead(401, { 'www-authenticate': 'Basic realm="GitHub"' }).end();
  });
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  return { git, seen, config, stored };
}

function lfsAnswer({ operation, objects = [] }) {
  const header = { Authorization: 'AWS4-HMAC-SHA256 Credential=made/up, Signature=0123' };
  const actions = ({ oid }) => ({ [operation]: { href: `https://${STORAGE}/${oid}?X-Amz-Signature=4567`, header } });
  return { objects: objects.map((object) => ({ ...object, authenticated: true, actions: actions(object) })) };
}

function answerApi({ url, headers }, response, body: Buffer, isKnown: boolean) {
  const json = (status: number, value: object) => sendJson(response, value, status);
  if (!isKnown && !url.startsWith(`/repos/${PUBLIC}`)) return json(404, { message: 'Not Found' });
  if (url.endsWith('/tarball')) return response.writeHead(302, { location: 'https://codeload.github.com/x' }).end();
  if (url.endsWith('/zip')) return response.writeHead(302, { location: `https://${STORAGE}/artifact?sig=89` }).end();
  if (url.includes('/artifacts')) {
    const artifact = {
      name: 'report',
      archive_download_url: 'https://api.github.com/repos/acme/shop/actions/artifacts/1/zip',
    };
    return json(200, { artifacts: [artifact] });
  }
  if (url.includes('/labels') && !url.includes('page=2'))
    response.setHeader('link', '<https://api.github.com/repositories/1/labels?page=2>; rel="next"');
  if (url !== '/graphql') return json(200, { url, heard: headers.authorization ?? 'nothing' });
  const { query, variables } = JSON.parse(body.toString());
  const operation = /^(?:query|mutation) (\w+)/m.exec(query)?.[1];
  const nodes = variables?.ids?.map((id) => ({
    nameWithOwner: [SHOP.id, PULL.id].includes(id) ? 'acme/shop' : 'acme/secret',
  }));
  json(200, { data: operation === 'LeaSubjects' ? { nodes } : (GRAPHQL[operation] ?? {}) });
}

async function runBackend(root: string, { method, url, headers }, response, body: Buffer) {
  const [path, query = ''] = url.split('?');
  const env = {
    ...GIT_ENV,
    GIT_PROJECT_ROOT: root,
    GIT_HTTP_EXPORT_ALL: '1',
    REMOTE_USER: 'ada',
    REQUEST_METHOD: method,
    PATH_INFO: path,
    QUERY_STRING: query,
    CONTENT_TYPE: headers['content-type'],
    HTTP_CONTENT_ENCODING: headers['content-encoding'],
    GIT_PROTOCOL: headers['git-protocol'],
  };
  const backend = spawn('git', ['http-backend'], { env, stdio: ['pipe', 'pipe', 'ignore'] });
  backend.stdin.on('error', () => {}).end(body);
  const output = await buffer(backend.stdout);
  const end = output.indexOf('\r\n\r\n');
  const lines = output.toString('latin1', 0, end).split('\r\n');
  const { Status = '200', ...rest } = Object.fromEntries(lines.map((line) => line.split(': ')));
  response.writeHead(Number.parseInt(Status, 10), rest).end(output.subarray(end + 4));
}
