import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runProgram } from './support/library-program.ts';
import { messagesModel, startProvider } from './support/provider.ts';
import { CHECKOUT } from './support/testbed.ts';
import { FULL, testEach } from './support/tiers.ts';
import { World } from './support/world.ts';

const COMMIT = 'git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm First';
const source = (path: string) => readFileSync(join(CHECKOUT, path), 'utf8');

test('a program makes tasks, reviews them, applies, syncs and drops them', async () => {
  const world = new World({ backend: 'bubblewrap' });
  world.write('a.txt', 'committed\n');
  await world.onHost(COMMIT);
  const result = await runProgram(world, 'user.mjs', source('test/e2e/support/library-task-user.mjs'));
  expect(result, result.stderr).toMatchObject({ code: 0, stdout: '', stderr: '' });
});

/** A model that gives each conversation another answer: a wrong one, the best, and then ever longer right ones. */
function fickleModel() {
  const count = { begun: 0, going: 0, most: 0 };
  const respond = (call, response) => {
    const hasTools = call.url.startsWith('/v1/messages?') && call.body.includes('"name":"Bash"');
    const isFirst = hasTools && !call.body.includes('"tool_result"');
    if (hasTools) count.going += isFirst ? 1 : -1;
    count.most = Math.max(count.most, count.going);
    const turn = isFirst ? count.begun++ : 0;
    const command = turn === 0 ? 'echo 41 >answer.txt' : `seq 42 ${41 + turn} >answer.txt`;
    messagesModel({ name: 'Bash', input: { command, description: 'Answer' } })(call, response);
  };
  return { count, respond };
}

testEach([
  { backend: 'bubblewrap', tasks: 3, parallel: 2, flags: ['--tasks', '3'], kept: 2 },
  { backend: 'docker', tasks: 10, parallel: 4, flags: ['--discard'], kept: 0, ...FULL },
])(
  'examples/fan-out.mjs applies the best of $tasks tasks, $parallel at a time, on $backend',
  { timeout: 600_000 },
  async ({ backend, tasks, parallel, flags, kept }) => {
    const { count, respond } = fickleModel();
    const { env } = await startProvider(respond);
    const world = new World({ backend, agents: true, env, config: { tasks: { parallel } } });
    world.write('answer.txt', 'unknown\n');
    world.write('package.json', JSON.stringify({ scripts: { test: 'grep -qx 42 answer.txt' } }));
    await world.onHost(COMMIT);

    const example = source('examples/fan-out.mjs');
    const result = await runProgram(world, 'fan-out.mjs', example, ...flags, world.workspace, 'Find the answer.');

    expect(result.code, result.stdout + result.stderr).toBe(0);
    expect(readFileSync(join(world.workspace, 'answer.txt'), 'utf8')).toBe('42\n');
    expect(result.stdout.match(/fails the tests/g)).toHaveLength(1);
    expect(result.stdout.match(/passes/g)).toHaveLength(tasks - 1);
    expect(count.begun).toBe(tasks);
    expect(count.most).toBeLessThanOrEqual(parallel);
    expect(result.stderr).toContain('queued');
    expect(JSON.parse((await world.lea(['tasks', '--json'])).stdout)).toHaveLength(kept);
  },
);
