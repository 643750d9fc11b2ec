import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { testEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, ORDINARY, ROOT, World } from '../support/world.ts';

const places = [...BACKENDS, CLUSTER.backend].flatMap((backend) => [ORDINARY, ROOT].map((user) => ({ backend, user })));

testEach(places, ({ backend, user }) => BACKENDS.includes(backend) && user === ORDINARY)(
  'on $backend, as $user.uid, a connection waits for the answer and goes on',
  async (place) => {
    const world = new World(place);
    const notified = join(world.root, 'notified');
    world.write(join(world.root, 'bin/notify-send'), `#!/bin/sh\necho "$@" >>${notified}`, 0o755);
    world.write('bin/notify-send', '#!/bin/sh\ntouch "$0.ran"', 0o755);
    const env = { PATH: `${world.workspace}/bin:${world.root}/bin:${world.env.PATH}` };
    const script = 'for host in once once kept no; do curl -s $host.example; done';
    const run = world.start(['run', '--ask', 'bash', '-c', script], { env, input: '' });
    const idOf = async (host: string) => {
      const asked = new RegExp(`${host} waits for: lea approve (\\w+)`);
      await expect.poll(run.stderr).toMatch(asked);
      return asked.exec(run.stderr())[1];
    };

    const first = await idOf('once.example');
    expect(JSON.parse((await world.lea(['approvals', '--json'])).stdout)).toMatchObject([
      { id: first, kind: 'host', subject: 'once.example', workspace: world.workspace },
    ]);
    expect((await world.lea(['approve', first])).stdout).toContain('Allowed once.example until');
    await world.lea(['approve', await idOf('kept.example'), '--always']);
    await world.lea(['reject', await idOf('no.example')]);

    expect((await run.done).stdout.trim().split('\n')).toEqual([
      'hello from once.example/',
      'hello from once.example/',
      'hello from kept.example/',
      expect.stringContaining('lea refused no.example: the user was asked, and said no'),
    ]);
    expect(readFileSync(notified, 'utf8')).toContain(`lea approve ${first}`);
    const saved = readFileSync(join(world.leaHome, 'config.yaml'), 'utf8');
    expect([saved.includes('kept.example'), saved.includes('once.example')]).toEqual([true, false]);
    expect(await world.lea(['approve', first])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Nothing waits'),
    });
  },
);
