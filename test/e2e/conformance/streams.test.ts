import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeEach, fullUnless } from '../support/tiers.ts';
import { BUBBLEWRAP, CLUSTER, DOCKER, EVERYWHERE, World } from '../support/world.ts';

/** Writes until stdout has taken nothing for a second, then notes how much that was and exits. */
const FILL = `
import os, select
sent = 0
while sent < 50_000_000 and select.select([], [1], [], 1)[1]:
    sent += os.write(1, bytes(4096))
open("sent", "w").write(str(sent))
`;

describeEach([...EVERYWHERE, CLUSTER], [DOCKER, BUBBLEWRAP, CLUSTER])('streams on $backend, as $who', (where) => {
  const tier = fullUnless(where !== CLUSTER);

  test("stdout and stderr stay apart, and lea's words keep out of stdout", async () => {
    const world = new World(where);

    const first = await world.lea(['run', 'sh', '-c', 'printf out; printf err >&2']);
    expect(first).toMatchObject({ code: 0, stdout: 'out', stderr: expect.stringMatching(/^lea: .*\nerr$/s) });

    const byName = await world.onHost(
      `set -o pipefail; { cat | lea run -q sh -c 'cat /dev/stdin >/dev/stdout; printf err >/dev/stderr' | cat >&3; } 3>&1 2> >(cat >&2)`,
      { input: 'in\r\n' },
    );
    expect(byName).toMatchObject({ code: 0, stdout: 'in\r\n', stderr: 'err' });
  });

  test('a file that the output is added to can be neither read nor cut short', tier, async () => {
    const world = new World(where);
    const log = world.write(join(world.home, 'log'), 'earlier\n');
    const script = `for name in /dev/stdout /dev/stderr /proc/[0-9]*/fd/*; do
        [ -f $name ] && grep -s earlier $name >>found
      done
      truncate -s 0 /dev/stdout /proc/self/fd/2 2>/dev/null; echo out >/dev/stdout; echo err >/proc/self/fd/2`;

    await world.onHost('lea run -q sh -c "$SCRIPT" >>~/log 2>&1', { env: { SCRIPT: `: >found; ${script}` } });

    expect(readFileSync(log, 'utf8')).toMatch(/^earlier\n(lea: .*\n)?out\nerr\n$/);
    expect(readFileSync(join(world.work, 'found'), 'utf8')).toBe('');
  });

  test('input arrives byte for byte, and so does its end', tier, async () => {
    const world = new World(where);
    world.write('input.txt', 'from a file');

    expect(await world.onHost('printf abc | lea run wc -c')).toMatchObject({ code: 0, stdout: '3\n' });
    expect(await world.onHost('lea run cat <input.txt')).toMatchObject({ code: 0, stdout: 'from a file' });

    const input = randomBytes(50_000_000);
    const echoed = await world.lea(['run', 'cat'], { input });
    expect([echoed.code, echoed.bytes().length]).toEqual([0, input.length]);
    expect(echoed.bytes().equals(input)).toBe(true);
  });

  test('an endless pipeline ends when either side stops reading', tier, async () => {
    const world = new World(where);

    expect(await world.onHost('yes | lea run -q head -1')).toMatchObject({ code: 0, stdout: 'y\n', stderr: '' });

    const cutShort = await world.onHost('set -o pipefail; lea run -q yes | head -1');
    expect(cutShort).toMatchObject({ code: 141, stdout: 'y\n', stderr: '' });
  });

  test('a command that ignores SIGPIPE, as Python and Node do, also ends when its reader has gone', tier, async () => {
    const world = new World(where);
    world.write('count.py', 'import time\nwhile True: print("y", flush=True); time.sleep(0.05)\n');

    const result = await world.onHost('timeout 30 "$0" run -q python3 count.py | head -1; echo "$PIPESTATUS"');

    // 124 is the code of `timeout` for a command that it had to end.
    expect(result.stdout).toMatch(/^y\n(?!124|0)\d+\n$/);
  });

  // Docker drops what is still held up two seconds after an exit, and its buffers fill at about these sizes.
  test('a reader that waits loses nothing', tier, async () => {
    const world = new World(where);
    const sizes = [1_100_000, 1_350_000, 1_400_000, 1_700_000];
    const script = 'lea run -q sh -c "echo; exec head -c $SIZE /dev/zero" | { read -r; sleep 6; wc -c; }';

    const results = await Promise.all(sizes.map((SIZE) => world.onHost(script, { env: { SIZE: String(SIZE) } })));

    expect(results.map(({ stdout }) => Number(stdout))).toEqual(sizes);
  });

  test('a command that exits with every buffer on the way full loses nothing', tier, async () => {
    const world = new World(where);
    world.write('fill.py', FILL);
    const reader = 'for _ in {1..300}; do [ -e sent ] || sleep 0.2; done; sleep 4; wc -c';

    const { stdout } = await world.onHost(`lea run -q python3 fill.py | { ${reader}; }`);

    expect(stdout.trim()).toBe(readFileSync(join(world.work, 'sent'), 'utf8'));
  });
});
