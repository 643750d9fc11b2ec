import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { namesIn } from '../../../src/system/files.ts';
import { sendJson, startInternet } from '../support/internet.ts';
import { scriptedModel } from '../support/models.ts';
import { openTerminal } from '../support/terminal.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { CLUSTER, EVERYWHERE, World, type WorldOptions } from '../support/world.ts';

const CLAUDE_TOKEN = 'sk-ant-oat01-madeUpForTheTests0123456789';
const ACCOUNT = { uuid: '11111111-1111-4111-8111-111111111111', email: 'ann@example.org' };
const ORGANIZATION = { uuid: '22222222-2222-4222-8222-222222222222', organization_type: 'claude_max' };
const SCOPES = ['user:inference', 'user:profile'];
const CLAIMS = {
  sub: 'auth0|ann',
  exp: 4_000_000_000,
  email: ACCOUNT.email,
  'https://api.openai.com/profile': { email: ACCOUNT.email },
  'https://api.openai.com/auth': { chatgpt_account_id: 'account-1', chatgpt_plan_type: 'plus' },
};
const jwt = (claims: object) =>
  [{ alg: 'RS256' }, claims, 'signed'].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
const CODEX_TOKEN = jwt(CLAIMS);

const ANSWERS = {
  'POST platform.claude.com/v1/oauth/token': {
    access_token: CLAUDE_TOKEN,
    refresh_token: 'sk-ant-ort01-madeUp',
    expires_in: 28_800,
    scope: SCOPES.join(' '),
    account: { uuid: ACCOUNT.uuid, email_address: ACCOUNT.email },
    organization: ORGANIZATION,
  },
  'GET api.anthropic.com/api/oauth/profile': { account: ACCOUNT, organization: ORGANIZATION },
  'POST auth.openai.com/api/accounts/deviceauth/usercode': { device_auth_id: 'd', user_code: 'AB-CD', interval: '1' },
  'POST auth.openai.com/api/accounts/deviceauth/token': {
    authorization_code: 'a',
    code_challenge: 'c',
    code_verifier: 'v',
  },
  'POST auth.openai.com/oauth/token': { id_token: CODEX_TOKEN, access_token: CODEX_TOKEN, refresh_token: 'made-up' },
  'GET chatgpt.com/backend-api/wham/accounts/check': {
    accounts: [
      {
        id: 'account-1',
        structure: 'personal',
        plan_type: 'plus',
        workspace_backend_origin: 'https://chatgpt.com',
        account_routing_override: 'NO_CONSTRAINT',
      },
    ],
    account_ordering: ['account-1'],
    default_account_id: 'account-1',
  },
  'GET chatgpt.com/backend-api/wham/usage': { plan_type: 'plus' },
};

/** Both vendors, scripted from what their agents' source and strings show. */
async function arrange(options: WorldOptions = { agents: true }) {
  const model = scriptedModel({ name: 'none', input: {} });
  const spent: string[] = [];
  const vendors = await startInternet(async (call, response) => {
    // `rotating-N` is taken once, and gives the next.
    const [token, number] = /rotating-(\d+)/.exec(call.body) ?? [];
    if (token) {
      const isReused = spent.includes(token);
      spent.push(token);
      await sleep(500);
      if (isReused) return sendJson(response, { error: 'invalid_grant' }, 400);
      return sendJson(response, { ...ANSWERS[call.line], refresh_token: `rotating-${Number(number) + 1}` });
    }
    if (call.line in ANSWERS) return sendJson(response, ANSWERS[call.line]);
    return call.method === 'POST' ? model(call, response) : sendJson(response, {}, 404);
  });
  const world = new World({ ...options, config: vendors.config });
  const inference = () => vendors.seen.filter(({ url }) => /\/(messages|responses)/.test(url));
  const stored = async (token: string) =>
    (await world.onHost(`grep -rlF -- '${token}' ${world.state} --exclude-dir=agents | grep -v '/homes/[^/]*/home/'`))
      .stdout;
  return { world, inference, stored, spent };
}

test('Claude Code logs in by a pasted code, and works once the account is confirmed', async () => {
  const { world, inference, stored } = await arrange();
  expect((await world.lea(['claude', '--version'])).stderr).toMatch(
    /claude uses a login of its own.*ANTHROPIC_API_KEY is not set/,
  );
  const terminal = await openTerminal(world, ['claude']);
  await terminal.sees('/login');
  await terminal.type('/login');
  await terminal.press('Enter');
  await terminal.sees(/subscription/i);
  await terminal.press('Enter');
  await terminal.sees(/Paste code/i);
  await terminal.type('code#state');
  await terminal.press('Enter');
  await terminal.sees(/Login successful/i);
  await terminal.close();

  const refused = await world.lea(['claude', '-p', 'Hello.']);
  expect(refused.stdout).toContain('lea logins confirm');
  expect(refused.stderr).toContain('to allow: lea logins confirm');
  expect(inference()).toEqual([]);

  expect((await world.lea(['logins', 'confirm', ACCOUNT.email])).code).toBe(0);
  const result = await world.lea(['claude', '-p', 'Hello.']);
  expect(result.stdout).toBe('All done.\n');
  expect(result.stderr).not.toContain('refused');
  expect(inference().at(-1).headers.authorization).toBe(`Bearer ${CLAUDE_TOKEN}`);
  expect(await stored(CLAUDE_TOKEN)).toBe('');
});

test('Codex logs in by a device code, and the next launch asks about the account', async () => {
  const { world, inference, stored } = await arrange();
  expect((await world.lea(['codex', 'login', '--device-auth'])).stderr).toContain('Successfully logged in');

  const terminal = await openTerminal(world, ['codex', 'exec', '--skip-git-repo-check', 'Hello.']);
  await terminal.sees(`openai as ${ACCOUNT.email}`);
  await terminal.press('y', 'Enter');
  await terminal.sees(/All done\.[\s\S]*exit 0/);

  expect(await terminal.screen()).not.toContain('refused');
  expect(inference().at(-1).headers.authorization).toBe(`Bearer ${CODEX_TOKEN}`);
  expect(await stored(CODEX_TOKEN)).toBe('');
  expect(JSON.parse((await world.lea(['logins', 'list', '--json'])).stdout)).toEqual([
    { vendor: 'openai', id: CLAIMS.sub, name: ACCOUNT.email, state: 'confirmed' },
  ]);
});

test('a login from before lea asked is adopted, and one that a run plants later is not', async () => {
  const { world } = await arrange();
  const files = {
    '.claude.json': { oauthAccount: { accountUuid: ACCOUNT.uuid, emailAddress: ACCOUNT.email } },
    '.claude/.credentials.json': { claudeAiOauth: { accessToken: CLAUDE_TOKEN, scopes: SCOPES } },
    '.codex/auth.json': { tokens: { access_token: CODEX_TOKEN } },
  };
  const plant = Object.entries(files).map(([path, value]) => `echo '${JSON.stringify(value)}' >~/${path}`);
  await world.inside(['mkdir -p ~/.claude ~/.codex', ...plant].join('\n'));
  const statuses = async () =>
    (
      await world.inside(`call() { curl -so /dev/null -w '%{http_code} ' -H "authorization: Bearer $1" -d '{"input":[],"messages":[]}' $2; }
        call ${CLAUDE_TOKEN} https://api.anthropic.com/v1/messages
        call ${CODEX_TOKEN} https://chatgpt.com/backend-api/codex/responses`)
    ).stdout;
  expect(await statuses()).toBe('403 403 ');

  // The home as an earlier version left it.
  const homes = join(world.state, 'homes');
  rmSync(join(homes, namesIn(homes)[0], 'accounts.json'));
  expect(await statuses()).toBe('200 200 ');

  await world.lea(['logins', 'refuse', ACCOUNT.email]);
  expect(await statuses()).toBe('403 403 ');
});

testEach(EVERYWHERE)('on $backend, as $who, two sandboxes renew copies of one login', async ({ backend, user }) => {
  const { world, stored, spent } = await arrange({ backend, user });
  const [one, other] = [world.workspace, world.mkdir(join(world.home, 'other'))];
  const renew = async (cwd: string, token: string) => {
    const call = `curl -s -d 'grant_type=refresh_token&refresh_token=${token}' https://auth.openai.com/oauth/token`;
    return JSON.parse((await world.inside(call, { cwd })).stdout).refresh_token;
  };
  expect([await renew(one, 'rotating-0'), await renew(other, 'rotating-0')]).toEqual(['rotating-1', 'rotating-1']);
  expect(await Promise.all([one, other].map((cwd) => renew(cwd, 'rotating-1')))).toEqual(['rotating-2', 'rotating-2']);
  expect(spent).toEqual(['rotating-0', 'rotating-1']);
  expect(await stored('rotating-2')).toBe('');
});

test('on kubernetes, tasks renew copies of one login at once, and log out alone', {
  tags: ['full', 'cluster'],
}, async () => {
  const { world, stored, spent } = await arrange(CLUSTER);
  const post = async (task: string, path: string, form: string) => {
    const curl = ['curl', '-s', '-d', form, `https://auth.openai.com/oauth/${path}`];
    return JSON.parse((await world.lea(['run', '--task', task, ...curl])).stdout);
  };
  const renew = async (task: string, token: string) =>
    (await post(task, 'token', `grant_type=refresh_token&refresh_token=${token}`)).refresh_token;
  expect([await renew('a', 'rotating-0'), await renew('b', 'rotating-0')]).toEqual(['rotating-1', 'rotating-1']);
  expect(await Promise.all(['a', 'b'].map((task) => renew(task, 'rotating-1')))).toEqual(['rotating-2', 'rotating-2']);
  expect(await post('a', 'revoke', 'token=rotating-2')).toEqual({});
  expect(spent).toEqual(['rotating-0', 'rotating-1']);
  expect(await stored('rotating-2')).toBe('');
});

test.for([
  {
    command: ['claude', '-p', 'Hello.'],
    file: '.claude/.credentials.json',
    login: {
      claudeAiOauth: { accessToken: `${CLAUDE_TOKEN}Old`, refreshToken: 'rotating-0', expiresAt: 1, scopes: SCOPES },
    },
  },
  {
    command: ['codex', 'exec', '--skip-git-repo-check', 'Hello.'],
    file: '.codex/auth.json',
    login: {
      tokens: {
        id_token: CODEX_TOKEN,
        access_token: jwt({ ...CLAIMS, exp: 1 }),
        refresh_token: 'rotating-0',
        account_id: 'account-1',
      },
      last_refresh: '2020-01-01T00:00:00Z',
    },
  },
])('$command.0 works in two sandboxes with copies of a lapsed login', FULL, async ({ command, file, login }) => {
  const { world, spent } = await arrange();
  const workspaces = [world.workspace, world.mkdir(join(world.home, 'other'))];
  for (const cwd of workspaces)
    await world.inside(`mkdir -p ~/${dirname(file)}; echo '${JSON.stringify(login)}' >~/${file}`, { cwd });
  await world.inside(`curl -H 'authorization: Bearer ${CLAUDE_TOKEN}' https://api.anthropic.com/api/oauth/profile
    curl -H 'authorization: Bearer ${CODEX_TOKEN}' https://chatgpt.com/backend-api/wham/usage`);
  await world.lea(['logins', 'confirm', ACCOUNT.email]);

  for (const cwd of workspaces) {
    expect((await world.lea(command, { cwd })).stdout).toBe('All done.\n');
    expect((await world.inside(`cat ~/${file}`, { cwd })).stdout).toContain('rotating-1');
  }
  expect(spent).toEqual(['rotating-0']);
});
