import { expect, test } from 'vitest';
import { BEAT, isBeating } from '../support/heartbeat.ts';
import { PROXY, pidsOf } from './support/fault.ts';
import { succeeds } from './support/household.ts';
import { startOwnEngine } from './support/own-engine.ts';
import { CALL, createVictim } from './support/victim.ts';

test('a killed engine ends the run, is named while it is down, and needs only a restart', {
  timeout: 300_000,
}, async () => {
  const victim = await createVictim('docker', (call, response) => call.headers['x-stall'] || response.end('{}'));
  const { world } = victim;
  const images = await Promise.all(['agent', 'proxy'].map(async (role) => (await world.inspect(role)).Config.Image));
  await victim.expectCleanStop();
  const engine = await startOwnEngine(images);
  world.env.DOCKER_HOST = engine.host;
  const isDown = expect.stringMatching(/The Docker engine at \S+ does not answer/);
  const other = world.mkdir(`${world.home}/other`);
  await succeeds(world, ['run', 'sleep', '0'], { cwd: other });
  const run = world.start(['run', '--quiet', 'sh', '-c', `${CALL} -H 'x-stall: 1' & echo ready; ${BEAT}`]);
  await expect.poll(run.stdout, { timeout: 60_000 }).toBe('ready\n');
  await expect.poll(() => victim.provider.calls).toHaveLength(1);

  await engine.kill();

  expect(await run.done).toMatchObject({ code: 137, stderr: expect.stringMatching(/the sandbox died.*engine/) });
  await expect.poll(() => succeeds(world, ['audit', '--result', 'stopped'])).toContain('found-dead');
  expect(await world.inside('echo ran')).toMatchObject({ code: 125, stdout: '', stderr: isDown });
  await expect.poll(() => succeeds(world, ['ls'])).toMatch(/^app-\w+ +stopped .*\nother-\w+ +stopped /m);
  // Containers outlive their engine. The command must not work on, with the user's key, where no monitor sees it.
  await expect.poll(() => pidsOf(world, PROXY)).toEqual([]);
  await expect.poll(() => isBeating(world), { timeout: 60_000 }).toBe(false);
  expect(JSON.parse((await world.lea(['usage', '--json'])).stdout)).toMatchObject([{ calls: 1, input: 7 }]);

  await engine.start();

  await victim.expectSoundLaunch();
  expect(await world.inside('echo ran', { cwd: other })).toMatchObject({ code: 0, stdout: 'ran\n' });
  expect(await world.lea(['stop'], { cwd: other })).toMatchObject({ code: 0 });
  await victim.expectCleanStop();
  await victim.expectNothingLost();
});
