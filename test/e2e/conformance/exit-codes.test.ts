import { expect, test } from 'vitest';
import { describeEach, fullUnless } from '../support/tiers.ts';
import { BUBBLEWRAP, CLUSTER, DOCKER, EVERYWHERE, World } from '../support/world.ts';

const STACK_FRAME = /^\s+at /m;
const ESCAPE = '\x1b';

async function expectFailures(world: World, table: [args: string[], code: number, reason: string | RegExp][]) {
  for (const [args, code, reason] of table) {
    const result = await world.lea(args);
    const call = `lea ${args.join(' ')}`;
    expect.soft(result, call).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(reason) });
    expect.soft(result.stderr, call).not.toMatch(STACK_FRAME);
    expect.soft(result.stderr, call).not.toContain(ESCAPE);
  }
}

describeEach([...EVERYWHERE, CLUSTER], [DOCKER, BUBBLEWRAP, CLUSTER])('exit codes on $backend, as $who', (where) => {
  const tier = fullUnless(where !== CLUSTER);

  test("a run ends with its command's code, or says why there was none", async () => {
    const world = new World(where);
    world.write('notes.txt', 'not a program');

    expect(await world.inside('exit 42')).toMatchObject({ code: 42, stderr: '' });
    expect(await world.inside('kill -TERM $$')).toMatchObject({ code: 143, stderr: '' });
    await expectFailures(world, [
      [['run', '--workspace', 'missing', 'true'], 125, 'missing is not a directory'],
      [['run', './notes.txt'], 126, 'notes.txt.*Permission denied'],
      [['run', 'no-such-program'], 127, 'no command named no-such-program'],
      [['run', './no-such-file'], 127, 'no command named ./no-such-file'],
      [['run', 'npm test'], 127, 'lea run sh -c'],
      [['run', 'cd', 'src'], 127, 'lea run sh -c'],
      [['stop', 'app'], 1, world.task ? /Did you mean .*app-it-\w{10}\?/ : /Did you mean app-\w{10}\?/],
    ]);
  });

  test('wrong usage is 2 and a failure is 1, except for a run, where both are 125', tier, async () => {
    await expectFailures(new World(where), [
      [['stpo'], 2, /unknown command 'stpo'.*stop/s],
      [['ls', '--jsno'], 2, "unknown option '--jsno'"],
      [['stop', '--all', 'app'], 2, '--all takes no sandbox name'],
      [['stop', 'nothing'], 1, /no sandbox named nothing.*lea ls/s],
      [['run'], 125, 'missing required argument'],
      [['run', '--quite', 'true'], 125, "unknown option '--quite'"],
    ]);
  });

  test('options after a command or an agent are its own', tier, async () => {
    const world = new World({ ...where, agents: true, config: { egress: { allow: ['example.org'] } } });

    const fetched = await world.lea(['run', 'curl', '-sS', 'http://example.org/page']);
    expect(fetched).toMatchObject({ code: 0, stdout: 'hello from example.org/page\n' });

    const echoed = await world.lea(['run', 'printf', '[%s]', '--help', '-q', '--', '', 'a b']);
    expect(echoed).toMatchObject({ code: 0, stdout: '[--help][-q][--][][a b]' });

    const help = await world.lea(['claude', '--help']);
    expect(help).toMatchObject({ code: 0, stdout: expect.stringContaining('Usage: claude') });
  });

  test.each([
    { env: {}, coloured: true },
    { env: { NO_COLOR: '1' }, coloured: false },
    { env: { TERM: 'dumb' }, coloured: false },
  ])('in a terminal with $env, an error has colour: $coloured', tier, async ({ env, coloured }) => {
    const world = new World(where);
    // `script` keeps the escape sequences, which a picture of the screen does not.
    const variables = { TERM: 'xterm', LEA: world.program, ...env };

    const result = await world.spawn(['script', '-qec', '"$LEA" stop nothing', '/dev/null'], { env: variables }).done;

    expect(result).toMatchObject({ code: 1, stdout: expect.stringContaining('no sandbox named nothing') });
    expect(result.stdout.includes(ESCAPE)).toBe(coloured);
  });
});
