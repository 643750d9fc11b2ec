import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { expect, it, onTestFinished } from 'vitest';
import { Registry } from '../../../../src/backends/native/registry.ts';
import { identify, isAlive } from '../../../../src/system/processes.ts';
import { scratch } from '../../support/files.ts';

/** A process group whose leader has died. Its one member has `word` among its arguments, and ends with the test. */
async function leaderlessGroup(word: string) {
  const script = `sh -c 'echo $$; read -r _ <&3' "$0" & wait`;
  const child = spawn('sh', ['-c', script, word], { detached: true, stdio: ['ignore', 'pipe', 'ignore', 'pipe'] });
  onTestFinished(() => void child.stdio[3].destroy());
  const [said] = await once(child.stdout, 'data');
  const group = { leader: identify(child.pid), member: identify(Number(said)) };
  child.kill('SIGKILL');
  await once(child, 'exit');
  return group;
}

it.runIf(process.platform === 'linux')("ends what has outlived its leader, and spares a stranger's group", async () => {
  const registry = new Registry(scratch());
  const mark = randomUUID();
  const [own, strangers] = [await leaderlessGroup(mark), await leaderlessGroup(`${mark}-not`)];
  registry.add('app', 'proxy', { ...own.leader, mark });
  registry.add('app', 'run', { ...strangers.leader, mark });
  expect(registry.list()).toEqual([{ id: 'app', up: false }]);

  await registry.remove('app');

  expect([own, strangers].map(({ member }) => isAlive(member))).toEqual([false, true]);
});
