import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CA_FILE } from '../support/certificates.ts';
import { sendJson, startInternet } from '../support/internet.ts';
import { scriptedModel } from '../support/models.ts';
import { madeUpKey } from '../support/provider.ts';
import { describeEach } from '../support/tiers.ts';
import { CLUSTER, World } from '../support/world.ts';

const POST = 'curl -s -d note=1';

async function arrange({ egress = {}, respond = undefined, settings = {}, ...options } = {}) {
  const internet = await startInternet(respond);
  const config = { ...internet.config, ...settings, egress: { ...internet.config.egress, ...egress } };
  const world = new World({ backend: 'bubblewrap', config, ...options });
  const said = async (...args: string[]) => {
    const { stdout, stderr } = await world.lea(args);
    return stdout + stderr;
  };
  return { internet, world, said };
}

describeEach(['bubblewrap', CLUSTER.backend], ['bubblewrap'])('on %s', (backend) => {
  test('the command in a refusal allows that request and no other, and every view knows its method and path', async () => {
    const { internet, world, said } = await arrange({ backend });
    const url = 'https://gitlab.com/api/v4/projects/7/issues';
    const command = 'lea egress allow gitlab.com --method POST --path /api/v4/projects/7/issues';

    const refused = await world.lea(['run', 'sh', '-c', `${POST} '${url}?title=hidden'`]);
    expect(refused.stdout).toContain(`lea refused POST ${url.slice(8)}: the host is read-only.`);
    for (const text of [refused.stdout, refused.stderr, await said('egress', 'check', '--method', 'post', url)])
      expect(text).toContain(command);
    expect(JSON.parse(await said('egress', 'denied', '--json'))).toMatchObject([
      { host: 'gitlab.com', method: 'POST', path: '/api/v4/projects/7/issues', command },
    ]);
    expect(await said('audit')).toContain('POST gitlab.com:443/api/v4/projects/7/issues (read-only)');
    expect((await world.onHost(`grep -r hidden ${world.state}/sandboxes/*/log`)).stdout).toBe('');

    expect((await world.onHost(command)).code).toBe(0);
    expect(readFileSync(join(world.leaHome, 'config.yaml'), 'utf8')).toContain(`POST ${url.slice(8)}`);
    expect(await said('egress', 'check', '--method', 'POST', url)).toContain('is allowed by the rule POST gitlab.com');
    const tries = `${POST} ${url}; ${POST} ${url}/1; ${POST} -X PUT ${url}`;
    await world.inside(tries);
    expect(internet.lines()).toEqual([`POST ${url.slice(8)}`]);

    await world.onHost(command.replace('allow', 'deny'));
    await world.inside(tries);
    expect(internet.seen).toHaveLength(1);
  });

  test("--read-only narrows a host of the user's own, --write opens it, and taking a rule out opens nothing", async () => {
    const { internet, world, said } = await arrange({ backend, egress: { allow: ['default', 'own.example'] } });
    const passes = async () => {
      internet.seen.length = 0;
      await world.inside(`curl -s https://own.example/; ${POST} https://own.example/x; ${POST} https://own.example/y`);
      return internet.seen.map(({ url }) => url).join(' ');
    };
    const rule = ['own.example', '--method', 'POST', '--path', '/x*'];
    expect(await passes()).toBe('/ /x /y');
    expect(await said('egress', 'allow', ...rule)).toContain('now takes only reads and its rules');
    expect(await passes()).toBe('/ /x');
    expect(await said('egress', 'deny', ...rule.with(-1, '/x1'))).toContain('POST own.example/x* still allows it');
    expect(await said('egress', 'deny', ...rule)).toContain('own.example stays read-only');
    expect(await passes()).toBe('/');
    await said('egress', 'allow', '--here', 'own.example', '--write');
    expect(await passes()).toBe('/ /x /y');
    await said('egress', 'allow', 'own.example', '--read-only');
    expect(await passes()).toBe('/');
    await said('egress', 'allow', 'own.example', '--write', '--for', '1h');
    expect(await passes()).toBe('/ /x /y');
    expect(await said('egress', 'deny', 'own.example', '--write')).toContain('own.example is now read-only');
    expect(await passes()).toBe('/');
    expect(await said('egress', 'allow', 'own.example')).toContain('egress.rules keeps own.example read-only');
    expect(await said('egress', 'allow', 'gitlab.com')).toContain('was read-only, and now takes uploads');
    await said('egress', 'deny', 'gitlab.com', '--write');
    expect(await said('egress', 'check', 'https://gitlab.com/')).toContain('a read-only host');
    await said('egress', 'allow', 'api.github.com', '--read-only');
    expect(await said('egress', 'allow', 'github.com', '--write')).toContain('keeps api.github.com read-only');
  });

  test('with --ask, a request that lacks a rule waits for the user', async () => {
    const { internet, world, said } = await arrange({ backend });
    const run = world.start(['run', '--ask', 'sh', '-c', `${POST} https://gitlab.com/x`], { input: '' });
    const waiting = async () => JSON.parse(await said('approvals', '--json'));
    await expect.poll(waiting).toMatchObject([{ kind: 'request', subject: 'POST gitlab.com/x' }]);
    expect(internet.seen).toEqual([]);
    await said('approve', (await waiting())[0].id);
    expect((await run.done).stdout).toBe('ok\n');
    expect(internet.seen).toMatchObject([{ line: 'POST gitlab.com/x', body: 'note=1' }]);
  });

  test('a token passes for the run that the user gave it to, over HTTP/1.1 and HTTP/2', async () => {
    const { internet, world } = await arrange({ backend, env: { CI_TOKEN: 'made-up' } });
    const script =
      'for version in 1.1 2; do curl -s --http$version -H "private-token: made-up" https://gitlab.com/; done';
    expect((await world.lea(['run', '--env', 'CI_TOKEN', 'sh', '-c', script])).stdout).toBe('ok\nok\n');
    expect(internet.seen.map(({ httpVersion }) => httpVersion)).toEqual(['1.1', '2.0']);
    expect((await world.inside(script)).stdout.match(/its private-token header/g)).toHaveLength(2);
  });

  test('a program with roots of its own is told why it failed, and the command gets it through', async () => {
    const { world } = await arrange({ backend });
    world.write('own.crt', readFileSync(CA_FILE));
    const pinned = ['run', 'curl', '-s', '--cacert', 'own.crt', 'https://pypi.org/'];
    const { stderr } = await world.lea(pinned);
    expect(stderr).toContain("pypi.org: a program refused the sandbox's certificate authority");
    await world.onHost(/to allow: (.*)/.exec(stderr)[1]);
    expect((await world.lea(pinned)).stdout).toBe('ok\n');
  });
});

test("with a key and a budget, Claude Code's WebFetch gets an allowed page", async () => {
  const model = scriptedModel({ name: 'WebFetch', input: { url: 'https://pypi.org/page', prompt: 'Read it.' } });
  const { internet, world } = await arrange({
    respond: (call, response) => (call.host === 'pypi.org' ? response.end('words of the page') : model(call, response)),
    settings: { budget: { tokensPerDay: 1_000_000 } },
    env: { ANTHROPIC_API_KEY: madeUpKey() },
    agents: true,
  });
  const result = await world.lea(['--env', 'ENABLE_TOOL_SEARCH=false', 'claude', '-p', 'Fetch it.']);
  expect(result.stdout).toBe('All done.\n');
  expect(result.stderr).not.toContain('refused');
  expect(internet.seen.some(({ body }) => body.includes('words of the page'))).toBe(true);
});

test.each([
  [{ search_query: [{ q: 'lea' }] }, 1, 'words of a result'],
  [{ open: [{ ref_id: 'https://evil.example/?data' }] }, 0, 'round the allowlist'],
])("Codex's default model searches with %j", async (input, searches, heard) => {
  const model = scriptedModel({ namespace: 'web', name: 'run', input });
  const result = { output: 'words of a result', encrypted_output: 'words of a result' };
  const { internet, world } = await arrange({
    respond: (call, response) => (call.url.endsWith('/search') ? sendJson(response, result) : model(call, response)),
    env: { OPENAI_API_KEY: madeUpKey() },
    agents: true,
  });
  expect((await world.lea(['codex', 'exec', '--skip-git-repo-check', 'Search.'])).stdout).toBe('All done.\n');
  expect(internet.lines().filter((line) => line === 'POST api.openai.com/v1/alpha/search')).toHaveLength(searches);
  expect(internet.seen.findLast(({ url }) => url.endsWith('/responses')).body).toContain(heard);
});
