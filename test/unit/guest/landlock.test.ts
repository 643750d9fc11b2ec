import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import { landlockVariables } from '../../../src/sandbox/run-spec.ts';
import { scratch } from '../support/files.ts';

const WALL = ['/usr/bin/perl', resolve('src/guest/landlock.pl')];
const ABI = process.platform === 'linux' ? Number(execFileSync(WALL[0], WALL.slice(1))) : 0;

function run([program, ...args]: string[], cwd: string, env = {}) {
  return spawnSync(program, args, { cwd, env: { PATH: '/usr/bin:/bin', ...env }, encoding: 'utf8' });
}

it('names the writable mounts and the scratch space, and nothing with nested containers', () => {
  const mounts = [
    { source: '/state/home', target: '/lea/home', writable: true },
    { source: '/shown', target: '/shown', writable: false },
    { source: '/a:100%', target: '/a:100%', writable: true },
  ];
  expect(landlockVariables({ mounts, nested: false })).toEqual({
    LEA_LANDLOCK: '/lea/home:/a%3A100%25:/tmp:/var/tmp:/dev/shm:/dev/mqueue:/lea/run',
  });
  expect(landlockVariables({ mounts, nested: true })).toEqual({});
});

describe.skipIf(ABI < 3)('landlock.pl', () => {
  it.each([
    'echo more >>file',
    `perl -e 'truncate "file", 0 or die $!'`,
    'touch new',
    'mkdir new',
    'mkfifo new',
    'ln -s file new',
    'ln file empty/new',
    `perl -e 'rename "file", "empty/new" or die $!'`,
    'rm file',
    'rmdir empty',
  ])('allows only in its trees: %s', (script) => {
    const root = scratch({ 'open/file': 'kept', 'open/empty/': '', 'shut/file': 'kept', 'shut/empty/': '' });
    const attempt = (tree: string) =>
      run([...WALL, 'sh', '-c', script], join(root, tree), { LEA_LANDLOCK: `/no/such/tree:${root}/open` });

    expect(attempt('open')).toMatchObject({ status: 0, stderr: '' });
    expect(attempt('shut').stderr).toContain('Permission denied');
    expect(readdirSync(join(root, 'shut'), { recursive: true }).sort()).toEqual(['empty', 'file']);
    expect(readFileSync(join(root, 'shut/file'), 'utf8')).toBe('kept');
  });

  it('takes a single file as a tree', () => {
    const root = scratch({ file: '' });
    run([...WALL, 'sh', '-c', 'echo new >file; touch other'], root, { LEA_LANDLOCK: `${root}/file` });
    expect([readFileSync(join(root, 'file'), 'utf8'), readdirSync(root)]).toEqual(['new\n', ['file']]);
  });

  it('changes no signal, descriptor, variable or exit code', () => {
    const root = scratch();
    const probe = ['sh', '-c', 'grep -E "^Sig(Blk|Ign)" /proc/self/status; ls /proc/self/fd; env | sort; exit 42'];
    const { stdout } = run(probe, root);
    expect(run([...WALL, ...probe], root, { LEA_LANDLOCK: root })).toMatchObject({ status: 42, stdout, stderr: '' });
  });

  it('runs nothing when the kernel refuses the rules', () => {
    const root = scratch();
    // The kernel stacks at most 16 rulesets.
    const walls = Array.from({ length: 17 }, () => ['env', `LEA_LANDLOCK=${root}`, ...WALL]).flat();
    const { status, stderr } = run([...walls, 'touch', 'ran'], root);
    expect([status, stderr]).toEqual([125, expect.stringContaining('Landlock could not confine the run')]);
    expect(existsSync(join(root, 'ran'))).toBe(false);
  });
});
