import { once } from 'node:events';
import { expect, test } from 'vitest';
import { startProvider } from '../support/provider.ts';
import { describeEach } from '../support/tiers.ts';
import { CLUSTER, EVERYWHERE, World } from '../support/world.ts';

const CALL = 'curl -sSN -d {} $ANTHROPIC_BASE_URL/v1/messages';

/** A call from the sandbox whose answer the test writes, piece by piece. */
async function openCall(where) {
  let answer = (_response) => {};
  const answering = new Promise((resolve) => {
    answer = resolve;
  });
  const provider = await startProvider((_call, response) => answer(response));
  const world = new World({ ...where, env: provider.env });
  const client = world.start(['run', '--quiet', 'sh', '-c', `exec ${CALL}`]);
  const response = (await answering).writeHead(200, { 'content-type': 'text/event-stream' });
  response.write('data: 1\n\n');
  await expect.poll(client.stdout).toBe('data: 1\n\n');
  return { world, client, response };
}

describeEach([...EVERYWHERE, CLUSTER])('the forwarder on $backend, as $who', (where) => {
  test('passes each event on before the next is sent, and shows a cut as an error', async () => {
    const { client, response } = await openCall(where);
    response.write('data: 2\n\n');
    await expect.poll(client.stdout).toContain('data: 2');

    response.destroy();

    expect(await client.done).toMatchObject({ code: 18, stderr: expect.stringContaining('transfer closed') });
  });

  test("closes the provider's side when the client cancels, and outlives peers that reset", async () => {
    const { world, client, response } = await openCall(where);
    await world.occupy();
    const closed = once(response, 'close');
    client.child.kill('SIGINT');
    await closed;

    const resetAtEveryByte = `
      const request = 'CONNECT claude.ai:443 HTTP/1.1\\r\\nHost: claude.ai\\r\\n\\r\\nx';
      for (let length = 0; length <= request.length; length++) {
        const socket = net.connect(8415, 'lea-proxy', () => socket.write(request.slice(0, length), () => socket.resetAndDestroy()));
      }`;
    expect((await world.lea(['run', 'node', '-e', resetAtEveryByte])).code).toBe(0);
    expect((await world.inside('curl -s claude.ai')).stdout).toBe('hello from claude.ai/\n');
    if (where.backend === 'docker') expect((await world.inspect('proxy')).RestartCount).toBe(0);
  });
});
