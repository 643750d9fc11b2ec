import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { WORKSTATION_ADDRESS } from '../support/testbed.ts';
import { BACKENDS, World } from '../support/world.ts';

test.each(BACKENDS)('on %s, no sandbox reaches lea web, even with its port opened', async (backend) => {
  const other = createServer((_request, response) => response.end('other\n'));
  await once(other.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void other.close());
  const world = new World({ backend });
  const opened = join(world.root, 'opened');
  world.write(join(world.root, 'bin/xdg-open'), `#!/bin/sh\n{ echo "$@"; cat "$1"; } >${opened}`, 0o755);
  const web = world.start(['web', '--port', '0', '--open'], { env: { PATH: `${world.root}/bin:${world.env.PATH}` } });
  await expect.poll(web.stdout).toContain('token=');
  const { port } = new URL(web.stdout());
  world.configure({ egress: { hostPorts: [Number(port), other.address().port] } });

  const { stdout } = await world.inside(`curl -s localhost:${other.address().port}; curl -si localhost:${port}/`);

  expect(stdout).toBe('other\n');
  expect((await fetch(`http://127.0.0.1:${port}/`)).status).toBe(200);
  await expect(fetch(`http://${WORKSTATION_ADDRESS}:${port}/`)).rejects.toThrow();
  expect(
    readFileSync(opened, 'utf8')
      .split('\n')
      .map((line) => line.includes('token=')),
  ).toEqual([false, true, false]);
});
