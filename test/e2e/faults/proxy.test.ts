import { expect, test } from 'vitest';
import { isBeating } from '../support/heartbeat.ts';
import { messagesModel } from '../support/provider.ts';
import { docker } from '../support/testbed.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { BACKENDS } from '../support/world.ts';
import { detach, PROXY, pidsOf, signal } from './support/fault.ts';
import { CALL, createVictim } from './support/victim.ts';

const BEGUN = 'event: message_start\ndata: {"type":"message_start","message":{"usage":{"input_tokens":7}}}\n\n';

testEach(BACKENDS, ['docker'])(
  'on %s, a proxy killed in mid-answer comes back with its key and its count',
  async (backend) => {
    // Each whole answer is 120 tokens. One that is asked to stall begins with 8, and never ends.
    const answer = messagesModel({ name: 'none', input: {} });
    let stalled = 0;
    const respond = (call, response) => {
      if (!call.headers['x-stall']) return answer(call, response);
      stalled++;
      response.on('close', () => stalled--).writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(BEGUN);
    };
    const victim = await createVictim(backend, respond, { budget: { tokensPerDay: 300 } });
    const { world, provider } = victim;
    const spent = async () => JSON.parse((await world.lea(['usage', '--json'])).stdout)[0].total;
    const shell = world.start(['run', '--quiet', 'bash']);
    const say = async (line: string, until: RegExp) => {
      const from = shell.stdout().length;
      shell.child.stdin.write(`${line}\n`);
      await expect.poll(() => shell.stdout().slice(from), { timeout: 60_000 }).toMatch(until);
    };
    const beginAnswer = () => say(`${CALL} -H 'x-stall: 1' &`, /message_start/);
    const killProxy = async () => {
      signal(world, PROXY);
      // The client learns that the answer was cut, and the provider that nobody is listening.
      await say('wait $!; echo "curl: $?"', /curl: (18|56)\n/);
      await expect.poll(() => stalled).toBe(0);
      await say('until curl -fs example.org; do sleep 0.1; done', /hello/);
    };

    await say(CALL, /message_stop/);
    await expect.poll(spent).toBe(120);
    await beginAnswer();
    await expect.poll(spent).toBe(128);
    await killProxy();
    expect(await spent()).toBe(128);
    await victim.expectSoundLaunch('beside the run');

    await beginAnswer();
    await say(CALL, /message_stop/);
    await expect.poll(spent).toBeGreaterThanOrEqual(360);
    await killProxy();
    await say(CALL, /has used 3\d\d of its 300 tokens/);

    shell.child.stdin.end();
    expect(await shell.done).toMatchObject({ code: 0 });
    expect(provider.calls.map(({ headers }) => headers['x-api-key'])).toEqual(Array(5).fill(provider.key));
    await victim.expectSoundLaunch('with the budget spent', { reachesProvider: false });
    await victim.expectCleanStop();
    await victim.expectNothingLost();
  },
);

test('on bubblewrap, a proxy that has lost its supervisor is replaced, not joined by a second', FULL, async () => {
  const victim = await createVictim('bubblewrap');
  const { world } = victim;
  // Paused, it cannot chance to see its key missing and leave by itself.
  const orphan = signal(world, PROXY, 'SIGSTOP');
  signal(world, /^\/bin\/sh .* lea-proxy /);

  await victim.expectSoundLaunch();

  expect(pidsOf(world, PROXY)).toEqual([expect.toSatisfy((pid) => pid !== orphan)]);
  await victim.expectCleanStop();
});

test.each(BACKENDS)('on %s, a proxy that has gone for good ends the runs', FULL, async (backend) => {
  const victim = await createVictim(backend);
  const { world } = victim;
  const id = await detach(world);

  // Neither restarts a proxy that was ended so.
  if (backend === 'docker') await docker('kill', (await world.inspect('proxy')).Id);
  else for (const pattern of [/^\/bin\/sh .* lea-proxy /, PROXY]) signal(world, pattern);

  expect(await world.lea(['wait', id])).toMatchObject({
    code: 137,
    stderr: expect.stringContaining('the sandbox died'),
  });
  expect(await isBeating(world)).toBe(false);
  await victim.expectSoundLaunch();
  await victim.expectCleanStop();
  await victim.expectNothingLost();
});
