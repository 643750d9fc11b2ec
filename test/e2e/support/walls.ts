import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { buildSync } from 'esbuild';
import { onTestFinished, vi } from 'vitest';
import { agentStore, findPaths } from '../../../src/config/paths.ts';
import { placeFiles } from '../../../src/sandbox/identity.ts';
import type { Mount } from '../../../src/workspace/mounts/arrange.ts';
import { planFrom } from '../../unit/support/plan.ts';
import { CHECKOUT, docker, INSTALLED } from './testbed.ts';
import type { World } from './world.ts';

// Beside the installed programs, which it finds by its own place.
const DRIVER = join(INSTALLED, 'dist/walls-driver.cjs');
const draft = `${DRIVER}.${process.pid}`;
buildSync({
  entryPoints: [join(CHECKOUT, 'test/e2e/support/walls-driver.ts')],
  outfile: draft,
  bundle: true,
  platform: 'node',
  alias: { ssh2: 'node:os' },
  define: { 'import.meta.dirname': '__dirname' },
  logLevel: 'error',
});
renameSync(draft, DRIVER);

/** A backend in a process of the world's user, with no monitor and no policy. Its guest waits a minute for a proxy. */
export function driveBackend(world: World) {
  const paths = findPaths(world.env, '/');
  const { workspace } = world;
  const files = placeFiles(paths, { workspace });
  const inputs = { workspace, files, agentStore: agentStore(paths), user: { ...world.user, name: 'ann' } };
  const plan = { ...planFrom('', { ...inputs, authorities: [] }), runtime: world.env.LEA_RUNTIME ?? 'default' };

  const { child, done, stdout } = world.spawn([process.execPath, DRIVER]);
  const waiting = [];
  createInterface({ input: child.stdout }).on('line', (line) => {
    const { id, value, error } = JSON.parse(line);
    if (error) waiting[id].reject(new Error(error));
    else waiting[id]?.resolve(value);
  });
  void done.then(({ stderr }) => {
    for (const { reject } of waiting) reject(new Error(`The driver has gone. ${stderr}`));
  });
  const call = (name: string, argument?: unknown) =>
    new Promise((resolve, reject) => {
      child.stdin.write(`${JSON.stringify({ id: waiting.push({ resolve, reject }) - 1, name, argument })}\n`);
    });
  onTestFinished(async () => {
    if (child.exitCode === null && child.signalCode === null) await call('remove');
    const filter = `--filter=label=dev.lea.workspace=${workspace}`;
    // The engine gives up on a container that is slow to die, as a paused one under gVisor can be.
    for (const id of (await docker('ps', '-aq', filter)).match(/\w+/g) ?? [])
      await vi.waitFor(() => docker('rm', '-f', id), { timeout: 45_000, interval: 500 });
    for (const id of (await docker('network', 'ls', '-q', filter)).match(/\w+/g) ?? [])
      await docker('network', 'rm', id);
  }, 60_000);
  return {
    call,
    child,
    /** Tells whether mounts can be added. */
    start: (more: Mount[] = []) => call('start', { ...plan, mounts: [...plan.mounts, ...more] }),
    sawSuspension: () => stdout().includes('"suspended"'),
  };
}
