import { createHash, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { sandboxFiles, sandboxId } from '../../../src/sandbox/identity.ts';
import { lockHolder } from '../../../src/system/lock.ts';
import { type ClusterWorld, taskWorld } from '../support/kubernetes.ts';
import { publishImages } from '../support/namespace.ts';
import { messagesModel, startProvider } from '../support/provider.ts';
import { openHostShell } from '../support/terminal.ts';
import { FULL } from '../support/tiers.ts';

const UNTIL_GO = 'until [ -e /tmp/go ]; do sleep 0.1; done';
const SLOW = { timeout: 60_000, interval: 300 };

const inTask = (script: string, task = 'a') => ['run', '--quiet', '--task', task, 'bash', '-c', script];
const json = async (world: ClusterWorld, ...args: string[]) =>
  JSON.parse((await world.lea([...args, '--json'])).stdout);
const changed = async (world: ClusterWorld) =>
  (await json(world, 'diff', '--task', 'a')).changes.map(({ path }) => path);
const objects = (world: ClusterWorld, kinds = 'pods,pvc,secrets,networkpolicies') =>
  world.kubectl('get', kinds, '-o', 'name');
const podOf = (world: ClusterWorld, role: string) => world.kubectl('get', 'pods', `-l=dev.lea.role=${role}`, '-o=name');
const phases = (world: ClusterWorld) => world.kubectl('get', 'pods', '-o=jsonpath={.items[*].status.phase}');

/** As the cluster's admin, behind lea's back. */
async function inPod(world: ClusterWorld, script: string) {
  return world.kubectl('exec', await podOf(world, 'agent'), '-c', 'agent', '--', 'sh', '-c', script);
}

async function detach(world: ClusterWorld, script: string): Promise<string> {
  const result = await world.lea(['--detach', ...inTask(script)]);
  expect(result.code, result.stderr).toBe(0);
  return result.stdout.trim();
}

async function killMonitor(world: ClusterWorld, signal = 'SIGKILL') {
  const { monitorLock } = sandboxFiles(world, sandboxId(world.workspace, 'a'));
  process.kill(lockHolder(monitorLock), signal);
  await expect.poll(() => lockHolder(monitorLock)).toBeUndefined();
}

describe('a task on a cluster', { timeout: 300_000 }, () => {
  beforeAll(publishImages, 900_000);

  test('gets no hidden file, gives its work back, and leaves nothing behind', async () => {
    const world = await taskWorld({ config: { limits: { cpus: 1, memory: '1g' } } });
    const secret = randomBytes(12).toString('hex');
    world.write('.env', `TOKEN=${secret}\n`);
    await world.onHost('git add -f .env && git commit -qm slip && git rm -q --cached .env && git commit -qm mend');
    expect(await world.lea(['run', 'true'])).toMatchObject({ stderr: expect.stringContaining('Add --task NAME') });

    const search = `grep -rs ${secret} . ~ /lea/borrowed; git log -p | grep ${secret}; env | grep KUBERNETES_; ls /var/run/secrets`;
    const first = await world.lea(inTask(`{ ${search}; } 2>/dev/null; echo one >new; rm README.md; echo kept >~/note`));
    expect(first, first.stderr).toMatchObject({ code: 0, stdout: '' });
    const pods = JSON.parse(await world.kubectl('get', 'pods', '-l=dev.lea.role in (agent,proxy)', '-o=json')).items;
    expect(pods.map(({ spec }) => spec.volumes.some((volume) => volume.secret))).toEqual([false, true]);
    expect(pods[0].spec.containers[1].resources.limits).toMatchObject({ cpu: '1', memory: '1Gi' });
    expect(await changed(world)).toEqual(['README.md', 'new']);
    expect((await world.lea(['drop', 'a'])).stderr).toContain('changes that were not applied');

    expect((await world.lea(['stop', '--task', 'a'])).code).toBe(0);
    expect(await objects(world, 'pods,secrets')).toBe('');
    world.write('later', 'from the user\n');
    expect((await world.lea(['sync', 'a'])).code).toBe(0);
    const again = await world.lea(inTask('cat later ~/note; echo two >>new'), { env: { LEA_BACKEND: undefined } });
    expect(again, again.stderr).toMatchObject({ code: 0, stdout: 'from the user\nkept\n' });
    expect((await world.lea(['apply', 'a', '--yes'])).code).toBe(0);
    expect(readFileSync(join(world.workspace, 'new'), 'utf8')).toBe('one\ntwo\n');
    const ignoring = `printf '%s\\n' data .mypy_cache '*.csv' >.gitignore`;
    await world.lea(inTask(`${ignoring}; mkdir data .mypy_cache; touch data/a .mypy_cache/b c.csv`));
    expect((await world.lea(['drop', 'a'])).stderr).toMatch(/git ignores, on the cluster: c\.csv, data\/\n/);
    await world.lea(inTask('rm -r data c.csv .gitignore .mypy_cache'));
    expect(await world.lea(['drop', 'a'])).toMatchObject({ code: 0 });
    expect(await objects(world)).toBe('');
    expect(await world.lea(['audit', 'verify'])).toMatchObject({ code: 0 });
  });

  test('is refused where NetworkPolicies are not enforced', async () => {
    const world = await taskWorld({ enforced: false });
    const result = await world.lea(inTask('echo ran'));
    expect(result).toMatchObject({ code: 125, stdout: '', stderr: expect.stringMatching(/NetworkPolic/) });
    expect(await objects(world)).toBe('');

    // Without --backend, it does not start here instead.
    world.configure({ kubernetes: { namespace: 'mistyped' } });
    const again = await world.lea(inTask('echo ran'), { env: { LEA_BACKEND: undefined } });
    expect(again).toMatchObject({ code: 125, stdout: '', stderr: expect.stringContaining('mistyped') });
    expect(await world.lea(['prune'])).toMatchObject({ stdout: expect.not.stringContaining('mistyped') });
  });

  test('goes on without its monitor, under its policy and budget, and the next lea collects all', async () => {
    const provider = await startProvider(messagesModel({ name: 'none', input: {} }));
    const config = { egress: { allow: ['example.org'] }, budget: { tokensPerDay: 110 } };
    const world = await taskWorld({ env: provider.env, config });
    const status = (rest: string) => `curl -s -o /dev/null -w '%{http_code}\\n' ${rest}`;
    const call = status(
      `-d '{"model":"m","stream":true,"messages":[]}' -H content-type:application/json $ANTHROPIC_BASE_URL/v1/messages`,
    );
    const away = [status('http://example.org/'), status('http://example.net/'), call, call].join('; ');
    const run = await detach(world, `echo before; ${UNTIL_GO}; ${away}; echo x >made; echo after >&2; exit 3`);
    await expect.poll(async () => (await world.lea(['logs', run])).stdout).toBe('before\n');

    await killMonitor(world);
    // The run's end sweeps this away too, though no monitor is there.
    await expect(inPod(world, 'touch /tmp/go; sleep 60')).rejects.toMatchObject({ code: 137 });

    const waited = await world.lea(['wait', run]);
    expect(waited).toMatchObject({ code: 3, stderr: expect.stringContaining('example.net') });
    const logs = await world.lea(['logs', run]);
    expect(logs).toMatchObject({
      stdout: expect.stringMatching(/^before\n200\n403\n200\n4\d\d\n$/),
      stderr: 'after\n',
    });
    expect(provider.calls).toMatchObject([{ headers: { 'x-api-key': provider.key } }]);
    expect(await json(world, 'tasks')).toMatchObject([
      { state: 'failed', exitCode: 3, tokens: 120, changes: { files: 1 } },
    ]);
    expect(await world.lea(['audit', 'verify'])).toMatchObject({ code: 0 });
  });

  test('loses nothing with its connection, and a change of rules names what it did not reach', async () => {
    const world = await taskWorld({ relayed: true, config: { egress: { allow: [] } } });
    const status = 'curl -s -o /dev/null -w "%{http_code}\\n" http://example.org/';
    const run = world.start(inTask(`echo ready; head -c 3000000 | sha256sum; while read -r _; do ${status}; done`));
    await expect.poll(run.stdout, { timeout: 200_000 }).toBe('ready\n');
    const bytes = randomBytes(3_000_000);
    run.child.stdin.write(bytes);
    world.link.cut();

    const unreached = await world.lea(['egress', 'allow', 'example.org']);
    expect(unreached).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/app-a-\w+: its proxy on the cluster was not reached/),
    });
    expect((await world.lea(['diff', '--task', 'a'])).code).not.toBe(0);
    world.link.restore();
    const sum = `${createHash('sha256').update(bytes).digest('hex')}  -\n`;
    await expect.poll(run.stdout, SLOW).toBe(`ready\n${sum}`);
    expect((await world.lea(['egress', 'allow', 'example.org'])).code).toBe(0);
    run.child.stdin.write('\n');
    await expect.poll(run.stdout).toBe(`ready\n${sum}200\n`);
    expect((await world.lea(['estop', 'network'])).code).toBe(0);
    run.child.stdin.write('\n');
    await expect.poll(run.stdout).toBe(`ready\n${sum}200\n403\n`);

    world.link.cut();
    for (const _ of ['first', 'again'])
      expect(await world.lea(['estop'])).toMatchObject({ code: 1, stderr: expect.stringMatching(/app-a-\w+/) });
    world.link.restore();
    expect((await world.lea(['estop'])).code).toBe(0);
    expect(await podOf(world, 'agent')).toBe('');
    expect((await run.done).code).toBe(137);
  });

  test('keeps the work and output of a pod that is evicted while no monitor is there', async () => {
    const world = await taskWorld();
    const run = await detach(world, `${UNTIL_GO}; echo x >made; echo said; touch /tmp/done; sleep 600`);
    await killMonitor(world, 'SIGTERM');
    await inPod(world, 'touch /tmp/go; until [ -e /tmp/done ]; do sleep 0.1; done');
    await world.evict(await podOf(world, 'agent'));

    expect(await changed(world)).toEqual(['made']);
    expect((await world.lea(['wait', run])).code).toBe(137);
    expect((await world.lea(['logs', run])).stdout).toBe('said\n');
    await expect.poll(() => objects(world, 'pods,secrets'), SLOW).toBe('');
  });

  describe('in full', FULL, () => {
    test.for(['agent', 'proxy'])('says that its %s was evicted, and goes on in new pods', async (role) => {
      const world = await taskWorld();
      const run = world.start(inTask('echo x >made; echo kept >~/note; echo ready; sleep 600'));
      await expect.poll(run.stdout, { timeout: 200_000 }).toBe('ready\n');
      await world.evict(await podOf(world, role));
      expect(await run.done).toMatchObject({
        code: 137,
        stderr: expect.stringMatching(new RegExp(`${role}'s pod was (evicted|deleted)`)),
      });
      expect(await changed(world)).toEqual(['made']);
      expect(await world.lea(inTask('cat made ~/note'))).toMatchObject({ code: 0, stdout: 'x\nkept\n' });
    });

    test('says that its volume has been deleted, and goes on from what was fetched', async () => {
      const world = await taskWorld();
      await world.lea(inTask('echo x >made'));
      await world.kubectl('delete', 'pods,pvc', '--selector=dev.lea.role=agent');
      expect(await changed(world)).toEqual(['made']);
      const next = await world.lea(inTask('cat made'));
      expect(next).toMatchObject({
        code: 0,
        stdout: 'x\n',
        stderr: expect.stringContaining('volume has been deleted'),
      });
    });

    test('ends at its deadline while the laptop is closed, refuses what nobody answers, and keeps the work', async () => {
      const config = { kubernetes: { deadlineHours: 80 / 3600 }, egress: { unknown: 'ask' } };
      const world = await taskWorld({ relayed: true, config });
      const run = await detach(
        world,
        `${UNTIL_GO}; curl -s -o /dev/null -w '%{http_code}\\n' http://example.net/; echo x >made; sleep 600`,
      );
      world.link.freeze();
      await inPod(world, 'touch /tmp/go');
      await expect
        .poll(() => phases(world), { timeout: 150_000, interval: 2_000 })
        .toMatch(/^((Succeeded|Failed) ?){2}$/);
      world.link.cut();
      world.link.restore();

      expect(await changed(world)).toEqual(['made']);
      expect((await world.lea(['wait', run])).code).toBe(137);
      expect((await world.lea(['logs', run])).stdout).toBe('403\n');
    });

    test('outlasts a token that expires', async () => {
      const world = await taskWorld({ relayed: true });
      const run = await detach(world, `${UNTIL_GO}; echo x >made; echo said`);
      await world.revokeToken();
      world.link.cut();
      world.link.restore();
      await inPod(world, 'touch /tmp/go');
      expect(await world.lea(['diff', '--task', 'a'])).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/log in/i),
      });

      await world.renewToken();
      expect(await world.lea(['wait', run])).toMatchObject({ code: 0 });
      expect((await world.lea(['logs', run])).stdout).toBe('said\n');
      expect(await changed(world)).toEqual(['made']);
    });

    test("shows a shell's screen again under a new monitor, which takes another run beside it", async () => {
      const world = await taskWorld();
      const terminal = await openHostShell(world);
      await terminal.enter('lea --task a shell');
      await terminal.sees(/@app-a-\w+:.*\$/);
      await terminal.enter('mark=$((6 * 7)); echo "first $mark"');
      await terminal.sees('first 42');
      await killMonitor(world);
      await terminal.sees('see lea ps');
      await terminal.enter('clear; lea attach --task a');
      await terminal.sees('attaching to');
      await terminal.sees(/attaching to[\s\S]*first 42/);
      expect(await world.lea(inTask('echo beside'))).toMatchObject({ code: 0, stdout: 'beside\n' });
      await terminal.enter('echo "second $mark"; exit 5');
      await terminal.sees('second 42');
      await expect.poll(() => json(world, 'ps', '--all')).toMatchObject([{ exitCode: 5 }]);
    });

    test('is followed by lea logs -f across the death of its monitor', async () => {
      const world = await taskWorld();
      const run = await detach(world, `echo before; ${UNTIL_GO}; echo after`);
      const logs = world.start(['logs', '-f', run]);
      await expect.poll(logs.stdout).toBe('before\n');
      process.kill(lockHolder(sandboxFiles(world, sandboxId(world.workspace, 'a')).monitorLock), 'SIGKILL');
      await inPod(world, 'touch /tmp/go');
      expect(await logs.done).toMatchObject({ code: 0, stdout: 'before\nafter\n' });
    });

    test('is sent an agent that its image lacks', async () => {
      const world = await taskWorld({ agents: true });
      const result = await world.lea(['--task', 'a', 'codex', '--version']);
      expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('codex') });
    });

    test('passes on more output than a pod keeps, whole', async () => {
      const world = await taskWorld();
      const { stdout } = await world.onHost(
        'lea run --quiet --task a seq 6000000 | (sleep 3; sha256sum); seq 6000000 | sha256sum',
      );
      const [inside, outside] = stdout.split('\n');
      expect(inside).toBe(outside);
    });

    test('is refused a later run once another policy has opened its walls', async () => {
      const world = await taskWorld();
      expect((await world.lea(inTask('true'))).code).toBe(0);
      const spec = { podSelector: {}, policyTypes: ['Egress'], egress: [{}] };
      await world.create({
        apiVersion: 'networking.k8s.io/v1',
        kind: 'NetworkPolicy',
        metadata: { name: 'open' },
        spec,
      });
      expect(await world.lea(inTask('echo ran'))).toMatchObject({
        code: 125,
        stdout: '',
        stderr: expect.stringContaining('open'),
      });
    });

    test("is pruned after a drop that did not reach the cluster, and nobody else's objects are", async () => {
      const world = await taskWorld({ relayed: true });
      await detach(world, 'sleep 600');
      expect((await world.lea(inTask('true', 'b'))).code).toBe(0);
      const labels = { 'dev.lea.owner': 'another', 'dev.lea.sandbox': sandboxId(world.workspace, 'a') };
      const spec = { podSelector: { matchLabels: labels }, policyTypes: ['Egress'] };
      await world.create({
        apiVersion: 'networking.k8s.io/v1',
        kind: 'NetworkPolicy',
        metadata: { name: 'theirs', labels },
        spec,
      });
      const others = (await objects(world)).split('\n').filter((name) => !/-app-a-|-probe$/.test(name));
      world.link.cut();
      expect(await world.lea(['drop', 'a', '--yes'])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('lea prune'),
      });
      world.link.restore();

      expect(await world.lea(['prune', '--yes'])).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('its task is gone'),
      });
      expect((await objects(world)).split('\n').filter((name) => !/app-b.*-probe$/.test(name))).toEqual(others);
    });

    test.for([
      { fault: 'a quota', quota: { pods: '1' }, said: /quota/ },
      {
        fault: 'an image that is not there',
        config: { image: { packages: ['sl'] } },
        said: /lea build --backend kubernetes/,
      },
      { fault: 'a RuntimeClass that is not there', config: { runtime: 'none' }, said: /RuntimeClass/ },
    ])('does not start with $fault, and says so', async ({ quota, config, said }) => {
      const world = await taskWorld({ config });
      if (quota) {
        await world.create({
          apiVersion: 'v1',
          kind: 'ResourceQuota',
          metadata: { name: 'small' },
          spec: { hard: quota },
        });
        await world.kubectl('wait', '--for=jsonpath={.status.hard.pods}=1', 'resourcequota/small');
      }
      expect(await world.lea(inTask('true'))).toMatchObject({ code: 125, stderr: expect.stringMatching(said) });
      expect(await objects(world)).toBe('');
    });

    test('runs under the RuntimeClass that `runtime` names', async () => {
      const world = await taskWorld({ config: { runtime: 'gvisor' } });
      const result = await world.lea(inTask('uname -r'));
      expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\d/) });
      expect(result.stdout.trim()).not.toBe(release());
    });
  });
});
