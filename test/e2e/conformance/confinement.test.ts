import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKOUT, exec } from '../support/testbed.ts';
import { describeEach, fullUnless } from '../support/tiers.ts';
import { CLUSTER, EVERYWHERE, World } from '../support/world.ts';

describeEach([...EVERYWHERE, CLUSTER], () => true)('a run on $backend, as $who', (where) => {
  test('has no capability and cannot gain one', fullUnless(where !== CLUSTER), async () => {
    const { stdout } = await new World(where).inside('grep ^Cap /proc/self/status; setpriv --dump');

    const sets = stdout.match(/^Cap\w+:.*/gm);
    expect(sets.length).toBeGreaterThanOrEqual(4);
    for (const set of sets) expect(set).toMatch(/:\t0+$/);
    expect(stdout).toMatch(/^no_new_privs: 1$/m);
  });

  test("is under lea's seccomp profile", async () => {
    const world = new World(where);
    await exec('gcc', [
      '-static',
      '-pthread',
      '-o',
      join(world.workspace, 'probe'),
      join(CHECKOUT, 'test/fixtures/probe.c'),
    ]);

    const { stdout } = await world.lea(['run', './probe']);

    const outcomes = Object.fromEntries(
      stdout
        .trim()
        .split('\n')
        .map((line) => line.split(' ')),
    );
    const all = (outcome: string, names: string) => Object.fromEntries(names.split(' ').map((name) => [name, outcome]));
    expect(outcomes).toMatchObject({
      ...all('ok', 'getpid thread socket_unix socket_inet netlink_route'),
      // gVisor has no generic netlink of its own.
      ...(where.backend !== 'gvisor' && all('ok', 'netlink_generic')),
      ...all('EPROTONOSUPPORT', 'netlink_audit'),
      ...all('EAFNOSUPPORT', 'socket_alg'),
      ...all(
        'EPERM',
        'netlink_audit_high_protocol netlink_audit_high_family socket_alg_high socket_vsock socket_vsock_high',
      ),
      ...all('EPERM', 'keyctl bpf perf_event_open reboot syslog fsopen clone_newuser unshare_newuser setns'),
      ...all(
        'ENOSYS',
        'vmsplice cachestat map_shadow_stack futex_wake futex_wait futex_requeue futex_waitv io_pgetevents clone3',
      ),
      ...(process.arch === 'x64' && all('killed', 'i386_getpid i386_socketcall x32_getpid')),
    });
  });
});
