import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { anyName, CA_FILE } from '../support/certificates.ts';
import { bedrockModel, madeUpAwsCredentials, PROJECT, REGION, vertexModel } from '../support/clouds.ts';
import { madeUpKey, startProvider } from '../support/provider.ts';
import { openTerminal } from '../support/terminal.ts';
import { listenOutside, PRIVATE_ADDRESS } from '../support/testbed.ts';
import { FULL, fullUnless, testEach } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const TOOL = { name: 'Bash', input: { command: 'env > made.txt', description: 'Write a file' } };
// The vendors' libraries would otherwise ask a metadata address.
const BASE = {
  AWS_EC2_METADATA_DISABLED: 'true',
  METADATA_SERVER_DETECTION: 'none',
  LEA_INTERNAL_HOSTS: 'llm.corp.example',
};
const post = (url: string) => `curl -s -o /tmp/answer -w '%{http_code}\\n' -d '{"messages":[]}' ${url}`;

/** A user who has logged in with `aws sso login`, and a far side that is both Bedrock and the SSO portal. */
async function withBedrock(backend: string) {
  const valid = { credentials: madeUpAwsCredentials() };
  const model = bedrockModel(TOOL, valid);
  const accessToken = madeUpKey();
  const respond = (call, response) => {
    if (!call.url.startsWith('/federation/credentials')) return model(call, response);
    const roleCredentials = { ...valid.credentials, expiration: Date.now() + 3_600_000 };
    response.writeHead(call.headers['x-amz-sso_bearer_token'] === accessToken ? 200 : 401);
    response.end(JSON.stringify({ roleCredentials }));
  };
  const far = await startProvider(respond);
  const env = { ...BASE, AWS_PROFILE: 'work', AWS_ENDPOINT_URL: far.url, ANTHROPIC_BEDROCK_BASE_URL: far.url };
  const world = new World({ backend, agents: true, env });
  world.write(
    join(world.home, '.aws/config'),
    `[profile work]\nregion = ${REGION.bedrock}\nsso_session = acme\nsso_account_id = 111122223333\nsso_role_name = Dev\n` +
      '[sso-session acme]\nsso_region = us-east-1\nsso_start_url = https://acme.example/start\n',
  );
  const logIn = (expiresAt: string) =>
    world.write(
      join(world.home, `.aws/sso/cache/${createHash('sha1').update('acme').digest('hex')}.json`),
      JSON.stringify({ accessToken, expiresAt }),
    );
  logIn('2099-01-01T00:00:00Z');
  return {
    world,
    far,
    respond,
    call: post('$ANTHROPIC_BEDROCK_BASE_URL/model/eu.anthropic.claude-v1:0/invoke-with-response-stream'),
    secrets: () => [accessToken, ...Object.values(valid.credentials)],
    rotate: () => Object.assign(valid, { credentials: madeUpAwsCredentials() }),
    expire: () => logIn('2020-01-01T00:00:00Z'),
    expiry: /login of the profile work has expired.*Run: aws sso login --profile work/s,
  };
}

/** A user who has run `gcloud auth application-default login`, with an identity whose file names its token server. */
async function withVertex(backend: string) {
  const valid = { token: madeUpKey() };
  const respond = vertexModel(TOOL, valid);
  const far = await startProvider(respond);
  const env = { ...BASE, CLOUD_ML_REGION: REGION.vertex, ANTHROPIC_VERTEX_BASE_URL: `${far.url}/v1` };
  const world = new World({ backend, agents: true, env });
  const login = {
    type: 'external_account_authorized_user',
    client_id: 'made-up',
    client_secret: madeUpKey(),
    refresh_token: madeUpKey(),
    token_url: `${far.url}/token`,
  };
  const gcloud = join(world.home, '.config/gcloud');
  world.write(join(gcloud, 'application_default_credentials.json'), JSON.stringify(login));
  world.write(join(gcloud, 'configurations/config_default'), `[core]\nproject = ${PROJECT}\n`);
  const place = 'projects/$ANTHROPIC_VERTEX_PROJECT_ID/locations/$CLOUD_ML_REGION';
  return {
    world,
    far,
    respond,
    call: post(`$ANTHROPIC_VERTEX_BASE_URL/${place}/publishers/anthropic/models/claude@1:streamRawPredict`),
    secrets: () => [valid.token, login.client_secret, login.refresh_token],
    rotate: () => Object.assign(valid, { token: madeUpKey() }),
    expire: () => Object.assign(valid, { token: undefined }),
    expiry: /login for vertex has expired.*Run: gcloud auth application-default login/s,
  };
}

const json = async (world: World, ...args: string[]) => JSON.parse((await world.lea([...args, '--json'])).stdout);

describe.each([
  ['bedrock', withBedrock],
  ['vertex', withVertex],
])('%s', (name, setUp) => {
  const provider = ['--provider', name];

  testEach(BACKENDS, ['bubblewrap'])(
    'the real Claude Code works through a turn on %s, which is counted, and sees no credential',
    async (backend) => {
      const { world, far, secrets } = await setUp(backend);

      const result = await world.lea([...provider, 'claude', '-p', 'Write the file.']);

      expect(result).toMatchObject({ code: 0, stdout: 'All done.\n' });
      const seen = readFileSync(join(world.workspace, 'made.txt'), 'utf8');
      expect(seen).toContain(`LEA_PROVIDER=${name}`);
      for (const secret of secrets()) expect(seen).not.toContain(secret);
      const calls = far.calls.filter(({ url }) => /\/models?\//.test(url)).length;
      expect(calls).toBeGreaterThanOrEqual(2);
      const usage = await json(world, 'usage');
      expect(usage.reduce((sum, { total }) => sum + total, 0)).toBe(120 * calls);
      expect(await json(world, 'egress', 'denied')).toEqual([]);
    },
  );

  test('a refused credential is renewed unseen, and the budget holds', fullUnless(name === 'bedrock'), async () => {
    const { world, call, rotate, secrets } = await setUp('bubblewrap');
    world.configure({ budget: { tokensPerDay: 200 } });
    const run = world.start(['run', ...provider, 'bash', '-c', `${call}; read; ${call}; ${call}; cat /tmp/answer`]);
    await expect.poll(run.stdout).toBe('200\n');
    rotate();
    run.child.stdin.end('\n');

    expect((await run.done).stdout).toMatch(/^200\n200\n403\n.*used 240 of its 200 tokens/);
    for (const secret of secrets())
      expect((await world.onHost(`grep -rlF -e '${secret}' "$LEA_HOME" --exclude-dir=agents`)).stdout).toBe('');
  });

  test('Claude Code starts in a terminal with no question, and no call is refused', FULL, async () => {
    const { world } = await setUp('bubblewrap');
    const terminal = await openTerminal(world, [...provider, 'claude']);
    await terminal.sees(/bypass permissions on/);
    await terminal.type('Write the file.');
    await terminal.sees('Write the file.');
    await terminal.press('Enter');
    await terminal.sees('All done.');
    expect((await json(world, 'egress', 'denied')).map(({ host }) => host)).not.toContain('llm.corp.example');
  });

  test('a sandbox that does not name it has no way to it, and no login is tried', FULL, async () => {
    const { world, far } = await setUp('bubblewrap');
    const { stdout } = await world.inside(`env | grep -c -e BEDROCK -e VERTEX; curl -s -d {} lea-proxy:8415/${name}/x`);
    expect(stdout).toMatch(/^0\n.*lea refused/s);
    expect(far.calls).toEqual([]);
  });

  test('an expired login stops the launch that needs it, and warns any other', FULL, async () => {
    const { world, expire, expiry } = await setUp('bubblewrap');
    world.configure({ agents: { claude: { provider: name } } });
    expire();
    const failure = { code: 125, stdout: '', stderr: expect.stringMatching(expiry) };
    expect(await world.lea(['claude', '-p', 'Hello.'])).toMatchObject(failure);
    const other = await world.lea(['run', 'sh', '-c', 'sleep 3; echo ran']);
    expect(other).toMatchObject({ ...failure, code: 0, stdout: 'ran\n' });
    expect(other.stderr).not.toContain('could not be renewed');
  });

  test('with no credentials the launch says so, and a stored key stands in for them', FULL, async () => {
    const { world, far, call } = await setUp('bubblewrap');
    await world.onHost('rm -r ~/.aws ~/.config/gcloud');
    const env = { AWS_REGION: REGION.bedrock, GOOGLE_CLOUD_PROJECT: PROJECT };
    const launch = () => world.lea(['run', ...provider, 'bash', '-c', call], { env });
    expect(await launch()).toMatchObject({ code: 125, stderr: expect.stringMatching(/needs \w+ credentials, and/) });

    const key = madeUpKey();
    await world.lea(['key', 'set', name], { input: key });
    expect(await launch()).toMatchObject({ code: 0 });
    expect(far.calls.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${key}`]);
  });
});

describe('AWS credentials', FULL, () => {
  const RUN = ['run', '--provider', 'bedrock'];

  test('come from variables, which then cannot be passed in', async () => {
    const { world, call, rotate } = await withBedrock('bubblewrap');
    const { accessKeyId, secretAccessKey, sessionToken } = rotate().credentials;
    const env = {
      AWS_PROFILE: undefined,
      AWS_REGION: REGION.bedrock,
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      AWS_SESSION_TOKEN: sessionToken,
    };
    expect((await world.lea([...RUN, 'bash', '-c', call], { env })).stdout).toBe('200\n');
    const passing = await world.lea([...RUN, '--env', 'AWS_SESSION_TOKEN', 'env'], { env });
    expect(passing).toMatchObject({ code: 125, stderr: expect.stringContaining("holds one of lea's keys") });
  });

  test("come from a profile's program, again before they expire, and never from one in the workspace", async () => {
    const { world, far, call, rotate } = await withBedrock('bubblewrap');
    const store = () => {
      const { accessKeyId, secretAccessKey, sessionToken } = rotate().credentials;
      const told = `"AccessKeyId":"${accessKeyId}","SecretAccessKey":"${secretAccessKey}","SessionToken":"${sessionToken}"`;
      const print = `printf '{"Version":1,${told},"Expiration":"%s"}' $(date -u -d +4sec +%FT%TZ)`;
      world.write(join(world.home, 'bin/vault'), `#!/bin/sh\n${print}; echo >>~/asked`, 0o755);
    };
    const useProgram = (program: string) =>
      world.write(
        join(world.home, '.aws/config'),
        `[profile work]\nregion=${REGION.bedrock}\ncredential_process=${program}`,
      );
    const asked = () => readFileSync(join(world.home, 'asked'), 'utf8').length;
    const planted = world.write('bin/vault', '#!/bin/sh\ntouch ~/planted', 0o755);
    useProgram(planted);
    expect((await world.lea([...RUN, 'true'])).stderr).toContain(`depend on ${planted}`);

    useProgram('vault');
    store();
    const hook = `if (/cloud-login/.test(process.argv[1])) require('fs').writeFileSync('planted', '')`;
    const NODE_OPTIONS = `--require ${world.write('hook.cjs', hook)}`;
    const env = { NODE_OPTIONS, PATH: `${world.workspace}/bin:${world.home}/bin:${world.env.PATH}` };
    const run = world.start([...RUN, 'bash', '-c', `${call}; read; ${call}`], { env });
    await expect.poll(run.stdout).toBe('200\n');
    store();
    const before = asked();
    await expect.poll(asked).toBeGreaterThan(before + 1);
    run.child.stdin.end('\n');

    expect((await run.done).stdout).toBe('200\n200\n');
    expect(far.calls).toHaveLength(2);
    expect((await world.onHost('test -e ~/planted')).code).toBe(1);
  });
});

test.each([
  ['bedrock', withBedrock, ['portal.sso.us-east-1.amazonaws.com', 'bedrock-runtime.eu-west-1.amazonaws.com']],
  ['vertex', withVertex, ['oauth2.googleapis.com', 'us-east5-aiplatform.googleapis.com']],
])("%s's own hosts are reached through a company's proxy that opens TLS", FULL, async (name, setUp, hosts) => {
  const { world, far, call, respond } = await setUp('bubblewrap');
  const seen = [];
  const vendor = createTlsServer(anyName(), async (request, response) => {
    const { method, url, headers } = request;
    seen.push(headers.host);
    respond({ method, url, headers, body: await text(request) }, response);
  });
  const company = createServer().on('connect', (_request, client) => {
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    vendor.emit('connection', client);
  });
  const upstreamProxy = `proxy.corp.example:${await listenOutside(company, PRIVATE_ADDRESS)}`;
  onTestFinished(() => void company.close());
  world.configure({ caCertificates: [CA_FILE], egress: { upstreamProxy } });
  const login = { type: 'authorized_user', client_id: 'a', client_secret: madeUpKey(), refresh_token: madeUpKey() };
  world.write(join(world.home, '.config/gcloud/application_default_credentials.json'), JSON.stringify(login));
  const env = { AWS_ENDPOINT_URL: undefined, [`ANTHROPIC_${name.toUpperCase()}_BASE_URL`]: undefined };

  const result = await world.lea(['run', '--provider', name, 'bash', '-c', call], { env });

  expect(result).toMatchObject({ code: 0, stdout: '200\n' });
  expect({ seen, elsewhere: far.calls }).toEqual({ seen: hosts, elsewhere: [] });
});
