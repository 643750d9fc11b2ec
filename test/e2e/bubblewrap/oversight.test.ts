import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { anyName, authority } from '../support/certificates.ts';
import { madeUpKey, startProvider } from '../support/provider.ts';
import { openTerminal } from '../support/terminal.ts';
import { listenOutside, PUBLIC_ADDRESS } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

test('lea audit --follow tells of keys, approvals, dead launchers and stops', FULL, async () => {
  const config = { autonomy: 'supervised', commands: { allow: ['default', 'touch'] } };
  const world = new World({ backend: 'bubblewrap', config });
  const key = madeUpKey();
  await world.lea(['key', 'set', 'openai'], { input: key });
  const follower = world.start(['audit', '--follow', '--json']);
  const events = () =>
    follower
      .stdout()
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const tells = (event: object) => expect.poll(events).toContainEqual(expect.objectContaining(event));
  await tells({ type: 'policy', action: 'set openai', rule: 'keys' });
  await world.lea(['key', 'rm', 'openai']);
  await tells({ type: 'policy', action: 'remove openai', rule: 'keys' });

  const first = world.start(['run', 'touch', 'one'], { input: '' });
  await expect.poll(first.stderr).toMatch(/lea approve \w+/);
  await world.lea(['approve', /lea approve (\w+)/.exec(first.stderr())[1], '--always']);
  expect((await first.done).code).toBe(0);
  await tells({ type: 'approval', actor: 'user', action: 'touch', result: 'approved', rule: 'always' });
  expect(await world.lea(['run', 'touch', 'two'])).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining('lea approve'),
  });
  expect(existsSync(join(world.workspace, 'two'))).toBe(true);

  const doomed = await world.occupy(['--autonomy', 'full']);
  doomed.child.kill('SIGKILL');
  await tells({ type: 'run', actor: 'lea', action: 'sh', result: 'killed', rule: 'launcher-died' });

  await world.lea(['estop']);
  await tells({ type: 'estop', action: 'stop', result: 'stopped', rule: 'kill-all' });
  expect((await world.lea(['run', 'true'])).code).toBe(126);
  await tells({ type: 'launch', result: 'refused' });
  await world.lea(['resume']);
  await tells({ type: 'estop', action: 'resume' });

  expect(follower.stdout()).toBe((await world.lea(['audit', '--json'])).stdout);
  expect(follower.stdout()).not.toContain(key);
  expect((await world.lea(['audit', 'verify'])).code).toBe(0);
});

test.each([
  { keys: ['Enter'], code: 1 },
  { keys: ['C-d'], code: 1 },
  { keys: ['C-c'], code: 130 },
  { keys: ['y', 'Enter'], code: 0 },
])('lea undo asks on a terminal, and after $keys exits with $code', FULL, async ({ keys, code }) => {
  const world = new World({ backend: 'bubblewrap' });
  await world.lea(['run', '--snapshot', 'touch', 'made']);
  const terminal = await openTerminal(world, ['undo']);
  await terminal.sees(/delete +made[\s\S]*undo this\? \[y\/N\]/);
  await terminal.press(...keys);
  await terminal.sees(new RegExp(`exit ${code}\\b`));
  expect(existsSync(join(world.workspace, 'made'))).toBe(code !== 0);
});

test('lea estop network cuts a TLS tunnel, a stream from the provider and a host port', async () => {
  const open = new Set<string>();
  const endless = (name: string) => (_request, response) => {
    open.add(name);
    response.on('close', () => open.delete(name));
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(`: ${name} flows\n\n`);
  };
  const provider = await startProvider(endless('provider'));
  const [secure, local] = [createTlsServer(anyName(), endless('tunnel')), createServer(endless('port'))];
  const site = `stream.example:${await listenOutside(secure, PUBLIC_ADDRESS)}`;
  await once(local.listen(0, '127.0.0.1'), 'listening');
  for (const server of [secure, local]) onTestFinished(() => server.close().closeAllConnections());
  const { port } = local.address();
  const config = { egress: { allow: [site], hostPorts: [port] } };
  const world = new World({ backend: 'bubblewrap', env: provider.env, config });
  world.write('ca.crt', authority());
  const script = `call() { curl -sN "$@"; echo "over $?"; }
    call --cacert ca.crt https://${site} & call -d {} $ANTHROPIC_BASE_URL/v1/messages & call 127.0.0.1:${port} & wait`;
  const run = world.start(['run', 'bash', '-c', script], { input: '' });
  await expect.poll(() => run.stdout().match(/flows/g) ?? []).toHaveLength(3);

  expect((await world.lea(['estop', 'network'])).code).toBe(0);

  expect((await run.done).stdout.match(/over [1-9]/g)).toHaveLength(3);
  await expect.poll(() => [...open]).toEqual([]);
});
