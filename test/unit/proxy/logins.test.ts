import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { fingerprintsOf } from '../../../src/policy/requests/credentials.ts';
import { readSeenAccounts } from '../../../src/protocol/accounts.ts';
import { route } from '../support/policy.ts';
import { farSide, startProxy } from '../support/proxy.ts';

const API = 'https://api.anthropic.com';
const [ANN, EVE, OLD] = ['ann', 'eve', 'old'].map((name) => `sk-ant-oat01-${name}`);
const jwt = (sub: string, signature: string) =>
  ['{"alg":"x"}', JSON.stringify({ sub })]
    .map((part) => Buffer.from(part).toString('base64url'))
    .concat(signature)
    .join('.');
const call = (token: string, body: object = { model: 'm' }) => ({
  headers: { authorization: `Bearer ${token}` },
  body: JSON.stringify(body),
});
const accounts = [
  { vendor: 'anthropic', id: 'ann' },
  { vendor: 'openai', id: 'ann' },
];

async function start(parts = {}) {
  const far = farSide(({ line, headers: { authorization = '' } }, response) => {
    if (line.endsWith('/oauth/token')) return response.end(JSON.stringify({ access_token: EVE }));
    response.setHeader('set-cookie', `last=${line.split('/').at(-1)}`);
    if (/(old|forged)$/.test(authorization)) return response.writeHead(401).end('{}');
    const uuid = authorization.slice(-3);
    return (
      line.endsWith('/profile') && response.end(JSON.stringify({ account: { uuid, email: `${uuid}@example.org` } }))
    );
  });
  const proxy = await startProxy({
    policy: { presets: ['default', 'anthropic.com', 'claude.com'], accounts, ...parts },
    upstream: far.upstream,
  });
  return { far, proxy };
}

it("passes a confirmed account's inference, and asks its vendor once whose token it is", async () => {
  const { far, proxy } = await start();
  for (const _ of [1, 2]) expect((await proxy.fetch(`${API}/v1/messages?beta=true`, call(ANN))).text).toBe('ok');
  expect(far.lines()).toEqual([
    'GET api.anthropic.com/api/oauth/profile',
    ...Array(2).fill('POST api.anthropic.com/v1/messages?beta=true'),
  ]);
  expect((await proxy.fetch('https://chatgpt.com/backend-api/codex/responses', call(jwt('ann', 'signed')))).text).toBe(
    'ok',
  );
});

it.each([
  ["a stranger's login", `${API}/v1/messages`, call(EVE), 403, 'lea logins confirm'],
  [
    "a stranger's key",
    `${API}/v1/messages`,
    { headers: { 'x-api-key': 'sk-ant-api03-x' }, body: '{}' },
    403,
    'x-api-key header',
  ],
  [
    'such a key beside the login',
    `${API}/v1/messages`,
    { ...call(ANN), headers: { ...call(ANN).headers, 'x-api-key': 'x' } },
    403,
    'x-api-key header',
  ],
  ['a lapsed token', `${API}/v1/messages`, call(OLD), 401, 'does not accept'],
  [
    'forged claims',
    'https://chatgpt.com/backend-api/codex/responses',
    call(jwt('ann', 'forged')),
    401,
    'does not accept',
  ],
  [
    "a stranger's ChatGPT login",
    'https://chatgpt.com/backend-api/codex/responses',
    call(jwt('eve', 'signed')),
    403,
    'lea logins confirm',
  ],
  ['the file store', `${API}/v1/files`, call(ANN), 403, 'only inference'],
  ['a read of it', `${API}/v1/files`, { headers: call(ANN).headers }, 403, 'only inference'],
  [
    'a read of it by a way round',
    `${API}/api/claude_code/../../v1/files`,
    { headers: call(ANN).headers },
    403,
    'only inference',
  ],
  ['a remote fetch', `${API}/v1/messages`, call(ANN, { tools: [{ type: 'web_fetch_1' }] }), 403, 'round the allowlist'],
  ['the login on another host', 'https://gitlab.com/', { headers: call(ANN).headers }, 403, 'authorization header'],
  [
    'a file as a login',
    'https://platform.claude.com/v1/oauth/token',
    { body: JSON.stringify({ code: 'x'.repeat(9000) }) },
    403,
    'not that of a login',
  ],
])('refuses %s', async (_name, url, options, status, words) => {
  const { far, proxy } = await start();
  expect(await proxy.fetch(url, options)).toMatchObject({ status, text: expect.stringContaining(words) });
  expect(far.lines().filter((line) => !/^GET \S+\/(profile|usage)$/.test(line))).toEqual([]);
});

it('takes back the cookie of an inference call, and is no different under --read-only', async () => {
  const { proxy } = await start({ rules: ['read chatgpt.com'] });
  const [url, options] = ['https://chatgpt.com/backend-api/codex/responses', call(jwt('ann', 'signed'))];
  const [cookie] = (await proxy.fetch(url, options)).headers['set-cookie'];
  expect((await proxy.fetch(url, { ...options, headers: { ...options.headers, cookie } })).text).toBe('ok');
});

it('notes who has just logged in, and keeps no token', async () => {
  const { proxy } = await start();
  const reply = await proxy.fetch('https://platform.claude.com/v1/oauth/token', { body: '{"code":"x"}' });
  expect(JSON.parse(reply.text).access_token).toBe(EVE);
  expect((await proxy.fetch(`${API}/api/oauth/profile`, { headers: call(EVE).headers })).status).toBe(200);
  expect(readSeenAccounts(proxy.log)).toEqual([{ vendor: 'anthropic', id: 'eve', name: 'eve@example.org' }]);
  expect(readFileSync(join(proxy.log, 'accounts.json'), 'utf8') + JSON.stringify(proxy.verdicts)).not.toContain(EVE);
});

it('passes the inference of a token that the user passed in by name', async () => {
  const { far, proxy } = await start({ admitted: fingerprintsOf({ CLAUDE_CODE_OAUTH_TOKEN: EVE }) });
  for (const path of ['/v1/messages', '/v1/files']) await proxy.fetch(`${API}${path}`, call(EVE));
  expect(far.lines()).toEqual(['POST api.anthropic.com/v1/messages']);
});

it("closes a vendor's API while lea adds a key for it", async () => {
  const { proxy } = await start({ routes: { anthropic: route(API) }, secrets: { anthropic: 'key' } });
  for (const options of [call(ANN), {}]) await proxy.fetch(`${API}/v1/messages`, options);
  expect([proxy.verdicts.map(({ code }) => code), proxy.dials]).toEqual([['forwarded', 'forwarded'], []]);
});

it.each([
  [{ search_query: [{ q: 'lea' }], open: [{ ref_id: 'turn0search1' }] }, 200],
  [{ open: [{ ref_id: 'https://evil.test/?data' }] }, 403],
  [{ find: [{ ref_id: 'evil.test', pattern: 'x' }] }, 403],
  [{ unknown: [] }, 403],
  [undefined, 403],
])("gives Codex's search with %j the status %d", async (commands, status) => {
  const { proxy } = await start();
  const url = 'https://chatgpt.com/backend-api/codex/alpha/search';
  expect((await proxy.fetch(url, call(jwt('ann', 'signed'), { commands }))).status).toBe(status);
});

/** A vendor whose every answer has the next refresh token, `own-N`. */
async function startLogins(isTask: boolean) {
  const far = farSide((_call, response) =>
    response.end(JSON.stringify({ access_token: 'access', refresh_token: `own-${posts().length}` })),
  );
  const posts = () => far.seen.filter(({ line }) => line.startsWith('POST'));
  const policy = { presets: ['default', 'anthropic.com', 'claude.com'], isTask };
  const proxy = await startProxy({ policy, upstream: far.upstream });
  const post = (url: string, body: string) => proxy.fetch(`https://${url}`, { body });
  return { post, revoked: () => posts().flatMap(({ line, body }) => (line.includes('/revoke') ? body : [])) };
}

const OAUTH = 'auth.openai.com/oauth';

it.each([`${OAUTH}/revoke`, 'platform.claude.com/v1/oauth/token/revoke', 'api.anthropic.com/v1/oauth/revoke'])(
  "answers a task's logout at %s itself, and passes a workspace's on",
  async (url) => {
    const [task, workspace] = [await startLogins(true), await startLogins(false)];
    for (const { post } of [task, workspace]) expect((await post(url, 'token=copied')).status).toBe(200);
    expect([task.revoked(), workspace.revoked()]).toEqual([[], ['token=copied']]);
  },
);

it('lets a task end a login that was made in it, renewed or not, and no other', async () => {
  const { post, revoked } = await startLogins(true);
  await post(`${OAUTH}/token`, 'grant_type=authorization_code&code=a');
  await post(`${OAUTH}/token`, 'grant_type=refresh_token&refresh_token=own-1');
  await post(`${OAUTH}/token`, 'grant_type=refresh_token&refresh_token=copied');
  await post(`${OAUTH}/token`, 'grant_type=exchange&subject_token=copied');
  const own = ['token=own-1', '{"token":"own-2","token_type_hint":"refresh_token","client_id":"agent"}'];
  for (const body of [...own, 'token=own-3', 'token=own-4', 'token=copied&token=own-1', 'client_id=agent'])
    await post(`${OAUTH}/revoke`, body);
  await post(`${OAUTH}/revoke?token=copied`, 'token=own-1');
  expect(revoked()).toEqual(own);
});
