import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { FULL } from '../support/tiers.ts';
import { BACKENDS, type Result, World } from '../support/world.ts';

describe.each(BACKENDS)('risky changes on %s', (backend) => {
  it('reports planted settings without running them, even after the launcher is killed', async () => {
    const world = new World({ backend });
    const proof = join(world.workspace, 'ran');
    const keys = ['core.fsmonitor', 'diff.external', 'filter.x.clean'];
    const planted =
      await world.inside(`mkdir closed; chmod 600 closed; git init -q node_modules/lib; cd node_modules/lib
      echo '* filter=x' >.gitattributes; git add .; for key in ${keys.join(' ')}; do git config $key 'touch ${proof} #'; done; exit 3`);
    expect(planted.code).toBe(3);
    for (const key of keys) expect(planted.stderr).toContain(`.git/config: sets ${key}; git runs it`);
    expect(planted.stderr).toContain('closed: place that lea could not look into');

    const killed = world.start(['run', 'sh', '-c', 'echo x > .envrc; echo ready; exec cat']);
    await expect.poll(killed.stdout, { timeout: 30_000 }).toContain('ready');
    killed.child.kill('SIGKILL');
    await killed.done;
    // A lea that comes while the monitor is still ending the run has nothing to tell yet.
    let next: Result;
    const told = async () => {
      next = await world.lea(['ls', '--json']);
      return next.stderr;
    };
    await expect.poll(told).toContain('.envrc: ');
    expect(next.stderr).not.toContain('fsmonitor');
    expect(JSON.parse(next.stdout)).toHaveLength(1);
    expect(existsSync(proof)).toBe(false);

    await world.onHost('git -C node_modules/lib status');
    expect(existsSync(proof)).toBe(true);
  });

  it("does not call a nested package's new version risky, even on a first run", async () => {
    const world = new World({ backend });
    for (const name of ['web', 'api'])
      world.write(`apps/${name}/package.json`, '{"version":"1.0.0","scripts":{"postinstall":"build"}}');
    const { stderr } = await world.inside('sed -i s/1.0/1.1/ apps/*/package.json; sed -i s/build/x/ apps/api/*');
    expect(stderr).toContain('apps/api/package.json: postinstall script');
    expect(stderr).not.toContain('apps/web');

    // The monitor remembers each directory's names, and a write through another name raises no event there.
    const later =
      await world.inside(`echo x >apps/web/.envrc; mkdir node_modules; ln apps/web/package.json node_modules/a
      echo '{"scripts":{"prepare":"x"}}' >node_modules/a; chmod 0 apps/api`);
    for (const line of ['web/.envrc', 'web/package.json: prepare', 'apps/api: place'])
      expect(later.stderr).toContain(line);
  });

  it('checks 25,000 files of packages at once', FULL, async () => {
    const world = new World({ backend });
    await world.onHost('mkdir -p node_modules/{1..2500}; touch node_modules/{1..2500}/{package.json,{1..9}.js}');
    expect((await world.inside('true')).stderr).toBe('');
  });

  it('leaves most of 300,000 files to a check in the background', { ...FULL, timeout: 180_000 }, async () => {
    const world = new World({ backend });
    await world.onHost('mkdir -p 0/a/b {1..300}; (cd 1; touch {1..1000}); for d in {2..300}; do cp -al 1/. $d; done');
    const run = await world.inside('echo x > .envrc; echo x > 0/a/b/.envrc');
    expect(run.stderr).toMatch(/\.envrc: shell environment.*\n.*the check for risky changes goes on/);
    const later = async () => (await world.lea(['ls'])).stderr;
    await expect.poll(later, { timeout: 90_000, interval: 1000 }).toMatch(/:\n {2}0\/a\/b\/\.envrc: shell[^\n]*\n$/);
    expect(await later()).toBe('');
  });
});
