import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { madeUpKey, startProvider } from '../support/provider.ts';
import { describeEach, FULL } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const CALL = `curl -s -d '{"model":"m","messages":[]}' $ANTHROPIC_BASE_URL/v1/messages`;

/** A server that takes only the key in the vault, and a program that prints it. */
async function setUp(backend: string, print = 'cat') {
  const state = { key: '' };
  const provider = await startProvider(({ headers }, response) => {
    const isRight = [headers['x-api-key'], headers.authorization?.slice('Bearer '.length)].includes(state.key);
    response.writeHead(isRight ? 200 : 401).end(isRight ? 'answered\n' : 'refused\n');
  });
  const world = new World({ backend, env: provider.env });
  const apiKeyCommand = ['sh', '-c', `cd; echo >>asked; ${print} vault`];
  const services = { api: { baseUrl: `${provider.url}/api`, apiKeyCommand } };
  world.configure({ providers: { anthropic: { apiKeyCommand } }, services });
  const rotate = (stored?: string) => {
    state.key = madeUpKey();
    world.write(join(world.home, 'vault'), stored ?? state.key);
  };
  rotate();
  return { world, provider, state, rotate, asked: () => readFileSync(join(world.home, 'asked'), 'utf8').length };
}

describeEach(BACKENDS, ['bubblewrap'])('on %s', (backend) => {
  test.each([
    ['provider', CALL],
    ['service', 'curl -s $LEA_SERVICE_API_URL/things'],
  ])("a %s's key is fetched once, stays outside, and is renewed unseen when it is refused", async (_kind, call) => {
    const { world, provider, state, rotate, asked } = await setUp(backend);
    expect((await world.inside(`${call}; env`)).stdout).not.toContain(state.key);
    const run = world.start(['run', 'bash', '-c', `for turn in 1 2 3; do ${call}; read; done`]);
    await expect.poll(run.stdout).toBe('answered\n');
    expect(asked()).toBe(1);

    rotate();
    run.child.stdin.write('\n');
    await expect.poll(run.stdout).toBe('answered\nanswered\n');
    expect((await world.inside(call)).stdout).toBe('answered\n');
    expect((await world.onHost(`grep -rlF ${state.key} "$LEA_HOME"`)).stdout).toBe('');
    rotate('wrong');
    run.child.stdin.end('\n');

    expect((await run.done).stdout).toBe('answered\nanswered\nrefused\n');
    expect(provider.calls.some(({ headers }) => headers['x-api-key'] === provider.key)).toBe(false);
  });

  test('a key that expires is renewed before any call is refused', FULL, async () => {
    const { world, provider, rotate, asked } = await setUp(
      backend,
      `printf '{"token":"%s","expires_in":2}' $(cat vault) #`,
    );
    const run = world.start(['run', 'bash', '-c', `${CALL}; read; ${CALL}`]);
    await expect.poll(run.stdout).toBe('answered\n');
    rotate();
    const before = asked();
    await expect.poll(asked).toBeGreaterThan(before + 1);
    run.child.stdin.end('\n');

    expect((await run.done).stdout).toBe('answered\nanswered\n');
    expect(provider.calls).toHaveLength(2);
  });

  test('a program that fails stops the launch with its own words', FULL, async () => {
    const { world } = await setUp(backend, 'echo the vault is locked >&2; false');
    const { code, stdout, stderr } = await world.inside('echo started');
    expect({ code, stdout }).toEqual({ code: 125, stdout: '' });
    expect(stderr).toMatch(/apiKeyCommand \(.*config\.yaml.*\) ended with 1: the vault is locked/);
  });
});

test('other commands know of a key command without running it', FULL, async () => {
  const world = new World({ backend: 'bubblewrap' });
  world.configure({ services: { billing: { baseUrl: 'https://billing.example.org', apiKeyCommand: ['nosuch'] } } });

  expect((await world.lea(['egress', 'check', 'https://billing.example.org/x'])).code).toBe(0);
  const { stdout } = await world.lea(['doctor']);
  for (const line of ['names nosuch, which is no program', 'billing, from a program']) expect(stdout).toContain(line);
  expect((await world.lea(['key', 'set', 'billing'], { input: 'k' })).stderr).toContain('that is used instead');
  expect((await world.lea(['--model-only', 'run', 'true'])).code).toBe(0);
});
