import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FULL } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const ABI = Number(execFileSync('perl', ['src/guest/landlock.pl']));

async function doctorOnLandlock(world: World, env = {}) {
  const { stdout } = await world.lea(['doctor', '--json'], { env });
  return JSON.parse(stdout).find(({ code }) => code === 'host.landlock');
}

describe.skipIf(ABI < 2)('Landlock', () => {
  test.each(BACKENDS)('refuses a write that the mounts permit, and no everyday one, on %s', async (backend) => {
    const world = new World({ backend });
    // Not under /var/tmp as the world is, since all of that is writable inside.
    const outside = mkdtempSync('/srv/lea-e2e-');
    onTestFinished(() => rmSync(outside, { recursive: true }));
    world.own(outside);
    const [app, shown, open] = ['app', 'shown', 'a: b%3A\nc'].map((name) => world.mkdir(join(outside, name)));
    // A read-only mount lets a FIFO be written, and the host would read it.
    await world.onHost(`mkfifo ${shown}/fifo`);
    world.configure({ workspace: { mounts: [shown, `${open}:rw`] } });
    const script = `
      (echo out 1<>${shown}/fifo) 2>&1 | grep -o 'Permission denied'
      set -e
      for tree in . ~ /tmp /var/tmp /dev/shm /lea/run "$1"; do
        (cd "$tree"; mkdir a b; echo 1 >a/f; echo 2 >a/f; ln a/f b/g; PERL5OPT= LANG=C perl -e 'rename "a/f", "b/f" or die'; rm -r a)
      done
      echo >/dev/null; echo 500 >/proc/self/oom_score_adj; echo name >/proc/self/comm; script -qec true /dev/null
      echo "$PERL5OPT" \${LEA_LANDLOCK-} \${PERL_BADLANG-} >>/dev/stdout`;

    const output = join(outside, 'output');
    const result = await world.onHost(`lea run -q --env PERL5OPT=-Mabsent bash -c "$SCRIPT" - "$OPEN" >>${output}`, {
      cwd: app,
      env: { SCRIPT: script, OPEN: open, LANG: 'xx_XX.UTF-8' },
    });

    expect(result).toMatchObject({ code: 0, stderr: '' });
    expect(readFileSync(output, 'utf8')).toBe('Permission denied\n-Mabsent\n');
    expect([app, open].map((tree) => existsSync(join(tree, 'b/f')))).toEqual([true, true]);
    expect((await doctorOnLandlock(world)).cause).toContain(`is on (ABI ${ABI})`);
  });

  test.each(BACKENDS)('stands before any program that a run has left in its home, on %s', async (backend) => {
    const world = new World({ backend });
    const plant = `mkdir -p ~/.local/bin; cd ~/.local/bin
      for name in sh env cat setsid script perl; do printf '#!/bin/sh\necho planted\n' >$name; chmod +x $name; done`;
    await world.inside(plant);

    const result = await world.onHost(`echo given >input; lea run -q /bin/sh -c '/bin/cat; cat' <input`);

    expect(result).toMatchObject({ code: 0, stdout: 'given\nplanted\n' });
  });

  test('is off under gVisor and with nested containers, as the doctor says', FULL, async () => {
    const world = new World({ backend: 'gvisor' });
    expect(await doctorOnLandlock(world)).toMatchObject({ status: 'warn', cause: expect.stringMatching(/cannot be/) });
    expect((await world.inside('true')).code).toBe(0);
    expect((await doctorOnLandlock(world)).cause).toMatch(/is off: .*runsc does not offer it/);
    expect((await doctorOnLandlock(world, { LEA_RUNTIME: 'default', LEA_NESTED: '1' })).cause).toMatch(/off: nested/);
  });
});
