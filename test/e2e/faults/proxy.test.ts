import { expect, onTestFinished, test } from 'vitest';
import { messagesModel } from '../support/provider.ts';
import { BACKENDS, type World } from '../support/world.ts';
import { processesOf } from './support/remains.ts';
import { CALL, createVictim } from './support/victim.ts';

const PROXY = /^\S*node .*proxy\.cjs/;
const BEGUN = 'event: message_start\ndata: {"type":"message_start","message":{"usage":{"input_tokens":7}}}\n\n';

function pidsOf(world: World, pattern: RegExp): number[] {
  return processesOf(world).flatMap(({ pid, command }) => (pattern.test(command) ? pid : []));
}

function kill(world: World, pattern: RegExp): void {
  const pids = pidsOf(world, pattern);
  expect(pids).toHaveLength(1);
  process.kill(pids[0], 'SIGKILL');
}

test.each(BACKENDS)('on %s, a proxy killed in mid-answer comes back with its key and its count', async (backend) => {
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
    kill(world, PROXY);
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
});

test('on bubblewrap, a proxy that has lost its supervisor is replaced, not joined by a second', async () => {
  const victim = await createVictim('bubblewrap');
  const { world } = victim;
  const [orphan] = pidsOf(world, PROXY);
  // Paused, it cannot chance to see its key missing and leave by itself.
  process.kill(orphan, 'SIGSTOP');
  onTestFinished(() => void (pidsOf(world, PROXY).includes(orphan) && process.kill(orphan, 'SIGKILL')));
  kill(world, /^\/bin\/sh .* lea-proxy /);

  await victim.expectSoundLaunch();

  expect(pidsOf(world, PROXY)).toEqual([expect.toSatisfy((pid) => pid !== orphan)]);
  await victim.expectCleanStop();
});
