import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runProgram } from './support/library-program.ts';
import { CHECKOUT } from './support/testbed.ts';
import { BACKENDS, World } from './support/world.ts';

test.for(BACKENDS)('a program runs commands and moves files, and exits once it has closed: %s', async (backend) => {
  const world = new World({ backend });
  const hostFile = world.write(join(world.root, 'private.txt'), 'private');
  symlinkSync(hostFile, join(world.workspace, 'link'));
  const text = readFileSync(join(CHECKOUT, 'test/e2e/support/library-user.mjs'), 'utf8');
  expect(await runProgram(world, 'user.mjs', text, hostFile)).toMatchObject({ code: 0, stdout: '', stderr: '' });
});

test('the example in the manual runs', async () => {
  const world = new World({ backend: 'bubblewrap' });
  const [, example] = /```js\n(.*?)```/s.exec(readFileSync(join(CHECKOUT, 'docs/reference/library.md'), 'utf8'));
  const result = await runProgram(world, 'example.mjs', example, world.workspace);
  expect(result, result.stderr).toMatchObject({ code: 0, stdout: '0 2 notes/todo.txt\nwrite tests\nship\n\n' });
});

test('the autonomy level and the emergency stop refuse with a typed error', async () => {
  const world = new World({ backend: 'bubblewrap' });
  world.write('kept.txt', 'kept');
  const text = `import { execFileSync } from 'node:child_process';
    import { openSandbox, PolicyRefusal } from 'lea';
    const show = (call) => call.then(String, (error) => error instanceof PolicyRefusal && error.code).then(console.log);
    const sandbox = await openSandbox({ autonomy: 'read-only' });
    await show(sandbox.writeFile('kept.txt', 'lost'));
    await show(sandbox.exec('rm kept.txt'));
    await show(sandbox.readFile('kept.txt'));
    await show(sandbox.exec('cat kept.txt | wc -c').then(({ stdout }) => stdout.trim()));
    execFileSync(process.argv[2], ['estop'], { stdio: 'ignore' });
    await show(sandbox.exec(['ls']));
    await sandbox.close();`;
  const result = await runProgram(world, 'refused.mjs', text, world.program);
  expect(result, result.stderr).toMatchObject({ code: 0, stdout: 'command\ncommand\nkept\n4\nestop\n' });
});

test('a run that a program starts outlives it, and another program takes it up', async () => {
  const world = new World({ backend: 'bubblewrap' });
  const starter = `import { openSandbox } from 'lea';
    const sandbox = await openSandbox();
    await sandbox.start('echo "$WORD"; echo oops >&2; sleep 600', { env: { WORD: 'plain' } });
    const terminal = { columns: 50, rows: 10 };
    const run = await sandbox.start('tput setaf 1; echo ready; read line; echo "$line $(stty size)"; exit 4', { terminal });
    await sandbox.close();
    console.log(run.id);`;
  const started = await runProgram(world, 'starter.mjs', starter);
  expect(started, started.stderr).toMatchObject({ code: 0, stderr: '' });
  await world.occupy();

  const taker = `import assert from 'node:assert/strict';
    import { getRun, listRuns } from 'lea';
    const textOf = async (chunks) => {
      const text = { stdout: '', stderr: '' };
      for await (const { stream, bytes } of chunks) text[stream] += Buffer.from(bytes);
      return text;
    };
    const [attended, , plain] = await Promise.all((await listRuns()).map(({ id }) => getRun(id)));
    const run = await getRun(process.argv[2]);
    await assert.rejects(run.wait({ signal: AbortSignal.abort() }), { name: 'AbortError' });
    const failing = await run.attach({ onOutput: () => Promise.reject(new Error('mine')) });
    await assert.rejects(failing.ended, /mine/);
    const leaving = await run.attach({ onOutput() {} });
    await leaving.detach();
    assert.equal(await leaving.ended, null);

    let seen = '';
    const attachment = await run.attach({ size: { columns: 70, rows: 20 }, onOutput: ({ bytes }) => (seen += Buffer.from(bytes)) });
    assert.throws(() => attachment.resize({ columns: 0 }), /Cannot use this size/);
    attachment.write('typed\\r');
    assert.deepEqual([await attachment.ended, await run.wait()], [4, 4]);
    assert.match(seen, /ready.*typed 20 70/s);
    assert.equal((await textOf(run.logs())).stdout, 'ready\\ntyped\\ntyped 20 70\\n');

    const followed = textOf(plain.logs({ follow: true }));
    assert.deepEqual([await plain.kill(), await attended.kill()], [143, 143]);
    assert.deepEqual(await followed, { stdout: 'plain\\n', stderr: 'oops\\n' });
    assert.deepEqual([(await listRuns()).length, (await listRuns({ all: true })).length], [0, 2]);`;
  const result = await runProgram(world, 'taker.mjs', taker, started.stdout.trim());
  expect(result, result.stderr).toMatchObject({ code: 0, stderr: '' });
});
