import { expect, test } from 'vitest';
import { BEAT, isBeating } from '../support/heartbeat.ts';
import { openTerminal } from '../support/terminal.ts';
import { describeEach, fullUnless } from '../support/tiers.ts';
import { BUBBLEWRAP, CLUSTER, DOCKER, EVERYWHERE, World } from '../support/world.ts';

const WAIT = 'echo ready; while :; do sleep 0.1; done';

async function startScript(world: World, script: string) {
  const run = world.start(['run', '--quiet', 'bash', '-c', script]);
  await expect.poll(run.stdout, { timeout: 60_000 }).toContain('ready');
  return run;
}

describeEach([...EVERYWHERE, CLUSTER], [DOCKER, BUBBLEWRAP, CLUSTER])('signals on $backend, as $who', (where) => {
  const tier = fullUnless(where !== CLUSTER);

  test('in a terminal, a resize and one Ctrl-C reach the command and spare the proxy', async () => {
    const world = new World({ ...where, config: { egress: { allow: ['example.org'] } } });
    const script = `trap 'echo "now $(stty size)"' WINCH; trap 'echo interrupted; over=1' INT
      echo "first $(stty size)"; until [ "$over" ]; do sleep 0.1; done; curl -sS http://example.org/after; exit 7`;
    const terminal = await openTerminal(world, ['run', 'bash', '-c', script]);

    await terminal.sees('first 30 100');
    await terminal.resize(120, 40);
    await terminal.sees('now 40 120');
    await terminal.press('C-c');
    await terminal.sees(/^exit \d+/m);

    expect(await terminal.screen()).toMatch(/interrupted\s+hello from example.org\/after\s+exit 7/);
    expect((await terminal.screen()).match(/interrupted/g)).toHaveLength(1);
  });

  test('Ctrl-P reaches the command without waiting for another key', tier, async () => {
    const script = 'stty -icanon -echo; echo ready; echo "key$(head -c 1 | od -An -tx1)"';
    const terminal = await openTerminal(new World(where), ['run', 'sh', '-c', script]);

    await terminal.sees('ready');
    await terminal.press('C-p');

    await terminal.sees(/key 10\s+exit 0/);
  });

  test('lea shell is interactive, with job control', tier, async () => {
    const terminal = await openTerminal(new World(where), ['shell']);
    const enter = (line: string) => terminal.type(`${line}\r`);

    await terminal.sees(/[$#]$/);
    await enter(`sh -c 'echo job $((6 * 7)); exec sleep 600'`);
    await terminal.sees('job 42');
    await terminal.press('C-z');
    await terminal.sees('Stopped');
    await enter('bg; jobs');
    await terminal.sees('Running');
    await enter('exit 3');

    await terminal.sees(/^exit 3/m);
  });

  test("the launcher's SIGINT and SIGTERM reach the command, and SIGTERM ends one that ignores it", tier, async () => {
    const world = new World(where);

    const polite = await startScript(world, `trap 'echo INT' INT; trap 'echo TERM; exit 9' TERM; ${WAIT}`);
    polite.child.kill('SIGINT');
    await expect.poll(polite.stdout).toContain('INT');
    polite.child.kill('SIGTERM');
    expect(await polite.done).toMatchObject({ code: 9, stdout: 'ready\nINT\nTERM\n' });

    const deaf = await startScript(world, `trap '' TERM; echo ready; ${BEAT}`);
    await expect.poll(() => isBeating(world)).toBe(true);
    deaf.child.kill('SIGTERM');
    expect(await deaf.done).toMatchObject({ code: 137 });
    expect(await isBeating(world)).toBe(false);
  });

  test(
    'a killed launcher takes its command and what that started with it, and no other run',
    tier,
    async ({ skip }) => {
      skip(where === CLUSTER, "a task's run outlives its client");
      const world = new World(where);
      const killLauncher = async () => {
        const run = await startScript(world, `trap '' TERM HUP; setsid sh -c '${BEAT}' & echo ready; ${BEAT}`);
        await expect.poll(() => isBeating(world)).toBe(true);
        run.child.kill('SIGKILL');
        await expect.poll(() => isBeating(world)).toBe(false);
      };

      await killLauncher();

      const other = await world.occupy();
      await killLauncher();
      other.child.stdin.end('still here\n');
      expect(await other.done).toMatchObject({ code: 0, stdout: 'ready\nstill here\n' });
    },
  );
});
