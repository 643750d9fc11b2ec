import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect } from 'vitest';
import { listenOutside, PRIVATE_ADDRESS } from '../support/testbed.ts';
import { testEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, ORDINARY, ROOT, World } from '../support/world.ts';

const cases = [...BACKENDS, CLUSTER.backend].flatMap((backend) => [
  { backend, who: 'a user', user: ORDINARY },
  { backend, who: 'root', user: ROOT },
]);

testEach(cases, ({ backend, user }) => BACKENDS.includes(backend) && user === ORDINARY)(
  'stops cut open streams and end the sandbox on $backend, as $who',
  async ({ backend, user }) => {
    const endless = createServer((_request, response) => response.write('flowing\n'));
    const target = `${PRIVATE_ADDRESS}:${await listenOutside(endless, PRIVATE_ADDRESS)}`;
    const world = new World({ backend, user, config: { egress: { internalHosts: [target] } } });
    const script = `while read -r _; do curl -sN http://${target}/; echo "over $?"; done`;
    const run = world.start(['run', 'bash', '-c', script]);
    let seen = 0;
    const hears = async (text: string) => {
      await expect.poll(() => run.stdout().slice(seen) || run.stderr(), { timeout: 40_000 }).toContain(text);
      seen = run.stdout().length;
    };
    const fetches = (text: string) => {
      run.child.stdin.write('\n');
      return hears(text);
    };
    const lea = async (...args: string[]) => expect(await world.lea(args)).toMatchObject({ code: 0, stderr: '' });

    await fetches('flowing');
    world.configure('egress: [broken');
    await lea('estop', 'network');
    await hears('over 18');
    await fetches('lea resume network\nover');
    await lea('resume');

    await fetches('flowing');
    world.write(join(world.state, 'stop/stop.json'), '{');
    await hears('over 18');
    await lea('resume');

    await fetches('flowing');
    await lea('estop');
    expect((await run.done).code).not.toBe(0);
    expect(await (world.task ? world.task.pod() : world.inspect('agent'))).toBeUndefined();
    world.configure({});
    expect(await world.lea(['run', 'true'])).toMatchObject({ code: 126, stderr: expect.stringContaining('emergency') });
  },
);
