import { expect, it } from 'vitest';
import { checkWorkspace } from '../../../src/workspace/mounts/guard.ts';
import { complaint } from '../support/errors.ts';

const check = (workspace: string) =>
  checkWorkspace(workspace, ['/u/ann'], [{ what: 'state', waypoints: ['/u/ann/dots/link', '/data/lea'] }]);

it.each([
  ['/', 'whole file system'],
  ['/u/ann', 'is your home'],
  ['/u', 'holds your home'],
  ['/etc', 'system directory'],
  ['/proc/1', 'system directory'],
  ['/data', 'holds state'],
  ['/data/lea/x', 'lies inside state'],
  ['/u/ann/dots', 'holds state'],
])('refuses %s', (workspace, reason) => {
  expect(complaint(() => check(workspace))).toContain(reason);
});

it.each(['/u/ann/shop', '/data/leaf', '/tmp/shop'])('accepts %s', (workspace) => {
  expect(() => check(workspace)).not.toThrow();
});
