import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { reside } from '../../../src/guest/resident.ts';
import { scratch } from '../support/files.ts';

vi.mock('../../../src/guest/ssh.ts', () => ({ serveSshAgent() {} }));

it.each([1, 2])('opens one bridge for forwarded ports if the proxy starts after %i of its dials', async (refused) => {
  const root = scratch();
  const routes: string[] = [];
  const proxy = createServer((client) =>
    client.once('data', (head) => {
      routes.push(/route: (\S+)/.exec(String(head))[1]);
      // Two lists of host ports, both empty.
      client.write(`HTTP/1.1 200 OK\r\n\r\n${routes.at(-1) === 'host-ports' ? '\n\n' : ''}`);
    }),
  );
  await once(proxy.listen(join(root, 'proxy')), 'listening');
  onTestFinished(() => void proxy.close());
  let dials = 0;

  void reside(
    () => connect(join(root, ++dials > refused ? 'proxy' : 'absent')).unref(),
    () => {},
  );

  await expect.poll(() => routes.toSorted()).toEqual(['forwarded-ports', 'host-ports']);
});
