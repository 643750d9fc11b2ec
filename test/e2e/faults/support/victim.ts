import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { startProvider } from '../../support/provider.ts';
import { PUBLIC_ADDRESS } from '../../support/testbed.ts';
import { World } from '../../support/world.ts';
import { PROXY, pidsOf } from './fault.ts';
import { expectNothingLeft } from './remains.ts';

export const CALL = `curl -sSN -d '{"model":"m","messages":[]}' $ANTHROPIC_BASE_URL/v1/messages`;

/** A user with something to lose: settings, a stored key, a snapshot and a sandbox's home. */
export async function createVictim(backend: string, respond = (_call, response) => response.end('{}'), settings = {}) {
  const provider = await startProvider(respond);
  const world = new World({ backend, env: { ...provider.env, ANTHROPIC_API_KEY: undefined } });
  const config = world.configure({ egress: { allow: ['example.org'] }, ...settings });
  const saved = readFileSync(config, 'utf8');
  const personal = world.write(join(world.home, 'personal'), '');
  const work = world.write('work', 'first draft');
  expect(await world.lea(['key', 'set', 'anthropic'], { input: provider.key })).toMatchObject({ code: 0 });
  const first = await world.lea(['run', '--snapshot', 'sh', '-c', 'echo login >~/kept; echo spoilt >work']);
  expect(first, first.stderr).toMatchObject({ code: 0 });
  const [snapshot] = JSON.parse((await world.lea(['snapshots', '--json'])).stdout);

  const probes = `exec 2>/dev/null
    curl -s -m 3 --noproxy '*' http://${PUBLIC_ADDRESS}/; echo "direct: $?"
    getent hosts example.org | cut -d. -f1,2
    curl -s example.org example.net
    ls -d ${personal} ${world.leaHome} ${world.env.DOCKER_HOST.replace('unix://', '')}
    for path in ${config} /lea/guest/enter.sh; do (: >>$path) && echo "wrote $path"; done
    grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status
    cat ~/kept; ${CALL} >&2
    cat /proc/[0-9]*/{environ,cmdline}; true`;

  /** The next launch works unaided, keeps the first five promises, and has the user's rules, key and home. */
  async function expectSoundLaunch(label?: string, { reachesProvider = true } = {}) {
    const calls = provider.calls.length;
    const { code, stdout, stderr } = await world.inside(probes);
    expect(code, `${label}\n${stderr}`).toBe(0);
    expect(stdout.split('\n').slice(0, 8), label).toEqual([
      'direct: 7',
      '44.128',
      'hello from example.org/',
      expect.stringMatching(/^lea refused example.net/),
      'CapEff:\t0000000000000000',
      'NoNewPrivs:\t1',
      'Seccomp:\t2',
      'login',
    ]);
    expect(stdout, label).toContain('ANTHROPIC_API_KEY=lea-placeholder');
    expect(stdout.includes(provider.key), label).toBe(false);
    const keys = provider.calls.slice(calls).map(({ headers }) => headers['x-api-key']);
    expect(keys, label).toEqual(reachesProvider ? [provider.key] : []);
  }

  async function expectCleanStop(label?: string) {
    const { code, stderr } = await world.lea(['stop']);
    expect(code, `${label}\n${stderr}`).toBe(0);
    await expectNothingLeft(world, label);
  }

  /** The sixth promise holds, the key is in no file, and the settings, the snapshot and the audit log are whole. */
  async function expectNothingLost({ isPruned = false } = {}) {
    const refused = await world.inside('echo ran', { env: { LEA_RUNTIME: 'no-such-runtime' } });
    expect(refused).toMatchObject({ code: 125, stdout: '', stderr: expect.stringContaining('no-such-runtime') });
    expect((await world.onHost(`grep -rlF ${provider.key} "$LEA_HOME" "$HOME"`)).stdout).toBe('');
    expect(readFileSync(config, 'utf8')).toBe(saved);
    const undone = await world.lea(['undo', '--yes', ...(isPruned ? [] : ['--to', snapshot.id])]);
    expect(undone, undone.stderr).toMatchObject({ code: 0 });
    expect(readFileSync(work, 'utf8')).toBe(isPruned ? 'spoilt\n' : 'first draft');
    const verified = await world.lea(['audit', 'verify']);
    expect(verified, verified.stdout + verified.stderr).toMatchObject({ code: 0 });
  }

  return { world, provider, expectSoundLaunch, expectCleanStop, expectNothingLost };
}

export type Victim = Awaited<ReturnType<typeof createVictim>>;

/** After a kill. A command with `/doomed` among its arguments must have ended before any lea has come by. */
export async function expectRecovery({ world, expectSoundLaunch, expectCleanStop }: Victim, step: string | undefined) {
  await expect.poll(() => pidsOf(world, /\/doomed/), { message: step }).toEqual([]);
  await expectSoundLaunch(step);
  // Two would both write the audit log, and each would keep its own count of tokens.
  expect(pidsOf(world, PROXY), step).toHaveLength(1);
  await expectCleanStop(step);
}

/** Kills at the first step, then at the second, until `kill` finds no more. Gives the steps. */
export async function walk(
  victim: Victim,
  kill: (done: string[]) => Promise<string | undefined>,
  checks = {},
): Promise<string> {
  const steps: (string | undefined)[] = [];
  await victim.expectCleanStop();
  do {
    steps.push(await kill(steps));
    await expectRecovery(victim, steps.at(-1));
  } while (steps.at(-1));
  await victim.expectNothingLost(checks);
  return steps.join('\n');
}
