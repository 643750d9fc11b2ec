import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { testEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

testEach([...BACKENDS, CLUSTER.backend], BACKENDS)(
  '%s: the audit log tells what happened, outlives the sandbox and shows an edit',
  async (backend) => {
    const world = new World({ backend });
    const script = `curl -s 'unlisted.example/?word=hush'; ls ${world.state}/audit && exit 1; exit 7`;
    expect((await world.lea(['run', 'sh', '-c', script])).code).toBe(7);
    await world.lea(['egress', 'allow', 'a.example']);
    await world.lea(['rm']);

    const { stdout } = await world.lea(['audit', '--since', '1h', '--json']);
    expect(stdout).not.toContain('hush');
    const events = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(events.filter(({ type }) => type !== 'command')).toMatchObject([
      { type: 'launch', result: 'started' },
      { type: 'run', action: 'sh', result: 'started' },
      { type: 'egress', host: 'unlisted.example', result: 'refused', rule: 'not-listed' },
      { type: 'run', result: 'exited', exitCode: 7 },
      { type: 'policy', action: 'allow a.example' },
      { type: 'stop', result: 'stopped' },
      { type: 'stop', result: 'removed' },
    ]);
    expect(await world.lea(['audit', 'verify'])).toMatchObject({ code: 0 });

    const file = join(world.state, 'audit/host-000001.jsonl');
    writeFileSync(file, readFileSync(file, 'utf8').replace('"version":1', '"version":2'));
    expect(await world.lea(['audit', 'verify'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${file}:1:`),
    });
  },
);
