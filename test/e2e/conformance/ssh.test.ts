import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startSshd } from '../support/sshd.ts';
import { exec } from '../support/testbed.ts';
import { describeEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

describeEach([...BACKENDS, CLUSTER.backend], BACKENDS)('SSH on %s', (backend) => {
  test('git pushes with a key that it cannot read or misuse, to a listed host, whose key is pinned', async () => {
    const world = new World({ backend });
    const server = await startSshd(world, 'ed25519');
    const reach = `git ls-remote ${server.url}`;
    expect((await world.inside(reach)).stderr).toContain('lea refused forge.example');

    const allowed = await world.lea(['egress', 'allow', '--ssh', server.host]);
    expect(allowed.stderr).toMatch(/pinned the keys .*\n +ssh-ed25519 SHA256:.*goes round lea's branch/s);
    const pushed =
      await world.inside(`git init -q && git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m first &&
      git push -q ${server.url} HEAD:refs/heads/work && ssh-add -L >/tmp/key.pub && cat /tmp/key.pub &&
      ! echo anything | ssh-keygen -Y sign -n git -f /tmp/key.pub`);
    expect(pushed).toMatchObject({ code: 0, stdout: (await world.lea(['ssh-key'])).stdout });
    expect(await exec('git', ['-C', server.repository, 'log', '--format=%s', 'work'])).toBe('first');

    await server.newHostKey();
    expect((await world.inside(reach)).stderr).toContain('Host key verification failed');
    const careless =
      'ssh -o StrictHostKeyChecking=no -o GlobalKnownHostsFile=/dev/null -o UserKnownHostsFile=/dev/null';
    expect((await world.inside(`GIT_SSH_COMMAND='${careless}' ${reach}`)).stderr).toContain('agent refused operation');

    await world.lea(['ssh-key', '--forget', server.host]);
    expect((await world.inside(reach)).code).toBe(0);
  });
});

test.each(['rsa', 'ecdsa'])("a server's %s key is taken from the user's hashed known_hosts", async (type) => {
  const world = new World({ backend: 'bubblewrap' });
  const server = await startSshd(world, type);
  await exec('ssh-keygen', ['-H', '-f', world.write(join(world.home, '.ssh/known_hosts'), server.knownHostsLine())]);
  world.own(world.home);

  const result = await world.inside(`git ls-remote ${server.url}`, { env: { LEA_GIT_SSH: server.host } });

  expect(result.code).toBe(0);
  expect(result.stderr).not.toContain('pinned');
});
