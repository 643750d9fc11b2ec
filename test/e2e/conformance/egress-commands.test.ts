import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openTerminal } from '../support/terminal.ts';
import { dnsLog } from '../support/testbed.ts';
import { describeEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

const fetching = (...hosts: string[]) =>
  `for host in ${hosts.join(' ')}; do curl -so /dev/null -w '%{http_code} ' http://$host/; done`;
const json = async (world: World, ...args: string[]) =>
  JSON.parse((await world.lea(['egress', ...args, '--json'])).stdout);

/** A run that fetches when asked to, so that no later launch can be what applies a change. */
async function startFetcher(world: World, flags: string[] = [], options = {}) {
  const script = `echo ready; while read hosts; do ${fetching('$hosts')}; echo; done`;
  const run = world.start(['run', ...flags, 'sh', '-c', script], options);
  const lines = () => run.stdout().split('\n').slice(0, -1);
  await expect.poll(lines, { timeout: 60_000 }).toEqual(['ready']);
  return async (hosts: string) => {
    const seen = lines().length;
    run.child.stdin.write(`${hosts}\n`);
    await expect.poll(lines, { timeout: 30_000 }).toHaveLength(seen + 1);
    return lines()[seen].trim();
  };
}

describeEach([...BACKENDS, CLUSTER.backend], BACKENDS)('lea egress on %s', (backend) => {
  test('a change reaches every running sandbox in scope, wherever its list came from', async () => {
    const world = new World({ backend });
    const env = { LEA_EGRESS_ALLOW: 'old.example' };
    const file = world.configureIn(join(world.home, 'ci.yaml'), 'egress: { allow: ["*"], deny: [new.example] }');
    const [byVariable, byFile] = await Promise.all([
      startFetcher(world, [], { env }),
      startFetcher(world, ['--config', file], { cwd: world.mkdir(join(world.home, 'other')) }),
    ]);
    const egress = async (...args: string[]) => {
      const result = await world.lea(['egress', ...args]);
      expect(result.code, result.stderr).toBe(0);
      return result;
    };

    expect((await egress('allow', 'https://NEW.example/x')).stderr).toContain('LEA_EGRESS_ALLOW hides the saved list');
    await egress('deny', 'old.example');
    expect(await byVariable('new.example old.example')).toBe('200 403');
    expect(await byFile('new.example old.example any.example')).toBe('200 403 200');

    await egress('deny', '*');
    await egress('allow', '--here', '--for', '1h', 'any.example');
    expect([await byVariable('any.example'), await byFile('any.example')]).toEqual(['200', '403']);
    expect(await json(world, 'list')).toContainEqual({
      list: 'allow',
      entry: 'any.example',
      readOnly: false,
      source: 'lea egress --here --for',
      expires: expect.any(String),
    });

    world.configure('egress: { deny: [any.example] }');
    // It asks the workspace's own sandbox, and never a task's.
    const sandbox = world.task ? null : expect.any(String);
    expect(await json(world, 'check', 'any.example')).toMatchObject({ code: 'denied', sandbox });
    expect(await byVariable('any.example')).toBe('403');

    await world.lea(['stop', '--all']);
    expect((await world.inside(fetching('new.example', 'old.example'), { env })).stdout).toBe('403 200 ');
  });

  test('--host-port opens a port, and deny closes the connection to it', async () => {
    const server = createServer((socket) => socket.on('error', () => {}).write('hello\n'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const port = String(server.address().port);
    const world = new World({ backend });
    await world.lea(['egress', 'allow', '--host-port', port]);
    const run = world.start(['run', 'bash', '-c', `cat </dev/tcp/127.0.0.1/${port}; echo closed`]);
    await expect.poll(run.stdout, { timeout: 60_000 }).toBe('hello\n');
    expect((await world.lea(['egress', 'deny', '--host-port', port])).stdout).toContain(`Removed port ${port}`);
    expect((await run.done).stdout).toBe('hello\nclosed\n');
  });

  test('refusals are told after a run, kept after removal, and can be picked', async () => {
    const world = new World({ backend });
    const { stderr } = await world.lea(['run', 'sh', '-c', fetching('a.example', 'a.example', 'b.example')]);
    expect(stderr).toContain('lea: to allow: lea egress allow a.example b.example\n');
    expect((await world.lea(['run', 'true'])).stderr).toBe('');
    expect((await world.inside(fetching('a.example'))).stderr).toBe('');

    const [{ id }] = await world.sandboxes();
    await world.lea(['rm']);
    expect(await json(world, 'denied')).toMatchObject([
      { host: 'a.example', count: 3, sandboxes: [id], command: 'lea egress allow a.example' },
      { host: 'b.example', count: 1 },
    ]);
    expect(await world.lea(['egress', 'denied', '--pick'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('needs a terminal'),
    });

    await world.lea(['egress', 'allow', 'a.example']);
    const terminal = await openTerminal(world, ['egress', 'denied', '--pick']);
    await terminal.sees('Allow which?');
    await terminal.type('1');
    await terminal.press('Enter');
    await terminal.sees(/Allowed b\.example\.[\s\S]*exit 0/);
  });
});

test('twenty commands at once lose nothing', async () => {
  const world = new World({ config: '# mine\negress:\n  allow:\n    - default # keep\n' });
  const hosts = Array.from({ length: 20 }, (_, index) => `h${index}.example`);
  await Promise.all(
    hosts.map((host, index) => world.lea(['egress', 'allow', host, ...(index % 4 ? [] : ['--for', '1h'])])),
  );
  expect((await json(world, 'list')).map(({ entry }) => entry)).toEqual(expect.arrayContaining(hosts));
  expect(readFileSync(join(world.leaHome, 'config.yaml'), 'utf8')).toMatch(/^# mine\n.*- default # keep\n/s);
});

test('check looks up only an allowed name, and exits 1 on a refusal', async () => {
  const world = new World({ config: { egress: { allow: ['example.org', 'corp.example'] } } });
  const unlisted = `n${process.pid}.unlisted.example`;
  const results = await Promise.all(
    ['https://example.org', 'wiki.corp.example', unlisted].map((url) => world.lea(['egress', 'check', url])),
  );
  expect(results).toMatchObject([
    { code: 0, stdout: expect.stringContaining('allowed by the rule example.org, and leads to') },
    { code: 1, stdout: expect.stringContaining('lea egress allow --internal wiki.corp.example') },
    { code: 1, stdout: expect.stringContaining('not on the allowlist') },
  ]);
  expect(dnsLog()).not.toContain(unlisted);
});
