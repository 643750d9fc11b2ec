import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { messagesModel, startProvider } from '../support/provider.ts';
import { openTerminal } from '../support/terminal.ts';
import { describeEach, FULL, fullUnless } from '../support/tiers.ts';
import { BUBBLEWRAP, CLUSTER, DOCKER, EVERYWHERE, World } from '../support/world.ts';

const WRITE_A_FILE = { name: 'Bash', input: { command: 'env > made-by-claude.txt', description: 'Write a file' } };

describeEach([...EVERYWHERE, CLUSTER], [DOCKER, BUBBLEWRAP, CLUSTER])(
  'the real Claude Code on $backend, as $who',
  (where) => {
    test('works through a turn, and only the provider sees the key', async () => {
      const provider = await startProvider(messagesModel(WRITE_A_FILE));
      const world = new World({ ...where, agents: true, env: provider.env });

      const result = await world.lea(['claude', '-p', 'Write the file.']);

      expect(result).toMatchObject({ code: 0, stdout: 'All done.\n' });
      const made = join(world.work, 'made-by-claude.txt');
      expect(statSync(made).uid).toBe(where.user.uid);
      expect(readFileSync(made, 'utf8')).toContain(`LEA_WORKSPACE=${world.workspace}`);
      expect(readFileSync(made, 'utf8')).not.toContain(provider.key);
      const turns = provider.calls.filter(({ url }) => url.startsWith('/v1/messages'));
      expect(turns.length).toBeGreaterThanOrEqual(2);
      for (const { headers, body } of turns) {
        expect(headers).toMatchObject({ 'x-api-key': provider.key, 'anthropic-version': '2023-06-01' });
        expect(headers.authorization).toBeUndefined();
        expect(body).not.toContain(provider.key);
      }
    });

    test(
      'bare lea starts it in a terminal, with no question before or during the turn',
      fullUnless(where !== CLUSTER),
      async () => {
        const provider = await startProvider(messagesModel(WRITE_A_FILE));
        const world = new World({ ...where, agents: true, env: provider.env });
        const terminal = await openTerminal(world, []);

        await terminal.sees(/bypass permissions on/);
        await terminal.type('Write the file.');
        await terminal.sees('Write the file.');
        await terminal.press('Enter');
        await terminal.sees('All done.');

        // It fetches the work of a run that goes on.
        if (world.task) await world.lea(['diff', '--task', world.task.name]);
        expect(statSync(join(world.work, 'made-by-claude.txt')).size).toBeGreaterThan(0);
      },
    );
  },
);

test('it fetches its plugins over HTTPS, so lea has no refusal of SSH to report', FULL, async () => {
  const provider = await startProvider(messagesModel(WRITE_A_FILE));
  const world = new World({ backend: 'bubblewrap', agents: true, env: provider.env });
  await openTerminal(world, []);
  const log = async () => (await world.lea(['audit'])).stdout;
  await expect.poll(log, { interval: 500, timeout: 40_000 }).toContain('github.com:443');
  expect(await log()).not.toContain('github.com:22');
});
