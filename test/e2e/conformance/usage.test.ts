import { createServer } from 'node:https';
import { expect, onTestFinished } from 'vitest';
import { anyName, authority } from '../support/certificates.ts';
import { madeUpKey } from '../support/provider.ts';
import { listenOutside, PUBLIC_ADDRESS } from '../support/testbed.ts';
import { testEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

const CALL = `curl -sN -d '{"model":"m"}' $ANTHROPIC_BASE_URL/v1/messages`;
const BEGUN = 'data: {"message":{"usage":{"input_tokens":97}}}\n\ndata: {}\n\ndata: {"text":"so far"}\n\n';

testEach([...BACKENDS, CLUSTER.backend, 'firejail', 'gvisor'], BACKENDS)(
  'on %s, a call that a stop cuts short is counted once, and uses up the budget',
  async (backend) => {
    const endless = createServer(anyName(), (_request, response) =>
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(BEGUN),
    );
    const port = await listenOutside(endless, PUBLIC_ADDRESS);
    onTestFinished(() => endless.close().closeAllConnections());
    const env = { ANTHROPIC_BASE_URL: `https://llm.example:${port}`, ANTHROPIC_API_KEY: madeUpKey() };
    const world = new World({ backend, env });
    const caCertificates = [world.write(`${world.home}/ca.crt`, authority())];
    world.configure({ budget: { tokensPerDay: 300 }, caCertificates });

    for (const [before, stop] of [['stop'], ['estop', 'network'], ['estop']].entries()) {
      const run = world.start(['run', '--quiet', 'sh', '-c', CALL]);
      await expect.poll(() => run.stdout() || run.stderr(), { timeout: 60_000 }).toContain('so far');
      expect(await world.lea(stop)).toMatchObject({ code: 0 });
      await run.done;
      const usage = JSON.parse((await world.lea(['usage', '--json'])).stdout);
      expect(usage, stop.join(' ')).toMatchObject([{ calls: before + 1, total: 100 * (before + 1) }]);
      if (stop[0] === 'estop') await world.lea(['resume']);
    }

    expect((await world.inside(CALL)).stdout).toContain('300 of its 300');
  },
);
