import { existsSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { describeEach } from '../support/tiers.ts';
import { driveBackend } from '../support/walls.ts';
import { BUBBLEWRAP, DOCKER, EVERYWHERE, World } from '../support/world.ts';

const TICK = 'while [ ! -e enough ]; do echo >> ticks; sleep 0.01; done';

describeEach(EVERYWHERE, [DOCKER, BUBBLEWRAP])('on $backend, as $who', ({ backend, user }) => {
  const canMount = ['docker', 'bubblewrap'].includes(backend);

  async function started() {
    const world = new World({ backend, user });
    const walls = driveBackend(world);
    expect(await walls.start()).toBe(canMount);
    const at = (name: string) => join(world.workspace, name);
    const ticks = () => statSync(at('ticks'), { throwIfNoEntry: false })?.size ?? 0;
    const expectStill = async () => {
      const before = ticks();
      await sleep(500);
      expect(ticks()).toBe(before);
    };
    const ticking = async (script = TICK) => {
      const before = ticks();
      const output = walls.call('run', script).catch(() => {});
      await expect.poll(ticks).toBeGreaterThan(before);
      return { output };
    };
    return { world, ...walls, at, ticks, expectStill, ticking };
  }

  test('a pause holds every process, and neither a shell nor the guest notices', async () => {
    const { world, call, ticks, expectStill, ticking, sawSuspension } = await started();
    const { output } = await ticking(`set -m; (setsid bash -c '${TICK}' &)
      sleep 100 & kill -STOP $!; asleep=$!
      (${TICK}); echo "job: $?"; grep -o 'State:.T' /proc/$asleep/status; kill -KILL $asleep`);

    for (let round = 0; round < 10; round++) for (const name of ['pause', 'resume']) await call(name);
    for (const name of ['pause', 'pause']) await call(name);
    await expectStill();
    for (const name of ['resume', 'resume']) await call(name);
    const before = ticks();
    await expect.poll(ticks).toBeGreaterThan(before);

    world.write('enough', '');
    expect(await output).toContain(backend === 'gvisor' ? 'job: 0\n' : 'job: 0\nState:\tT');
    expect(sawSuspension()).toBe(false);
  });

  test.each(['end', 'remove'])('%s works while it is paused', async (name) => {
    const { call, expectStill, ticking } = await started();
    const { output } = await ticking();
    await call('pause');

    await call(name);

    await output;
    await expectStill();
  });

  test('it does not run on when whoever paused it dies', async () => {
    const { call, child, ticks, ticking } = await started();
    await ticking(`trap '' HUP; ${TICK}`);
    await call('pause');
    const before = ticks();

    child.kill('SIGKILL');

    await sleep(1_000);
    expect(ticks()).toBe(before);
  });

  test('a process whose timer keeps sending it SIGCONT does not keep running', async () => {
    const { call, ticks, ticking } = await started();
    const [create, set] = process.arch === 'x64' ? [222, 223] : [107, 110];
    await ticking(`perl -e 'my ($event, $id, $times) = (pack("Q i i x48", 0, 18, 0), pack("i", 0), pack("q4", (0, 2e8) x 2));
      syscall(${create}, 1, $event, $id) == 0 && syscall(${set}, unpack("i", $id), 0, $times, 0) == 0 or die $!;
      open my $ticks, ">>", "ticks"; select undef, undef, undef, 0.005 while syswrite $ticks, "."'`);

    await call('pause');

    const grows = async (before = ticks()) => (await sleep(1_000, ticks))() > before;
    await expect.poll(() => grows()).toBe(false);
  });

  test.runIf(canMount)('mounts reach a run that is under way, in order and as restricted as asked', async () => {
    const { world, call, at, ticking } = await started();
    const own = (name: string) => join(world.state, 'own', name);
    const many = Array.from({ length: 400 }, (_, index) => `many/${index}`);
    for (const name of ['.env', 'kept', 'held/file']) world.write(name, 'host\n');
    for (const name of ['mask', 'held/file', 'held/covered']) world.write(own(name), 'own\n');
    await world.onHost(
      `mkdir many ${own('many')}; for name in ${many.join(' ')}; do echo host > $name; echo own > ${own('$name')}; done`,
    );
    const { output } = await ticking(`${TICK}; cat .env held/file kept; cat many/* | uniq -c | xargs
      for name in .env kept held/covered held/file held/new many/7; do echo run 2>/dev/null > $name && echo "wrote $name"; done
      grep -c "$PWD/.* r[ow],nosuid,nodev" /proc/self/mountinfo; ls /sources 2>/dev/null`);

    await call('pause');
    await call('mount', [
      { source: own('mask'), target: at('.env'), writable: false },
      { source: at('kept'), target: at('kept'), writable: false },
      { source: own('held'), target: at('held'), writable: true },
      { source: own('mask'), target: at('held/covered'), writable: false },
      ...many.map((name) => ({ source: own(name), target: at(name), writable: true })),
    ]);
    await call('resume');
    world.write('enough', '');

    expect(await output).toBe('own\nown\nhost\n400 own\nwrote held/file\nwrote held/new\nwrote many/7\n404\n');
    expect(readFileSync(own('held/new'), 'utf8')).toBe('run\n');
    expect(readFileSync(at('held/file'), 'utf8')).toBe('host\n');
    expect(existsSync(at('held/new'))).toBe(false);
  });

  test.runIf(canMount)('nothing is mounted at the end of a link', async () => {
    const { world, call, at } = await started();
    const source = world.write(join(world.state, 'mask'), '');
    world.write('real/file', 'host\n');
    symlinkSync('real', at('directory'));
    symlinkSync('real/file', at('file'));

    for (const name of ['directory/file', 'file']) {
      const mounted = call('mount', [{ source, target: at(name), writable: false }]);
      await expect(mounted).rejects.toThrow(`cannot open ${at(name)}`);
    }

    expect(await call('run', 'cat real/file')).toBe('host\n');
  });

  test.runIf(backend === 'docker')('a run cannot reach into the process that adds a mount', async () => {
    const { world, call, at, ticking } = await started();
    const source = world.write(join(world.state, 'mask'), '');
    world.write('.env', 'host\n');
    const { output } = await ticking(`echo >> ticks; until [ -e enough ]; do for p in /proc/[0-9]*; do
      read -r name < $p/comm && [ "$name" = perl ] && [ $p != /proc/1 ] || continue
      echo seen; [ -e $p/root/sources ] || [ -e $p/fd/0 ] && echo reached; done; done 2>/dev/null | sort -u`);

    for (let round = 0; round < 3; round++) await call('mount', [{ source, target: at('.env'), writable: false }]);
    world.write('enough', '');

    expect(await output).toBe('seen\n');
  });
});
