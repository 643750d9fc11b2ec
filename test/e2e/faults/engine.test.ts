import { expect, test } from 'vitest';
import { BEAT, isBeating } from '../support/heartbeat.ts';
import { startOwnEngine } from './support/own-engine.ts';
import { processesOf } from './support/remains.ts';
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
  expect(await world.inside('true', { cwd: other })).toMatchObject({ code: 0 });
  const run = world.start(['run', '--quiet', 'sh', '-c', `${CALL} -H 'x-stall: 1' & echo ready; ${BEAT}`]);
  await expect.poll(run.stdout, { timeout: 60_000 }).toBe('ready\n');
  await expect.poll(() => victim.provider.calls).toHaveLength(1);

  await engine.kill();

  expect(await run.done).toMatchObject({ code: 125, stderr: isDown });
  expect(run.stderr()).toContain('Start it');
  expect((await world.lea(['audit', '--result', 'stopped'])).stdout).toContain('found-dead');
  expect(await world.inside('echo ran')).toMatchObject({ code: 125, stdout: '', stderr: isDown });
  expect(await world.lea(['ls'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^app-\w+ +stopped .*\nother-\w+ +unknown /m),
    stderr: isDown,
  });
  // Containers outlive their engine. The command must not work on, with the user's key, when its launcher has gone.
  const proxies = () => processesOf(world).filter(({ command }) => /^node .*proxy\.cjs/.test(command));
  await expect.poll(proxies).toHaveLength(1);
  await expect.poll(() => isBeating(world), { timeout: 60_000 }).toBe(false);
  expect(JSON.parse((await world.lea(['usage', '--json'])).stdout)).toMatchObject([{ calls: 1, input: 7 }]);

  await engine.start();

  await victim.expectSoundLaunch();
  expect(await world.inside('echo ran', { cwd: other })).toMatchObject({ code: 0, stdout: 'ran\n' });
  expect(await world.lea(['stop'], { cwd: other })).toMatchObject({ code: 0 });
  await victim.expectCleanStop();
  await victim.expectNothingLost();
});
