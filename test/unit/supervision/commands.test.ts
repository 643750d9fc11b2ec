import { spawnSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hookScript } from '../../../src/agents/guest-programs.ts';
import { DEFAULTS } from '../../../src/config/schema.ts';
import { checkHooked } from '../../../src/supervision/commands/hooked.ts';
import { resolveThrough } from '../../../src/supervision/commands/resolve.ts';
import { scratch } from '../support/files.ts';

const agent = (name: string, ...args: string[]) => ({ kind: 'agent', name, args });
const at = (autonomy: string) => ({ ...DEFAULTS, autonomy });

test.each([{ kind: 'shell' }, agent('gemini'), agent('opencode')])('%j has no hook', (program) => {
  for (const level of ['supervised', 'read-only']) expect(() => checkHooked(program, at(level), [])).toThrow(level);
  expect(checkHooked(program, at('full'), [])).toBeUndefined();
  expect(checkHooked(program, at('full'), ['rm'])).toContain('cannot enforce the freeze of rm');
});

test.each([
  agent('claude', '-p', '--bare'),
  agent('claude', '--managed-settings={}'),
  agent('codex', 'exec', '--disable', 'hooks'),
  agent('codex', '-c', 'features.hooks=false'),
  agent('codex', '--config=features={codex_hooks=false}'),
])('%j is refused only when the hook is needed', (program) => {
  expect(() => checkHooked(program, at('supervised'), [])).toThrow('switch off the hook');
  expect(() => checkHooked(program, at('full'), ['rm'])).toThrow('switch off the hook');
  expect(checkHooked(program, at('full'), [])).toContain('unrecorded');
});

test.each([agent('claude', '-p', 'explain --bare'), agent('codex', '-c', 'features.hooks=true', 'fix the hooks')])(
  '%j keeps its hook',
  (program) => expect(checkHooked(program, at('supervised'), [])).toBeUndefined(),
);

test('the hook refuses, with a reason, when its program cannot start', () => {
  const { status, stderr } = spawnSync('/bin/sh', ['-c', hookScript("/no/one's/node")], { encoding: 'utf8' });

  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining('lea refused') });
});

test('the host follows only the links that the sandbox sees', () => {
  const [source, unmounted, home] = [scratch(), scratch(), scratch()];
  for (const directory of [source, unmounted, home]) symlinkSync('/etc/ssh', join(directory, 'link'));
  const resolve = resolveThrough([
    { source: home, target: '/lea/home', writable: true },
    { source, target: '/app', writable: true },
  ]);

  expect(resolve('/app/link/../passwd')).toBe('/etc/passwd');
  expect(resolve(join(unmounted, 'link'))).toBe(join(unmounted, 'link'));
  expect(resolve('/lea/home/link')).toBe('/lea/home/link');
});
